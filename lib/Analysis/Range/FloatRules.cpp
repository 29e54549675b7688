// The rules for arith and math ops that give floats.

#include "mp/Analysis/Range/Rules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

static bool isSameNumber(Value a, Value b) {
  if (a == b)
    return true;
  if (Operation *x = a.getDefiningOp(), *y = b.getDefiningOp(); x && y)
    return isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(x) &&
           x->getName() == y->getName() &&
           isSameNumber(x->getOperand(0), y->getOperand(0));
  auto x = dyn_cast<BlockArgument>(a), y = dyn_cast<BlockArgument>(b);
  if (!x || !y || x.getOwner() != y.getOwner())
    return false;
  auto op = dyn_cast<linalg::LinalgOp>(x.getOwner()->getParentOp());
  if (!op ||
      std::max(x.getArgNumber(), y.getArgNumber()) >= op.getNumDpsInputs())
    return false;
  OpOperand *first = op.getMatchingOpOperand(x);
  OpOperand *second = op.getMatchingOpOperand(y);
  return first->get() == second->get() &&
         op.getMatchingIndexingMap(first) == op.getMatchingIndexingMap(second);
}

NumericRange mp::multiply(Value a, Value b, const RangeQuery &range) {
  return isSameNumber(a, b) ? square(range(a)) : range(a) * range(b);
}

/// Allows for the error of a library function, and for that of our own `f`.
static NumericRange withLibraryError(const NumericRange &y, Type type) {
  FloatLimits limits(type);
  // Narrower types are computed in f32, and rounded.
  return y.withError(16 * std::min(limits.unitRoundoff, 0x1p-24),
                     4 * limits.leastPositive);
}

static NumericRange applyIncreasing(const NumericRange &x, double (*f)(double),
                                    Type type) {
  return withLibraryError(x.withEnds(f(x.lo), f(x.hi)), type);
}

/// The part of `x` from `least` on. The rest gives NaN.
static NumericRange inDomain(NumericRange x, double least) {
  x.mayBeNaN |= x.lo < least;
  return x.withEnds(std::max(x.lo, least), std::max(x.hi, least));
}

/// `maxnumf`, which gives the other operand for a NaN.
static NumericRange maxNumber(const NumericRange &a, const NumericRange &b) {
  NumericRange range = maximum(a, b);
  if (a.mayBeNaN)
    range.lo = std::min(range.lo, b.lo);
  if (b.mayBeNaN)
    range.lo = std::min(range.lo, a.lo);
  range.mayBeNaN = a.mayBeNaN && b.mayBeNaN;
  return range;
}

static std::optional<NumericRange>
power(const NumericRange &x, const NumericRange &exponent, Type type) {
  double n = exponent.lo;
  if (!exponent.isConstant() || n <= 0 || n > 16)
    return std::nullopt;
  bool isWhole = n == std::trunc(n);
  NumericRange base = !isWhole               ? inDomain(x, 0)
                      : std::fmod(n, 2) == 0 ? absolute(x)
                                             : x;
  NumericRange y = base.withEnds(std::pow(base.lo, n), std::pow(base.hi, n));
  // A fractional power of -inf is +inf.
  if (!isWhole && x.lo == -kInfinity)
    y.hi = kInfinity;
  // It may be a chain of products in the type itself.
  FloatLimits limits(type);
  return withLibraryError(
      y.withError(2 * n * limits.unitRoundoff, n * limits.leastPositive), type);
}

std::optional<NumericRange> mp::inferFloat(Operation *op,
                                           const RangeQuery &range) {
  Type type = op->getResult(0).getType();
  auto x = [&](unsigned i = 0) { return range(op->getOperand(i)); };
  auto product = [&] {
    return multiply(op->getOperand(0), op->getOperand(1), range);
  };
  auto increasing = [&](double (*f)(double), double least = -kInfinity) {
    return applyIncreasing(inDomain(x(), least), f, type);
  };
  auto whole = [&](double (*f)(double)) {
    return x().withEnds(f(x().lo), f(x().hi));
  };
  return TypeSwitch<Operation *, std::optional<NumericRange>>(op)
      .Case<arith::ExtFOp, arith::TruncFOp>([&](auto) { return x(); })
      .Case([&](arith::SIToFPOp) { return x().read(false); })
      .Case([&](arith::UIToFPOp) { return x().read(true); })
      .Case([&](arith::NegFOp) { return -x(); })
      .Case([&](arith::AddFOp) { return x() + x(1); })
      .Case([&](arith::SubFOp) { return x() - x(1); })
      .Case([&](arith::MulFOp) { return product(); })
      .Case([&](arith::DivFOp) { return x() / x(1); })
      .Case([&](math::FmaOp) { return product() + x(2); })
      .Case([&](arith::MaximumFOp) { return maximum(x(), x(1)); })
      .Case([&](arith::MinimumFOp) { return minimum(x(), x(1)); })
      .Case([&](arith::MaxNumFOp) { return maxNumber(x(), x(1)); })
      .Case([&](arith::MinNumFOp) { return -maxNumber(-x(), -x(1)); })
      .Case([&](math::ClampFOp) { return maximum(minimum(x(), x(2)), x(1)); })
      .Case([&](math::AbsFOp) { return absolute(x()); })
      .Case([&](math::CopySignOp) { return join(x(), -x()); })
      .Case([&](math::FloorOp) { return whole(std::floor); })
      .Case([&](math::CeilOp) { return whole(std::ceil); })
      .Case([&](math::TruncOp) { return whole(std::trunc); })
      .Case([&](math::RoundOp) { return whole(std::round); })
      .Case([&](math::RoundEvenOp) {
        return whole([](double v) {
          return v - std::remainder(std::isinf(v) ? 0 : v, 1.0);
        });
      })
      .Case<math::ExpOp, math::Exp2Op>([&](auto) {
        NumericRange y =
            isa<math::ExpOp>(op) ? increasing(std::exp) : increasing(std::exp2);
        // The true value is above zero, even where `double` underflows.
        return y.withEnds(y.lo, std::max(y.hi, 0x1p-1070));
      })
      .Case([&](math::ExpM1Op) { return increasing(std::expm1); })
      .Case([&](math::LogOp) { return increasing(std::log, 0); })
      .Case([&](math::Log2Op) { return increasing(std::log2, 0); })
      .Case([&](math::Log10Op) { return increasing(std::log10, 0); })
      .Case([&](math::Log1pOp) { return increasing(std::log1p, -1); })
      .Case([&](math::SqrtOp) { return increasing(std::sqrt, 0); })
      .Case([&](math::RsqrtOp) {
        return NumericRange::exactly(1) /
               increasing(std::sqrt, 0).convertTo(type);
      })
      .Case([&](math::AtanOp) { return increasing(std::atan); })
      .Case([&](math::TanhOp) { return clamp(increasing(std::tanh), -1, 1); })
      .Case([&](math::ErfOp) { return clamp(increasing(std::erf), -1, 1); })
      .Case<math::SinOp, math::CosOp>([&](auto) {
        NumericRange y = x().withEnds(-1, 1);
        y.mayBeNaN |= !x().isFinite();
        return y;
      })
      .Case<math::PowFOp, math::FPowIOp>(
          [&](auto) { return power(x(), x(1), type); })
      .Default(std::nullopt);
}
