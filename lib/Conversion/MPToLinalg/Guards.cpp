// Guards the constraints on sizes and scalars that the verifier had to leave to
// run time.

#include "Lowering.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/Constraints.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

/// A function's argument goes by the name that its caller knows.
static std::string describe(NamedValue named) {
  return describeArgument(named.value).value_or(named.name.str());
}

static std::string describe(const SizeExpr &size) {
  if (size.kind == SizeExpr::Constant)
    return std::to_string(size.number);
  assert(size.source.value && "a rule on a formula needs quoteInGuard");
  std::string name = describe(size.source);
  if (size.kind == SizeExpr::Scalar)
    return name;
  if (size.count > 1)
    return llvm::formatv("the product of dimensions {0} to {1} of {2}",
                         size.number, size.number + size.count - 1, name);
  if (isa<PackedType>(size.source.value.getType()))
    return (size.number == 0 ? "N of " : "K of ") + name;
  return llvm::formatv("dimension {0} of {1}", size.number, name);
}

namespace {

class Guards {
public:
  explicit Guards(Operation *op)
      : e(op), prefix((op->getName().getStringRef() + ": ").str()) {}

  void insert(const SizeRule &rule) {
    for (auto [actual, expected] :
         llvm::zip_equal(rule.actual, rule.expected)) {
      if (actual == expected)
        continue;
      auto [holds, demand] = compare(actual, rule.relation, expected);
      if (rule.isQuoted)
        e.guard(holds, MP_ERROR_VALUE, quote(rule.error));
      else
        e.guard(holds, prefix + llvm::formatv(demand, describe(actual),
                                              describe(expected)));
    }
  }

  /// The type of a result may be more static than the operands make it.
  void insertForResult(const SizeRule &rule) {
    ArrayRef<int64_t> shape = getSizes(rule.result);
    for (auto [declared, size] : llvm::zip_equal(shape, rule.expected))
      if (ShapedType::isStatic(declared))
        e.guard(equal(build(size), declared),
                prefix +
                    "the operands must give the result its declared shape " +
                    formatShape(shape));
  }

  void insert(const NumberRule &rule) {
    auto number = dyn_cast_if_present<Value>(rule.number);
    if (!number)
      return;
    using enum arith::CmpFPredicate;
    auto is = [&](Value a, arith::CmpFPredicate predicate, double b) -> Value {
      return e.compare(predicate, a, e.floatConstant(a.getType(), b));
    };
    auto require = [&](Value holds, StringRef demand) {
      e.guard(holds, prefix + llvm::formatv("{0} must be {1} in {2}",
                                            describe({rule.name, number}),
                                            demand, rule.type));
    };
    Value rounded = e.convertFloat(number, rule.type);
    if (!rule.isZeroOrPositive)
      return require(is(math::AbsFOp::create(e, rounded), OLT, INFINITY),
                     "finite");
    Value isZero = is(number, OEQ, 0), isPositive = is(rounded, OGT, 0);
    require(e.either(isZero, e.both(isPositive, is(rounded, OLT, INFINITY))),
            "0, or positive and finite");
  }

private:
  Index build(const SizeExpr &size) {
    return e.index(size.build(e, e.getLoc()));
  }

  /// Whether the relation holds, and the format of a message that demands it.
  std::pair<Value, const char *>
  compare(const SizeExpr &actual, Relation relation, const SizeExpr &expected) {
    Index a = build(actual), b = build(expected);
    switch (relation) {
    case Relation::Equal:
      return {equal(a, b), "{0} must equal {1}"};
    case Relation::EqualOrOne: {
      Value isOne = equal(a, 1);
      return {e.either(equal(a, b), isOne), "{0} must equal {1}, or 1"};
    }
    case Relation::EqualOrEitherOne: {
      Value isOne = equal(b, 1), eitherIsOne = e.either(isOne, equal(a, 1));
      return {e.either(equal(b, a), eitherIsOne),
              "{0} must equal {1}, unless one of them is 1"};
    }
    case Relation::MultipleOf: {
      // Division is unsigned. A dimension needs no clamp, and folds without it.
      Index clamped = actual.kind == SizeExpr::Dims ? a : max(a, 0);
      return {equal(clamped / max(b, 1) * b, a),
              "{0} must be a multiple of {1}"};
    }
    case Relation::AtLeast:
      return {a >= b, "{0} must be at least {1}"};
    }
    llvm_unreachable("unknown relation");
  }

  SmallVector<MessagePart> quote(const Wording &wording) {
    SmallVector<MessagePart> message = {prefix};
    for (const auto &part : wording) {
      if (const auto *size = std::get_if<SizeExpr>(&part))
        message.push_back(build(*size));
      else
        message.push_back(std::get<StringRef>(part));
    }
    return message;
  }

  Emitter e;
  std::string prefix;
};

} // namespace

void mp::insertGuards(Operation *op) {
  Constraints c = Constraints::of(op);
  Guards guards(op);
  // A fault in an operand explains more than its effect on a result.
  for (const SizeRule &rule : c.sizes)
    if (!rule.result)
      guards.insert(rule);
  for (const SizeRule &rule : c.sizes)
    if (rule.result)
      guards.insertForResult(rule);
  for (const NumberRule &rule : c.numbers)
    guards.insert(rule);
}
