// Sums that overflow, or that are too long for their type.

#include "Audit.h"

#include "Trace.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

/// The share of the sum of its terms' magnitudes that a sum may lose at worst.
static constexpr double kMaxError = 1.0 / 16;

namespace {

/// An accumulation, and where it stands.
struct Site {
  /// The number of terms that the audit reckons with.
  double getLength() const {
    return sum.length.lo > 0 ? sum.length.lo : sum.length.hi;
  }
  std::string describe() const {
    return llvm::formatv(
        sum.length.lo > 0 ? "a sum of {0:F0} terms"
                          : "a sum of dynamic length, taken as {0:F0} terms,",
        getLength());
  }
  std::string getCure(StringRef type) const {
    if (isa<MPDialect>(op->getDialect()))
      return llvm::formatv("use acc {0}", type);
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    return llvm::formatv(
        "sum in {0}{1}", type,
        type == "f32" && isa<linalg::LinalgDialect>(op->getDialect()) &&
                !(structured && structured.isAllParallelLoops())
            ? " and round once, as --mp-widen-accumulators does"
            : "");
  }

  Operation *op;
  Accumulation sum;
  /// Null if it is left in a memref.
  Value result;
};

} // namespace

/// An unknown start, such as a destination that the caller passes, does not
/// hide what the terms alone can do.
static NumericRange getTotal(const Audit &audit, const Accumulation &sum) {
  bool isKnown =
      sum.start.isReached() &&
      (!sum.start.bits || sum.start.bits != NumericRange::ofType(sum.acc).bits);
  return isKnown || audit.isStrict ? sum.start + sum.terms : sum.terms;
}

static bool isReadAsUnsigned(OpOperand *use) {
  if (auto exit = dyn_cast<func::ReturnOp>(use->getOwner()))
    return exit.getParentOp().getResultAttr(use->getOperandNumber(),
                                            kUnsignedAttr) != nullptr;
  return isa<arith::ExtUIOp, arith::UIToFPOp, arith::IndexCastUIOp>(
      use->getOwner());
}

/// The width of the type whose largest value a step clamps the sum to.
static unsigned getSaturatedWidth(const LoopSum &sum) {
  unsigned width = ConstantIntRanges::getStorageBitwidth(sum.acc);
  for (OpOperand *step : sum.steps) {
    APInt limit;
    if (auto op = dyn_cast<arith::MinSIOp>(step->getOwner());
        op &&
        matchPattern(op->getOperand(1 - step->getOperandNumber()),
                     m_ConstantInt(&limit)) &&
        (limit.isMask(15) || limit.isMask(31)))
      width = std::min(width, limit.getActiveBits() + 1);
  }
  return width;
}

static void checkIntegers(Audit &audit, const Site &site, unsigned width) {
  NumericRange total = getTotal(audit, site.sum);
  if (!audit.heeds(total) || total.fits(width))
    return;
  if (total.fits(width, /*isUnsigned=*/true) && site.result &&
      llvm::all_of(getConsumers(site.result), isReadAsUnsigned))
    return;
  audit.report(site.op, Finding::AccumulatorOverflow,
               llvm::formatv("{0} can overflow i{1}: it {2}", site.describe(),
                             width, describe(total)),
               total.fits(64) ? site.getCure(total.fits(32) ? "i32" : "i64")
                              : "sum shorter parts, or declare smaller ranges");
}

/// Whether the terms are integers, which the accumulator sums exactly.
static bool isExact(const LoopSum &sum, const NumericRange &total) {
  return total.getMagnitude() * FloatLimits(sum.acc).unitRoundoff <= 1 &&
         llvm::all_of(sum.steps, [](OpOperand *step) {
           Operation *op = step->getOwner();
           return isa<arith::AddFOp>(op) &&
                  isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(
                      trace(op->getOperand(1 - step->getOperandNumber()))
                          .getDefiningOp());
         });
}

/// The wider type that all of the result goes to, or null.
static Type getWidening(const Site &site) {
  if (!site.result)
    return nullptr;
  Type type = getValueType(site.result);
  if (type == site.sum.acc) {
    for (OpOperand *use : getConsumers(site.result)) {
      if (!isa<arith::ExtFOp, mp::CastOp>(use->getOwner()))
        return nullptr;
      type = getValueType(use->getOwner()->getResult(0));
    }
  }
  return type.getIntOrFloatBitWidth() > site.sum.acc.getIntOrFloatBitWidth()
             ? type
             : nullptr;
}

static void checkPrecision(Audit &audit, const Site &site) {
  Type acc = site.sum.acc;
  double unit = FloatLimits(acc).unitRoundoff;
  bool isNarrow = acc.getIntOrFloatBitWidth() < 32;
  if (site.getLength() * unit > kMaxError) {
    std::string reason =
        !isNarrow && isa<MatmulOp, LinearOp, ConvOp>(site.op)
            ? " on tensor cores, which sum it in one chain"
            : llvm::formatv(", in which adding ones stalls at {0:F0}", 1 / unit)
                  .str();
    audit.report(site.op, Finding::NarrowAccumulator,
                 llvm::formatv("{0} is too long for {1}{2}", site.describe(),
                               acc, reason),
                 site.getCure(isNarrow ? "f32" : "f64"));
  } else if (Type wide = getWidening(site);
             wide && isNarrow && site.getLength() > 1) {
    audit.report(site.op, Finding::NarrowAccumulator,
                 llvm::formatv("{0} is rounded to {1} at each step, and only "
                               "then widened to {2}",
                               site.describe(), acc, wide),
                 site.getCure("f32"));
  }
}

void mp::checkAccumulator(Audit &audit, Operation *op) {
  RangeQuery range = audit.at(op);
  std::optional<LoopSum> loop = LoopSum::endingAt(op);
  std::optional<Accumulation> sum =
      loop ? loop->accumulate(range) : getAccumulation(op, range);
  if (!sum)
    return;
  Site site{op, *sum, op->getNumResults() > 0 ? op->getResult(0) : Value()};
  if (loop) {
    site.result = getResult(*loop);
    if (isa<linalg::LinalgOp>(loop->loops.front()))
      site.op = loop->loops.front();
  }
  if (!isa<FloatType>(sum->acc)) {
    if (loop)
      checkIntegers(audit, site, getSaturatedWidth(*loop));
    return;
  }

  NumericRange total = getTotal(audit, *sum);
  if (audit.heeds(total) &&
      std::isinf(roundTo(total.getMagnitude(), sum->acc))) {
    bool fitsF32 = total.getMagnitude() <= std::numeric_limits<float>::max();
    audit.report(site.op, Finding::AccumulatorOverflow,
                 llvm::formatv("{0} can overflow {1}: it {2}", site.describe(),
                               sum->acc, describe(total)),
                 total.isFinite() ? site.getCure(fitsF32 ? "f32" : "f64")
                                  : "declare ranges with mp.range");
  }
  if (sum->isChain && !(loop && isExact(*loop, total)))
    checkPrecision(audit, site);
}
