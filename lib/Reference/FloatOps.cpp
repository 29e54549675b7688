// Elementwise ops on floats. Flags that promise something have no effect.

#include "FloatBounds.h"
#include "Frame.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/APSInt.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

using Evaluator = OpTable::ScalarEvaluator;
using Floats = const APFloat *;
using Reals = const Real *;

constexpr llvm::RoundingMode kNearest = APFloat::rmNearestTiesToEven;
/// The greatest error that mp-expand-math documents for any function.
constexpr Real kMathUlps = 4;

static const llvm::fltSemantics &getSemantics(Type type) {
  return cast<FloatType>(type).getFloatSemantics();
}

namespace {
/// The operands of a step, which are floats of one type.
struct Operands {
  explicit Operands(const Step &step, size_t count = 3)
      : scalars(step.in.take_front(count)) {
    const llvm::fltSemantics &type = getSemantics(step.getOperandType());
    for (const Scalar &scalar : scalars) {
      values.emplace_back(type, scalar.bits);
      isInDoubt |= scalar.isInDoubt();
      isUnbounded |= scalar.allowance == kUnbounded;
    }
  }

  SmallVector<Ends, 3> getEnds(Ends (*of)(const Element &) = Ends::of) const {
    SmallVector<Ends, 3> ends;
    for (auto [value, scalar] : llvm::zip(values, scalars))
      ends.push_back(of({value, scalar.allowance}));
    return ends;
  }

  std::optional<Ends> getImage(RealFunction function) const {
    return isUnbounded ? std::nullopt
                       : reference::getImage(function, getEnds());
  }

  ArrayRef<Scalar> scalars;
  SmallVector<APFloat, 3> values;
  bool isInDoubt = false, isUnbounded = false;
};
} // namespace

static LogicalResult define(const Step &step, const APFloat &value,
                            Real allowance, unsigned result = 0) {
  step.out[result] = Element{value, allowance}.toScalar();
  return success();
}

//===----------------------------------------------------------------------===//
// Ops that round once, or not at all
//===----------------------------------------------------------------------===//

/// With `contract` or `reassoc`, the op that uses `value` may take the exact
/// result instead.
static Real allowContraction(const Step &step, const Operands &x,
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

static APFloat squareRoot(Floats x) {
  const llvm::fltSemantics &type = x[0].getSemantics();
  Real square = toReal(x[0]), root = std::sqrt(square);
  // Rounding twice goes wrong if the first rounding makes a tie, whose other
  // neighbor is a double too.
  Real near = static_cast<double>(root), far = 2 * root - near;
  if (&type == &APFloat::IEEEdouble() && far != near &&
      far == static_cast<double>(far))
    root = std::fma(root, root, -square) > 0 ? std::min(near, far)
                                             : std::max(near, far);
  return fromReal(type, root);
}

static Real maximum(Real a, Real b) {
  if (std::isunordered(a, b))
    return NAN;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

static Real minimum(Real a, Real b) { return -maximum(-a, -b); }

/// Whether the ends lie on one tooth of `function`, which rises but for a jump
/// in each `period`.
static bool staysOnTooth(RealFunction function, Ends x, Real period) {
  return x.low == x.high || (x.high - x.low < std::abs(period) / 2 &&
                             function(std::array{x.low, period}.data()) <=
                                 function(std::array{x.high, period}.data()));
}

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

//===----------------------------------------------------------------------===//
// Functions that a kernel approximates
//===----------------------------------------------------------------------===//

/// Types narrower than f32 are computed in f32, and rounded once more.
static LogicalResult approximate(const Step &step, Real exact,
                                 std::optional<Ends> image,
                                 unsigned result = 0) {
  auto type = cast<FloatType>(step.getResultType());
  if (image)
    image = widen(*image,
                  type.getWidth() < 32 ? APFloat::IEEEsingle()
                                       : type.getFloatSemantics(),
                  kMathUlps);
  APFloat value = fromReal(type.getFloatSemantics(), exact);
  return define(step, value, getAllowance(value, image), result);
}

static LogicalResult approximate(const Step &step, RealFunction function,
                                 ArrayRef<Real> center, ArrayRef<Ends> ends,
                                 bool isBounded) {
  Real exact = function(center.data());
  if (!isBounded)
    return approximate(step, exact, std::nullopt);
  if (llvm::all_of(ends, [](Ends x) { return x.low == x.high && x.low != 0; }))
    return approximate(step, exact, Ends{exact, exact});
  return approximate(step, exact, getImage(function, ends));
}

/// `isMonotonic` says whether `getImage` applies to given operands.
static Evaluator approximated(RealFunction function,
                              bool (*isMonotonic)(ArrayRef<Ends>) = nullptr) {
  return [function, isMonotonic](const Step &step) {
    Operands x(step);
    SmallVector<Ends, 3> ends = x.getEnds();
    return approximate(step, function, llvm::map_to_vector<2>(x.values, toReal),
                       ends,
                       !x.isUnbounded && (!isMonotonic || isMonotonic(ends)));
  };
}

/// The root of an f128 has more digits than `Real`.
static LogicalResult evaluateRoot(const Step &step) {
  constexpr RealFunction kRoot = [](Reals x) { return std::sqrt(x[0]); };
  static const Evaluator exact = rounded(squareRoot, kRoot);
  static const Evaluator near = approximated(kRoot);
  return (step.getResultType().isF128() ? near : exact)(step);
}

static Real tangent(Reals x) { return std::tan(x[0]); }
static Real power(Reals x) { return std::pow(x[0], x[1]); }

static LogicalResult evaluateIntegerPower(const Step &step) {
  Operands x(step, 1);
  APFloat exponent(APFloat::x87DoubleExtended());
  exponent.convertFromAPInt(step.in[1].bits, /*IsSigned=*/true, kNearest);
  Real y = toReal(exponent);
  return approximate(step, power, {toReal(x.values[0]), y},
                     {x.getEnds()[0], Ends{y, y}},
                     !x.isUnbounded && !step.in[1].isInDoubt());
}

/// No slope of the sine or the cosine exceeds 1.
static LogicalResult evaluateWave(const Step &step) {
  Operands x(step);
  auto [low, high] = x.getEnds()[0];
  Real angle = toReal(x.values[0]);
  Real moved = std::max({step.in[0].allowance, angle - low, high - angle});
  for (unsigned result = 0; result < step.out.size(); ++result) {
    Real y = isa<math::CosOp>(step.op) || result == 1 ? std::cos(angle)
                                                      : std::sin(angle);
    std::optional<Ends> image = Ends{y, y};
    if (x.isUnbounded)
      image = std::nullopt;
    else if (moved > 0 && !std::isnan(y))
      image = {std::max<Real>(y - moved, -1), std::min<Real>(y + moved, 1)};
    std::ignore = approximate(step, y, image, result);
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Conversions and comparisons
//===----------------------------------------------------------------------===//

static llvm::RoundingMode getRoundingMode(arith::TruncFOp op) {
  switch (op.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even)) {
  case arith::RoundingMode::to_nearest_even:
    return kNearest;
  case arith::RoundingMode::to_nearest_away:
    return APFloat::rmNearestTiesToAway;
  case arith::RoundingMode::downward:
    return APFloat::rmTowardNegative;
  case arith::RoundingMode::upward:
    return APFloat::rmTowardPositive;
  case arith::RoundingMode::toward_zero:
    return APFloat::rmTowardZero;
  }
  llvm_unreachable("unknown rounding mode");
}

static LogicalResult evaluateExtension(const Step &step) {
  return define(
      step,
      roundTo(getSemantics(step.getResultType()), Operands(step).values[0]),
      step.in[0].allowance);
}

static LogicalResult evaluateTruncation(const Step &step) {
  Operands x(step);
  RealFunction same = [](Reals v) { return v[0]; };
  llvm::RoundingMode mode = getRoundingMode(cast<arith::TruncFOp>(step.op));
  APFloat value =
      roundTo(getSemantics(step.getResultType()), x.values[0], mode);
  Real allowance =
      x.isInDoubt ? getAllowance(value, x.getImage(same), mode) : 0;
  return define(step, value,
                std::max(allowance, allowContraction(step, x, same, value)));
}

static LogicalResult evaluateFromInteger(const Step &step) {
  bool isSigned = isa<arith::SIToFPOp>(step.op);
  auto convert = [&](const APInt &integer) {
    APFloat value(getSemantics(step.getResultType()));
    value.convertFromAPInt(integer, isSigned, kNearest);
    return value;
  };
  APFloat value = convert(step.in[0].bits);
  if (!step.in[0].isInDoubt())
    return define(step, value, 0);
  unsigned width = step.in[0].bits.getBitWidth();
  Ends any{toReal(convert(APSInt::getMinValue(width, !isSigned))),
           toReal(convert(APSInt::getMaxValue(width, !isSigned)))};
  return define(step, value,
                std::isfinite(any.high) ? getAllowance(value, any)
                                        : kUnbounded);
}

/// Evaluates `function`, which gives integers and is monotonic on each side of
/// zero. The result is in doubt unless it is the same for all allowed operands.
static LogicalResult decide(const Step &step,
                            function_ref<APInt(const APFloat &)> function) {
  Operands x(step);
  const llvm::fltSemantics &type = x.values[0].getSemantics();
  Scalar &result = step.out[0];
  result = {function(x.values[0]), x.isUnbounded ? kUnbounded : 0};
  if (!x.isInDoubt || x.isUnbounded || x.values[0].isNaN())
    return success();
  auto [low, high] = x.getEnds()[0];
  for (Real point : {low, high, std::clamp<Real>(0, low, high)})
    if (function(fromReal(type, point)) != result.bits)
      result.allowance = kUnbounded;
  return success();
}

/// APFloat saturates, and gives 0 for NaN.
static LogicalResult evaluateToInteger(const Step &step) {
  return decide(step, [&](const APFloat &x) -> APInt {
    APSInt integer(getBitWidth(step.getResultType()),
                   /*isUnsigned=*/isa<arith::FPToUIOp>(step.op));
    bool isExact = false;
    x.convertToInteger(integer, APFloat::rmTowardZero, &isExact);
    return integer;
  });
}

static Evaluator classify(bool (APFloat::*test)() const) {
  return [test](const Step &step) {
    return decide(step,
                  [&](const APFloat &x) { return APInt(1, (x.*test)()); });
  };
}

static LogicalResult evaluateCompare(const Step &step) {
  auto op = cast<arith::CmpFOp>(step.op);
  Operands x(step);
  bool holds =
      arith::applyCmpPredicate(op.getPredicate(), x.values[0], x.values[1]);
  step.out[0] = {APInt(1, holds), x.isUnbounded ? kUnbounded : 0};
  if (!x.isInDoubt || x.isUnbounded || op.getLhs() == op.getRhs())
    return success();
  SmallVector<Ends, 3> ends = x.getEnds();
  Ends a = ends[0], b = ends[1];
  // Whether the first can be less than, equal to or greater than the second.
  std::array possible = {a.low < b.high, a.low <= b.high && b.low <= a.high,
                         a.high > b.low};
  for (auto [order, isPossible] : llvm::enumerate(possible))
    if (isPossible &&
        holds != arith::applyCmpPredicate(op.getPredicate(),
                                          APFloat(static_cast<float>(order)),
                                          APFloat(1.0F)))
      step.out[0].allowance = kUnbounded;
  return success();
}

static void addRoundedOps(OpTable &table) {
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
  table.addElementwise<math::SqrtOp>(evaluateRoot);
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

template <typename Op, Real (*Function)(Real)>
static void addFunction(OpTable &table) {
  table.addElementwise<Op>(
      approximated([](Reals x) { return Function(x[0]); }));
}

static void addApproximatedOps(OpTable &table) {
  addFunction<math::ExpOp, expl>(table);
  addFunction<math::Exp2Op, exp2l>(table);
  addFunction<math::ExpM1Op, expm1l>(table);
  addFunction<math::LogOp, logl>(table);
  addFunction<math::Log1pOp, log1pl>(table);
  addFunction<math::Log2Op, log2l>(table);
  addFunction<math::Log10Op, log10l>(table);
  addFunction<math::SinhOp, sinhl>(table);
  addFunction<math::CoshOp, coshl>(table);
  addFunction<math::TanhOp, tanhl>(table);
  addFunction<math::AsinOp, asinl>(table);
  addFunction<math::AcosOp, acosl>(table);
  addFunction<math::AtanOp, atanl>(table);
  addFunction<math::AsinhOp, asinhl>(table);
  addFunction<math::AcoshOp, acoshl>(table);
  addFunction<math::AtanhOp, atanhl>(table);
  addFunction<math::ErfOp, erfl>(table);
  addFunction<math::ErfcOp, erfcl>(table);
  addFunction<math::CbrtOp, cbrtl>(table);
  table.addElementwise<math::RsqrtOp>(
      approximated([](Reals x) { return 1 / std::sqrt(x[0]); }));
  table.addElementwise<math::Atan2Op>(
      approximated([](Reals x) { return std::atan2(x[0], x[1]); }));
  table.addElementwise<math::SinOp, math::CosOp, math::SincosOp>(evaluateWave);
  table.addElementwise<math::TanOp>(approximated(tangent, [](ArrayRef<Ends> x) {
    return std::isnan(x[0].low) || staysOnTooth(tangent, x[0], 3);
  }));
  // A negative base has a power only at the integers.
  table.addElementwise<math::PowFOp>(approximated(power, [](ArrayRef<Ends> x) {
    return !std::signbit(x[0].low) || !(x[1].low < x[1].high);
  }));
  table.addElementwise<math::FPowIOp>(evaluateIntegerPower);
}

void reference::addFloatOps(OpTable &table) {
  addRoundedOps(table);
  addApproximatedOps(table);
  table.addElementwise<arith::ExtFOp>(evaluateExtension);
  table.addElementwise<arith::TruncFOp>(evaluateTruncation);
  table.addElementwise<arith::SIToFPOp, arith::UIToFPOp>(evaluateFromInteger);
  table.addElementwise<arith::FPToSIOp, arith::FPToUIOp>(evaluateToInteger);
  table.addElementwise<arith::CmpFOp>(evaluateCompare);
  table.addElementwise<math::IsNaNOp>(classify(&APFloat::isNaN));
  table.addElementwise<math::IsInfOp>(classify(&APFloat::isInfinity));
  table.addElementwise<math::IsFiniteOp>(classify(&APFloat::isFinite));
  table.addElementwise<math::IsNormalOp>(classify(&APFloat::isNormal));
}
