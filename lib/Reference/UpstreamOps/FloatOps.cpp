// The elementwise ops on floats that round once, or not at all. Flags that
// promise something have no effect.

#include "FloatStep.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

Real reference::allowContraction(const Step &step, const Operands &x,
                                 RealFunction function, const APFloat &value) {
  arith::FastMathFlagsAttr flags =
      cast<arith::ArithFastMathInterface>(step.op).getFastMathFlagsAttr();
  if (!flags ||
      !bitEnumContainsAny(flags.getValue(), arith::FastMathFlags::contract |
                                                arith::FastMathFlags::reassoc))
    return 0;
  std::optional<Ends> exact = x.getImage(function);
  if (!exact || !value.isFinite())
    return exact && !std::isfinite(exact->low) ? 0 : kUnbounded;
  Real y = toReal(value);
  Real distance = std::max(y - exact->low, exact->high - y);
  // `Real` holds the product of two numbers of 32 digits, but no longer one.
  if (APFloat::semanticsPrecision(x.values[0].getSemantics()) > 32 &&
      llvm::any_of(x.values, [](const APFloat &factor) {
        return static_cast<float>(toReal(factor)) != toReal(factor);
      }))
    distance += std::abs(y) * std::numeric_limits<Real>::epsilon();
  return distance;
}

/// `exact` is the op in software, and `function` the same without its rounding.
static Evaluator rounded(APFloat (*exact)(Floats), RealFunction function) {
  return [exact, function](const Step &step) {
    Operands x(step);
    APFloat value = exact(x.values.data());
    Real allowance =
        x.isInDoubt ? getAllowance(value, x.getImage(function)) : 0;
    if (isa<arith::MulFOp>(step.op))
      allowance =
          std::max(allowance, allowContraction(step, x, function, value));
    return define(step, value, allowance);
  };
}

template <typename Function>
static Evaluator rounded(Function function) {
  return rounded(function, function);
}

template <typename Function>
static Evaluator sum(Function function) {
  return [function](const Step &step) {
    Operands x(step);
    APFloat value = function(x.values.data());
    if (!x.isInDoubt || x.isUnbounded)
      return define(step, value, x.isUnbounded ? kUnbounded : 0);
    return define(
        step, value,
        getAllowance(value, getImage(function, x.getEnds(Ends::ofUnrounded))));
  };
}

static LogicalResult evaluateNegation(const Step &step) {
  return define(step, -Operands(step).values[0], step.in[0].allowance);
}

static LogicalResult evaluateCopySign(const Step &step) {
  Operands x(step);
  APFloat value = APFloat::copySign(x.values[0], x.values[1]);
  // The sign of a NaN is unspecified.
  SmallVector<Ends, 3> ends = x.getEnds();
  if (x.values[1].isNaN() || step.in[1].allowance == kUnbounded)
    ends[1] = {-1, 1};
  else if (!x.isInDoubt)
    return define(step, value, 0);
  if (step.in[0].allowance == kUnbounded)
    return define(step, value, kUnbounded);
  auto function = [](Reals v) { return std::copysign(v[0], v[1]); };
  return define(step, value, getAllowance(value, getImage(function, ends)));
}

/// `maxnumf` and `minnumf` leave the order of zeros and a signaling NaN open.
static Evaluator extremeNumber(APFloat (*exact)(Floats),
                               RealFunction function) {
  return [exact, function](const Step &step) {
    Operands x(step);
    APFloat value = exact(x.values.data());
    if (x.values[0].isSignaling() || x.values[1].isSignaling())
      return define(step, value, kUnbounded);
    if (!x.isInDoubt)
      return define(step, value,
                    value.isZero() && x.values[0].bitwiseIsEqual(-x.values[1])
                        ? kEitherZero
                        : 0);
    std::optional<Ends> image = x.getImage(function);
    if (image && image->low == 0)
      image->low = -0.0L;
    if (image && image->high == 0)
      image->high = 0;
    return define(step, value, getAllowance(value, image));
  };
}

template <llvm::RoundingMode Mode>
static APFloat roundToIntegral(Floats x) {
  APFloat value = x[0];
  value.roundToIntegral(Mode);
  return value;
}

static APFloat multiplyAdd(Floats x) {
  APFloat value = x[0];
  value.fusedMultiplyAdd(x[1], x[2], kNearest);
  return value;
}

static Real maximum(Real a, Real b) {
  if (std::isunordered(a, b))
    return NAN;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

static Real minimum(Real a, Real b) { return -maximum(-a, -b); }

static LogicalResult evaluateRemainder(const Step &step) {
  Operands x(step);
  APFloat value = x.values[0];
  value.mod(x.values[1]);
  if (!x.isInDoubt)
    return define(step, value, 0);
  RealFunction function = [](Reals v) { return std::fmod(v[0], v[1]); };
  if (x.isUnbounded || step.in[1].isInDoubt() ||
      !staysOnTooth(function, x.getEnds()[0], toReal(x.values[1])))
    return define(step, value, kUnbounded);
  return define(step, value, getAllowance(value, x.getImage(function)));
}

void reference::addFloatOps(OpTable &table) {
  table.addElementwise<arith::AddFOp>(sum([](auto x) { return x[0] + x[1]; }));
  table.addElementwise<arith::SubFOp>(sum([](auto x) { return x[0] - x[1]; }));
  table.addElementwise<arith::MulFOp>(
      rounded([](auto x) { return x[0] * x[1]; }));
  table.addElementwise<arith::DivFOp>(
      rounded([](auto x) { return x[0] / x[1]; }));
  table.addElementwise<arith::RemFOp>(evaluateRemainder);
  table.addElementwise<arith::NegFOp>(evaluateNegation);
  table.addElementwise<math::CopySignOp>(evaluateCopySign);
  table.addElementwise<math::FmaOp, vector::FMAOp>(
      rounded(multiplyAdd, [](Reals x) { return std::fma(x[0], x[1], x[2]); }));
  table.addElementwise<math::AbsFOp>(
      rounded([](Floats x) { return llvm::abs(x[0]); },
              [](Reals x) { return std::abs(x[0]); }));

  table.addElementwise<arith::MaximumFOp>(
      rounded([](Floats x) { return llvm::maximum(x[0], x[1]); },
              [](Reals x) { return maximum(x[0], x[1]); }));
  table.addElementwise<arith::MinimumFOp>(
      rounded([](Floats x) { return llvm::minimum(x[0], x[1]); },
              [](Reals x) { return minimum(x[0], x[1]); }));
  table.addElementwise<math::ClampFOp>(rounded(
      [](Floats x) { return llvm::maximum(llvm::minimum(x[0], x[2]), x[1]); },
      [](Reals x) { return maximum(minimum(x[0], x[2]), x[1]); }));
  table.addElementwise<arith::MaxNumFOp>(
      extremeNumber([](Floats x) { return llvm::maximumnum(x[0], x[1]); },
                    [](Reals x) { return std::fmax(x[0], x[1]); }));
  table.addElementwise<arith::MinNumFOp>(
      extremeNumber([](Floats x) { return llvm::minimumnum(x[0], x[1]); },
                    [](Reals x) { return std::fmin(x[0], x[1]); }));

  table.addElementwise<math::FloorOp>(
      rounded(roundToIntegral<APFloat::rmTowardNegative>,
              [](Reals x) { return std::floor(x[0]); }));
  table.addElementwise<math::CeilOp>(
      rounded(roundToIntegral<APFloat::rmTowardPositive>,
              [](Reals x) { return std::ceil(x[0]); }));
  table.addElementwise<math::TruncOp>(
      rounded(roundToIntegral<APFloat::rmTowardZero>,
              [](Reals x) { return std::trunc(x[0]); }));
  table.addElementwise<math::RoundOp>(
      rounded(roundToIntegral<APFloat::rmNearestTiesToAway>,
              [](Reals x) { return std::round(x[0]); }));
  table.addElementwise<math::RoundEvenOp>(rounded(
      roundToIntegral<kNearest>, [](Reals x) { return std::rint(x[0]); }));
}
