// The functions of `math` that a kernel approximates, and the square root.

#include "FloatStep.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

/// The greatest error that mp-expand-math documents for any function.
constexpr Real kMathUlps = 4;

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

static LogicalResult evaluateRoot(const Step &step) {
  RealFunction function = [](Reals x) { return std::sqrt(x[0]); };
  // The root of an f128 has more digits than `Real`.
  if (step.getResultType().isF128())
    return approximated(function)(step);
  Operands x(step);
  APFloat value = squareRoot(x.values.data());
  return define(step, value,
                x.isInDoubt ? getAllowance(value, x.getImage(function)) : 0);
}

template <typename Op, Real (*Function)(Real)>
static void addFunction(OpTable &table) {
  table.addElementwise<Op>(
      approximated([](Reals x) { return Function(x[0]); }));
}

void reference::addMathOps(OpTable &table) {
  table.addElementwise<math::SqrtOp>(evaluateRoot);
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
