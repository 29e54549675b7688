// The constraints of an op that may have to wait until run time. The op states
// each once, in `describe`:
//
//   c.require(rhs[0], Relation::Equal, lhs[1], {"operands disagree on K"});
//   c.shape(bias, {rhs[1]});
//   c.result(result, {lhs[0], rhs[1]});
//
// The verifier checks what is static, and mp-to-linalg guards the rest.

#ifndef MP_DIALECT_MP_IR_CONSTRAINTS_H
#define MP_DIALECT_MP_IR_CONSTRAINTS_H

#include "mp/Dialect/MP/IR/MP.h"

#include <variant>

namespace mlir::mp {

/// An operand or a result, and what messages call it.
struct NamedValue {
  NamedValue() = default;
  /// The `mp.name` of a function's argument takes the place of `role`.
  NamedValue(StringRef role, Value value);

  SizeExpr operator[](int64_t dim) const;
  /// Empty if the value is absent.
  ShapeExpr getShape() const;
  bool operator==(const NamedValue &) const = default;

  StringRef name;
  /// Null if the op lacks it.
  Value value;
};

/// A size, as a formula over the operands.
struct SizeExpr {
  enum Kind : uint8_t {
    Constant,
    Scalar,
    Dims,
    Plus,
    Minus,
    Times,
    Quotient,
    Broadcast
  };

  SizeExpr(int64_t constant) : kind(Constant), number(constant) {}
  /// An operand of type `index`.
  explicit SizeExpr(NamedValue scalar) : kind(Scalar), source(scalar) {}
  /// The product of `count` dimensions, from `first` on.
  SizeExpr(NamedValue tensor, int64_t first, int64_t count)
      : kind(Dims), source(tensor), number(first), count(count) {}
  /// A quotient never traps: it is `max(a, 0) / max(b, 1)`.
  SizeExpr(Kind kind, const SizeExpr &a, const SizeExpr &b)
      : kind(kind), parts{a, b} {}

  SizeExpr operator+(const SizeExpr &b) const { return {Plus, *this, b}; }
  SizeExpr operator-(const SizeExpr &b) const { return {Minus, *this, b}; }
  SizeExpr operator*(const SizeExpr &b) const { return {Times, *this, b}; }
  SizeExpr operator/(const SizeExpr &b) const { return {Quotient, *this, b}; }
  bool operator==(const SizeExpr &) const = default;

  OpFoldResult build(OpBuilder &builder, Location loc) const;

  Kind kind;
  NamedValue source;
  int64_t number = 0, count = 0;
  std::vector<SizeExpr> parts;
};

SmallVector<OpFoldResult> buildShape(OpBuilder &builder, Location loc,
                                     const ShapeExpr &shape);

/// The sizes that are static, by their types or by an equality.
class KnownSizes {
public:
  /// `ShapedType::kDynamic` if it is unknown, or overflows.
  int64_t get(const SizeExpr &size) const;
  SmallVector<int64_t> get(const ShapeExpr &shape) const;
  void equate(const SizeExpr &a, const SizeExpr &b);

private:
  std::vector<std::pair<SizeExpr, int64_t>> learned;
};

/// The parts of a message. Sizes and shapes print as their values.
using Wording = std::vector<std::variant<StringRef, SizeExpr, ShapeExpr>>;

enum class Relation : uint8_t {
  Equal,
  EqualOrOne,
  EqualOrEitherOne,
  MultipleOf,
  AtLeast,
};

/// Each size of `actual` stands in `relation` to that of `expected`.
struct SizeRule {
  /// Makes the guard say `error` too, which then must hold no shape. Otherwise
  /// it names the two sizes.
  void quoteInGuard() { isQuoted = true; }

  ShapeExpr actual;
  Relation relation;
  ShapeExpr expected;
  Wording error;
  /// Not null if `actual` is the shape of this result.
  Value result = nullptr;
  bool isQuoted = false;
};

/// An f64 attribute or value must be finite once it is rounded to `type`.
struct NumberRule {
  StringRef name;
  OpFoldResult number;
  Type type;
  /// Whether it must also be 0, or else stay positive when rounded.
  bool isZeroOrPositive = false;
};

class Constraints {
public:
  /// Those of an op that verifies.
  static Constraints of(Operation *op);

  SizeRule &require(const SizeExpr &actual, Relation relation,
                    const SizeExpr &expected, Wording error);
  /// The shape of an operand, unless it is absent. By default the error says
  /// "x must have shape [2], but has shape [3]". If the rank is wrong and no
  /// expected size is static, it names the ranks, and any `otherRanks`.
  void shape(NamedValue operand, const ShapeExpr &expected, Wording error = {},
             StringRef otherRanks = "");
  /// The shape of a result. Its type may be more or less static.
  void result(NamedValue result, const ShapeExpr &expected, Wording error = {});

  /// Checks `sizes` in order, as far as they are static.
  FailureOr<KnownSizes>
  verifySizes(function_ref<LogicalResult(StringRef)> emitError) const;

  std::vector<SizeRule> sizes;
  SmallVector<NumberRule, 1> numbers;
  /// Each must have the values that it allows.
  std::vector<QuantParameter> parameters;
};

/// Starts an error about an element type. A front end raises another exception
/// for these than for the rest.
InFlightDiagnostic emitTypeError(Operation *op);
bool isTypeError(Diagnostic &diagnostic);

/// Checks that `acc` holds every value of `operands` exactly. Integers count as
/// the f32 that they are dequantized to.
LogicalResult verifyAccumulator(Operation *op, Type acc,
                                ArrayRef<NamedValue> operands);

/// Checks that the elements of `tensor`, unless it is absent, are `acc`.
LogicalResult verifyHasAccumulatorType(Operation *op, Type acc,
                                       NamedValue tensor);

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_CONSTRAINTS_H
