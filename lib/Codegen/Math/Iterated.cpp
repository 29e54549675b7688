#include "Iterated.h"

#include "Arithmetic.h"
#include "mp/Codegen/Utils/VectorGuards.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

/// `while (any(goesOn(state))) state = step(state)`.
static ValueRange whileAny(Emitter &e, ValueRange state,
                           function_ref<Value(ValueRange)> goesOn,
                           function_ref<SmallVector<Value>(ValueRange)> step) {
  auto before = [&](OpBuilder &inside, Location, ValueRange values) {
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointToEnd(inside.getInsertionBlock());
    Value mask = goesOn(values);
    Value isDone =
        arith::XOrIOp::create(e, mask, e.intConstant(mask.getType(), 1));
    scf::ConditionOp::create(e, e.negate(buildAllOf(e, isDone)), values);
  };
  auto after = [&](OpBuilder &inside, Location, ValueRange values) {
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointToEnd(inside.getInsertionBlock());
    scf::YieldOp::create(e, step(values));
  };
  return scf::WhileOp::create(e, state.getTypes(), state, before, after)
      .getResults();
}

/// Long division, in a radix whose digits are exact as floats. Most operands
/// take one digit.
Value mp::buildRemainder(Emitter &e, Value x, Value y) {
  using approx::Float, approx::kInfinity;
  approx::Context context(e, x.getType(), /*hasFma=*/true);
  auto real = [&](Value value) { return Float(context, value); };
  double radix = std::ldexp(1, context.format.fractionBits - 1);
  Float a = abs(real(x)), b = abs(real(y));
  approx::Mask isFinite = a < kInfinity, isPositive = b > 0;
  approx::Mask divides = isFinite & isPositive;
  divides = divides & (b < kInfinity);
  Float dividend = select(divides, a, 0), divisor = select(divides, b, 1);

  // The divisor times the value of the leading digit.
  auto isShort = [&](Float unit) { return !(dividend < unit * radix); };
  Value leading = whileAny(
      e, divisor.value,
      [&](ValueRange unit) { return isShort(real(unit[0])).value; },
      [&](ValueRange state) -> SmallVector<Value> {
        Float unit = real(state[0]), next = unit * radix;
        return {select(isShort(unit), next, unit).value};
      })[0];
  Value rest = whileAny(
      e, {dividend.value, leading},
      [&](ValueRange state) { return (!(real(state[0]) < divisor)).value; },
      [&](ValueRange state) -> SmallVector<Value> {
        Float left = real(state[0]), unit = real(state[1]);
        // The quotient may have been rounded up to the next digit.
        Float digit = real(math::TruncOp::create(e, (left / unit).value));
        left = mulAdd(-digit, unit, left);
        Float restored = left + unit;
        left = select(left < 0, restored, left);
        Float next = unit * (1 / radix);
        return {left.value, select(unit > divisor, next, divisor).value};
      })[0];

  Float special = select(isFinite & isPositive, real(x), approx::kNan);
  return select(divides, real(math::CopySignOp::create(e, rest, x)), special)
      .value;
}

/// By squaring. The loop is written out for a constant power.
Value mp::buildIntegerPower(Emitter &e, Value base, Value power) {
  Type type = base.getType();
  Value zero = e.intConstant(type, 0), one = e.intConstant(type, 1);
  auto times = [&](Value a, Value b) {
    return e.createOrFold<arith::MulIOp>(a, b);
  };
  Value scalar = power;
  while (auto broadcast = scalar.getDefiningOp<vector::BroadcastOp>())
    scalar = broadcast.getSource();
  if (APInt bits;
      matchPattern(scalar, m_ConstantInt(&bits)) && bits.isNonNegative()) {
    Value product = one;
    for (unsigned bit = bits.getActiveBits(); bit-- > 0;) {
      product = times(product, product);
      product = bits[bit] ? times(product, base) : product;
    }
    return product;
  }

  // A shift by 1 would be one by its width.
  if (getElementTypeOrSelf(type).isInteger(1))
    return e.where(power, base, one);

  using Is = arith::CmpIPredicate;
  auto getParity = [&](Value n) -> Value {
    return arith::AndIOp::create(e, n, one);
  };
  // Only 1 and -1 have an inverse, which is themselves.
  Value isNegative = e.compare(Is::slt, power, zero);
  Value isUnit = e.compare(Is::eq, math::AbsIOp::create(e, base), one);
  Value first = e.where(isNegative, e.where(isUnit, one, zero), one);
  Value bits = e.where(isNegative, getParity(power), power);
  return whileAny(
      e, {first, base, bits},
      [&](ValueRange state) { return e.isNonZero(state[2]); },
      [&](ValueRange state) -> SmallVector<Value> {
        Value factor = e.where(e.isNonZero(getParity(state[2])), state[1], one);
        return {times(state[0], factor), times(state[1], state[1]),
                arith::ShRUIOp::create(e, state[2], one)};
      })[0];
}
