// The two usual faults of a normalization: its variance, and its epsilon.

#include "Audit.h"

#include "Trace.h"
#include "mp/Dialect/MP/IR/BagOperands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace mlir::mp;

static std::optional<double> getConstant(const Audit &audit, Value value) {
  NumericRange range = audit.ranges.lookup(traceFloat(value));
  return range.isConstant() ? std::optional(range.lo) : std::nullopt;
}

/// The constant that `op` raises its operand to, if it is a power.
static std::optional<double> getExponent(const Audit &audit, Operation *op) {
  if (isa_and_present<math::SqrtOp>(op))
    return 0.5;
  if (isa_and_present<math::RsqrtOp>(op))
    return -0.5;
  if (isa_and_present<math::PowFOp, math::FPowIOp>(op))
    return getConstant(audit, op->getOperand(1));
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// E[x * x] - E[x]^2
//===----------------------------------------------------------------------===//

namespace {

/// A multiple of a power of `x`, or of a sum of such: `sum(x^inner)^outer`.
struct Moment {
  Value x;
  int inner = 1;
  /// 0 if there is no sum.
  int outer = 0;
  /// The narrowest type that anything is computed in.
  unsigned width = 64;
  bool isNegative = false;
};

class MomentFinder {
public:
  explicit MomentFinder(const Audit &audit) : audit(audit) {}

  /// Any other value is a moment of itself.
  Moment find(Value value, int depth = kDepth) const {
    value = traceFloat(value);
    std::optional<Moment> moment =
        depth > 0 ? match(value, depth - 1) : std::nullopt;
    if (!moment)
      return {value};
    moment->width = std::min(
        moment->width, getElementTypeOrSelf(value).getIntOrFloatBitWidth());
    return *moment;
  }

  /// The two terms that `op` adds, if the first is made of a sum.
  std::optional<std::pair<Moment, Moment>> findTerms(Operation *op) const {
    if (!isa<arith::AddFOp, arith::SubFOp, math::FmaOp>(op))
      return std::nullopt;
    std::optional<Moment> first = isa<math::FmaOp>(op)
                                      ? matchProduct(op, kDepth)
                                      : find(op->getOperand(0));
    if (!first || first->outer == 0)
      return std::nullopt;
    return std::pair(*first, negateIf(isa<arith::SubFOp>(op),
                                      find(op->getOperands().back())));
  }

private:
  static constexpr int kDepth = 10;

  static Moment negateIf(bool condition, Moment moment) {
    moment.isNegative ^= condition;
    return moment;
  }

  /// A constant, or something made from a count.
  bool isFactor(Value value, int depth = 3) const {
    Operation *op = traceFloat(value).getDefiningOp();
    if (isa_and_present<arith::DivFOp, arith::MulFOp, arith::SubFOp>(op))
      return depth > 0 && llvm::all_of(op->getOperands(), [&](Value x) {
               return isFactor(x, depth - 1);
             });
    return getConstant(audit, value) ||
           (isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op) &&
            isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp>(
                trace(op->getOperand(0)).getDefiningOp())) ||
           (!op && traceFloat(value).getType().isFloat());
  }

  static std::optional<Moment> multiply(Moment a, const Moment &b) {
    if (a.x != b.x || (a.outer == 0) != (b.outer == 0) ||
        (a.outer > 0 && a.inner != b.inner))
      return std::nullopt;
    if (a.outer == 0)
      a.inner += b.inner;
    a.outer += b.outer;
    a.width = std::min(a.width, b.width);
    return negateIf(b.isNegative, a);
  }

  std::optional<Moment> matchProduct(Operation *op, int depth) const {
    for (unsigned i : {0, 1})
      if (isFactor(op->getOperand(i)))
        return negateIf(getConstant(audit, op->getOperand(i)).value_or(0) < 0,
                        find(op->getOperand(1 - i), depth));
    return multiply(find(op->getOperand(0), depth),
                    find(op->getOperand(1), depth));
  }

  std::optional<Moment> match(Value value, int depth) const {
    Operation *op = value.getDefiningOp();
    if (isa_and_present<arith::MulFOp>(op))
      return matchProduct(op, depth);
    if (isa_and_present<arith::DivFOp>(op) && isFactor(op->getOperand(1)))
      return find(op->getOperand(0), depth);
    if (isa_and_present<arith::NegFOp>(op))
      return negateIf(true, find(op->getOperand(0), depth));
    // An epsilon may be added before the terms cancel.
    if (isa_and_present<arith::AddFOp>(op))
      for (unsigned i : {0, 1})
        if (getConstant(audit, op->getOperand(i)))
          if (Moment rest = find(op->getOperand(1 - i), depth); rest.outer > 0)
            return rest;
    if (getExponent(audit, op) == 2) {
      Moment base = find(op->getOperand(0), depth);
      return multiply(base, base);
    }
    std::optional<LoopSum> sum = getSum(value);
    if (!sum)
      return std::nullopt;
    for (OpOperand *step : sum->steps) {
      Operation *add = step->getOwner();
      std::optional<Moment> term;
      if (isa<math::FmaOp>(add))
        term = matchProduct(add, depth);
      else if (isa<arith::AddFOp>(add))
        term = find(add->getOperand(1 - step->getOperandNumber()), depth);
      if (term && term->outer <= 1) {
        term->outer = 1;
        return term;
      }
    }
    return std::nullopt;
  }

  const Audit &audit;
};

} // namespace

void mp::checkVariance(Audit &audit, Operation *op) {
  MomentFinder moments(audit);
  auto terms = moments.findTerms(op);
  if (!terms)
    return;
  auto [a, b] = *terms;
  if (a.outer > b.outer)
    std::swap(a, b);
  if (a.inner != 2 || a.outer != 1 || b.inner != 1 || b.outer != 2 ||
      a.x != b.x || a.isNegative == b.isNegative)
    return;
  // Data less its own mean, or one of its elements, has little left to cancel.
  if (auto shift = a.x.getDefiningOp<arith::SubFOp>();
      shift && moments.find(shift.getRhs()).x == moments.find(shift.getLhs()).x)
    return;
  // f64 holds the squares of narrower floats exactly, with bits to spare.
  if (std::min(a.width, b.width) == 64 && !getElementTypeOrSelf(a.x).isF64())
    return;
  audit.report(op, Finding::OnePassVariance,
               "E[x*x] - E[x]^2 cancels where the mean is large beside the "
               "spread, and can be negative",
               "subtract the mean before squaring, as mp.layer_norm does");
}

//===----------------------------------------------------------------------===//
// Epsilon
//===----------------------------------------------------------------------===//

static void reportEpsilon(Audit &audit, Operation *op, double epsilon,
                          Type type) {
  audit.report(
      op, Finding::ZeroEpsilon,
      llvm::formatv(
          "the epsilon {0}is zero in {1}, so it does not keep zeros "
          "from giving NaN or infinity",
          epsilon == 0
              ? ""
              : llvm::formatv("{0} ", llvm::format("%g", epsilon)).str(),
          type),
      llvm::formatv("use at least {0}{1}",
                    llvm::format("%.2g", FloatLimits(type).leastNormal * 1.05),
                    type.getIntOrFloatBitWidth() < 32 ? ", or compute in f32"
                                                      : ""));
}

/// PyTorch's `add` multiplies its second operand by an `alpha` of 1.
static Value skipFactorOfOne(const Audit &audit, Value value) {
  auto product = trace(value).getDefiningOp<arith::MulFOp>();
  return product && getConstant(audit, product.getRhs()) == 1 ? product.getLhs()
                                                              : value;
}

/// Looks for a constant that is meant to keep `value` away from zero.
static void checkNonZero(Audit &audit, Value value) {
  SmallVector<Type> later;
  Operation *op = traceFloat(value, &later).getDefiningOp();
  if (getExponent(audit, op) == 0.5)
    return checkNonZero(audit, op->getOperand(0));
  bool adds = isa_and_present<arith::AddFOp, math::FmaOp>(op);
  if (!adds &&
      !isa_and_present<arith::MaximumFOp, arith::MaxNumFOp, arith::SelectOp>(
          op))
    return;
  RangeQuery range = audit.at(op);
  OperandRange operands = op->getOperands().take_back(2);
  bool isFused = isa<math::FmaOp>(op);
  for (unsigned i = isFused; i < 2; ++i) {
    Value candidate = skipFactorOfOne(audit, operands[i]);
    std::optional<double> epsilon = getConstant(audit, candidate);
    NumericRange rest = isFused
                            ? multiply(op->getOperand(0), operands[0], range)
                            : range(operands[1 - i]);
    // A maximum with zero is a clamp, unless that zero is an epsilon that has
    // underflowed.
    if (!epsilon || *epsilon < 0 || (*epsilon == 0 && !adds) ||
        !rest.contains(0))
      continue;
    SmallVector<Type> types = {getElementTypeOrSelf(operands[i])};
    traceFloat(candidate, &types);
    for (Type type : llvm::concat<Type>(types, later))
      if (roundTo(*epsilon, type) == 0)
        return reportEpsilon(audit, op, *epsilon, type);
  }
}

static void checkOptimizer(Audit &audit, EmbeddingBagUpdateOp op) {
  if (op.getOptimizer() == Optimizer::Sgd)
    return;
  Type type = BagOperands(op).getWideType();
  std::optional<double> epsilon = getConstant(
      audit, op.getParameters()[op.getOptimizer() == Optimizer::Adam ? 3 : 1]);
  if (epsilon && roundTo(*epsilon, type) == 0)
    reportEpsilon(audit, op, *epsilon, type);
}

void mp::checkEpsilon(Audit &audit, Operation *op) {
  if (auto norm = dyn_cast<RowOpInterface>(op)) {
    RowSignature signature = norm.getSignature();
    auto value = dyn_cast_if_present<Value>(signature.epsilon);
    if (value ? getConstant(audit, value) == 0
              : signature.epsilon && isZeroFloat(signature.epsilon))
      reportEpsilon(audit, op, 0, signature.acc);
  } else if (auto update = dyn_cast<EmbeddingBagUpdateOp>(op)) {
    checkOptimizer(audit, update);
  } else if (isa<arith::DivFOp>(op)) {
    checkNonZero(audit, op->getOperand(1));
  } else if (isa<math::LogOp, math::Log2Op, math::Log10Op>(op) ||
             getExponent(audit, op).value_or(0) < 0) {
    checkNonZero(audit, op->getOperand(0));
  }
}
