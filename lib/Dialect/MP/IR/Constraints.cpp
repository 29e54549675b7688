// Derives an op's verifier and the sizes of its results from its constraints.
// MPToLinalg/Guards.cpp derives the guards.

#include "mp/Dialect/MP/IR/Constraints.h"

#include "mp/Dialect/MP/IR/Attributes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

#include "mp/Dialect/MP/IR/Constraints.cpp.inc"

NamedValue::NamedValue(StringRef role, Value value) : name(role), value(value) {
  if (StringAttr own = getArgumentName(value))
    name = own;
}

InFlightDiagnostic mp::emitTypeError(Operation *op) {
  InFlightDiagnostic error = op->emitOpError();
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      StringRef("type"));
  return error;
}

bool mp::isTypeError(Diagnostic &diagnostic) {
  return !diagnostic.getMetadata().empty();
}

Constraints Constraints::of(Operation *op) {
  Constraints c;
  if (failed(cast<ConstrainedOpInterface>(op).describe(c)))
    llvm::report_fatal_error("the constraints of an invalid op were asked for");
  return c;
}

SizeRule &Constraints::require(const SizeExpr &actual, Relation relation,
                               const SizeExpr &expected, Wording error) {
  return sizes.emplace_back(
      SizeRule{{actual}, relation, {expected}, std::move(error)});
}

void Constraints::shape(NamedValue operand, const ShapeExpr &expected,
                        Wording error, StringRef otherRanks) {
  if (!operand.value)
    return;
  ShapeExpr actual = operand.getShape();
  if (actual.size() != expected.size() &&
      llvm::all_of(KnownSizes().get(expected), ShapedType::isDynamic))
    error = {operand.name, " must have rank ", std::ssize(expected),
             otherRanks,   ", but has rank ",  std::ssize(actual)};
  if (error.empty())
    error = {operand.name, " must have shape ", expected, ", but has shape ",
             actual};
  sizes.push_back({actual, Relation::Equal, expected, std::move(error)});
}

void Constraints::result(NamedValue result, const ShapeExpr &expected,
                         Wording error) {
  shape(result, expected, std::move(error));
  if (result.value)
    sizes.back().result = result.value;
}

/// Whether the relation can hold at run time. Either size may be dynamic.
static bool mayHold(int64_t a, Relation relation, int64_t b) {
  bool isStatic = ShapedType::isStatic(a) && ShapedType::isStatic(b);
  switch (relation) {
  case Relation::Equal:
    return sizesAgree(a, b);
  case Relation::EqualOrOne:
    return sizesAgree(a, b) || a == 1;
  case Relation::EqualOrEitherOne:
    return sizesAgree(a, b) || a == 1 || b == 1;
  case Relation::MultipleOf:
    return (ShapedType::isDynamic(a) || a >= 0) &&
           (!isStatic || (b == 0 ? a : a % b) == 0);
  case Relation::AtLeast:
    return !isStatic || a >= b;
  }
  llvm_unreachable("unknown relation");
}

static std::string spell(const Wording &wording, const KnownSizes &known) {
  std::string text;
  for (const auto &part : wording) {
    if (const auto *shape = std::get_if<ShapeExpr>(&part)) {
      text += formatShape(known.get(*shape));
    } else if (const auto *size = std::get_if<SizeExpr>(&part)) {
      int64_t value = known.get(*size);
      text += ShapedType::isDynamic(value) ? "?" : std::to_string(value);
    } else {
      text += std::get<StringRef>(part);
    }
  }
  return text;
}

FailureOr<KnownSizes> Constraints::verifySizes(
    function_ref<LogicalResult(StringRef)> emitError) const {
  KnownSizes known;
  for (const SizeRule &rule : sizes) {
    auto fits = [&](int64_t a, int64_t b) {
      return mayHold(a, rule.relation, b);
    };
    if (!llvm::equal(known.get(rule.actual), known.get(rule.expected), fits))
      return emitError(spell(rule.error, known));
    if (rule.relation == Relation::Equal)
      for (auto [a, b] : llvm::zip_equal(rule.actual, rule.expected))
        known.equate(a, b);
  }
  return known;
}

static LogicalResult verifyNumber(Operation *op, const NumberRule &rule) {
  auto attribute = dyn_cast_if_present<Attribute>(rule.number);
  if (!attribute)
    return success();
  APFloat number = cast<FloatAttr>(attribute).getValue();
  APFloat rounded = roundTo(number, rule.type);
  double given = number.convertToDouble();
  if (number.isZero() || (!rule.isZeroOrPositive && rounded.isFinite()))
    return success();
  if (!rule.isZeroOrPositive)
    return op->emitOpError() << rule.name << " must be finite in " << rule.type
                             << ", but is " << given;
  if (!number.isFinite() || number.isNegative())
    return op->emitOpError()
           << rule.name << " must be finite and not negative, but is " << given;
  if (!rounded.isFiniteNonZero())
    return op->emitOpError()
           << rule.name << " " << given << " is outside the range of "
           << rule.type << ": change it, or use acc f64";
  return success();
}

LogicalResult mp::verifyConstraints(Operation *op) {
  Constraints c;
  auto emitError = [&](StringRef text) -> LogicalResult {
    return op->emitOpError(text);
  };
  if (failed(cast<ConstrainedOpInterface>(op).describe(c)) ||
      failed(c.verifySizes(emitError)))
    return failure();
  for (const NumberRule &rule : c.numbers)
    if (failed(verifyNumber(op, rule)))
      return failure();
  for (const QuantParameter &parameter : c.parameters)
    if (failed(parameter.verifyValues(op)))
      return failure();
  return success();
}

LogicalResult mp::reifyDescribedShapes(Operation *op, OpBuilder &builder,
                                       ReifiedRankedShapedTypeDims &shapes) {
  Constraints c = Constraints::of(op);
  for (Value result : op->getResults())
    for (const SizeRule &rule : c.sizes)
      if (rule.result == result)
        shapes.push_back(conformSizes(
            builder, op->getLoc(), cast<RankedTensorType>(result.getType()),
            buildShape(builder, op->getLoc(), rule.expected)));
  return success();
}

LogicalResult mp::verifyAccumulator(Operation *op, Type acc,
                                    ArrayRef<NamedValue> operands) {
  bool needsF64 = llvm::any_of(operands, [](NamedValue operand) {
    return operand.value && getValueType(operand.value).isF64();
  });
  for (auto [name, value] : operands) {
    if (!value)
      continue;
    Type type = getValueType(value);
    auto real =
        isa<FloatType>(type) ? cast<FloatType>(type) : getRealType(type);
    if (!holdsExactly(cast<FloatType>(acc), real))
      return emitTypeError(op)
             << llvm::formatv("acc must hold every {0} value of {1}, but is "
                              "{2}: set acc to {3}",
                              Type(real), name, acc, needsF64 ? "f64" : "f32");
  }
  return success();
}

LogicalResult mp::verifyHasAccumulatorType(Operation *op, Type acc,
                                           NamedValue tensor) {
  if (!tensor.value || getValueType(tensor.value) == acc)
    return success();
  return emitTypeError(op) << tensor.name
                           << " must have the accumulator's type " << acc
                           << ", but has " << getValueType(tensor.value);
}
