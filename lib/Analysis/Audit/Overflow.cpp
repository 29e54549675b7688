// Casts and single operations whose results leave their type.

#include "Audit.h"

#include "Trace.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

/// Integers up to this width hold quantized values.
static constexpr unsigned kQuantizedWidth = 16;

static Operation *getProducer(Value value) {
  return trace(value).getDefiningOp();
}

std::optional<NumericRange> mp::getUnwrapped(Operation *op, bool isUnsigned,
                                             const RangeQuery &range) {
  if (!isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                       arith::ShLIOp>(op))
    return std::nullopt;
  NumericRange a = range(op->getOperand(0)).read(isUnsigned);
  NumericRange b = range(op->getOperand(1));
  if (isa<arith::ShLIOp>(op)) {
    b = clamp(b, 0, 64);
    return a * b.withEnds(std::exp2(b.lo), std::exp2(b.hi));
  }
  if (isa<arith::MulIOp>(op))
    return a * b.read(isUnsigned);
  // Adding a negative constant subtracts, however the result is read.
  b = b.read(isUnsigned && !b.isConstant());
  return isa<arith::AddIOp>(op) ? a + b : a - b;
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// Whether `op` is an mp op whose last step is to round to a narrower type.
static bool narrowsResult(Operation *op, FloatType result) {
  if (!isa_and_present<MPDialect>(op->getDialect()))
    return false;
  if (FloatType acc = getFloatAcc(op))
    return !holdsExactly(result, acc);
  auto source = dyn_cast<FloatType>(
      op->getNumOperands() > 0 ? getValueType(op->getOperand(0)) : result);
  return !source || !holdsExactly(result, source);
}

static void checkFloat(Audit &audit, OpResult result, FloatType type) {
  Operation *op = result.getOwner();
  RangeQuery range = audit.at(op);
  bool isCast = isa<arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp>(op) ||
                narrowsResult(op, type);
  // An operand that may be infinite has had its own report.
  bool isArithmetic = isa<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                          arith::DivFOp, math::FmaOp, math::ExpOp, math::Exp2Op,
                          math::ExpM1Op, math::PowFOp, math::FPowIOp>(op) &&
                      llvm::all_of(op->getOperands(), [&](Value x) {
                        return range(x).isFinite();
                      });
  if ((!isCast && !isArithmetic) || LoopSum::endingAt(op))
    return;
  auto pack = dyn_cast<PackWeightsOp>(op);
  std::optional<NumericRange> exact =
      pack ? range(pack.getWeights()) : inferUnrounded(result, range);
  if (!exact || !audit.heeds(*exact) ||
      (exact->isConstant() && !exact->isFinite()) ||
      !std::isinf(roundTo(exact->getMagnitude(), type)))
    return;
  audit.report(
      op, isCast ? Finding::CastOverflow : Finding::ArithmeticOverflow,
      llvm::formatv("{0} can overflow {1}, which ends at {2}: the value {3}",
                    op->getName(), type,
                    llvm::format("%g", FloatLimits(type).largest),
                    describe(*exact)),
      !isCast               ? "compute it in a wider type, or scale it down"
      : isa<mp::CastOp>(op) ? "use a wider type, or say saturate"
                            : "use a wider type, or clamp or scale it first");
}

/// The upper half of the bits of an f32 NaN can be those of an infinity.
static void checkHalvedBits(Audit &audit, arith::TruncIOp op) {
  Operation *shift = getProducer(op.getIn());
  APInt amount;
  if (getWidth(op) != 16 ||
      !isa_and_present<arith::ShRUIOp, arith::ShRSIOp>(shift) ||
      !matchPattern(trace(shift->getOperand(1)), m_ConstantInt(&amount)) ||
      amount != 16)
    return;
  // Rounding adds to the bits first.
  SmallVector<Value> terms = {shift->getOperand(0)};
  bool hasNaN = false;
  for (size_t i = 0; i < terms.size() && i < 8; ++i) {
    Operation *term = getProducer(terms[i]);
    if (isa_and_present<arith::AddIOp>(term))
      llvm::append_range(terms, term->getOperands());
    if (auto bits = dyn_cast_if_present<arith::BitcastOp>(term))
      hasNaN |= getValueType(bits.getIn()).isF32() &&
                audit.at(bits)(bits.getIn()).mayBeNaN &&
                !isa_and_present<arith::ExtFOp, arith::SelectOp>(
                    getProducer(bits.getIn()));
  }
  if (hasNaN && llvm::none_of(getConsumers(op, llvm::IsaPred<arith::BitcastOp>),
                              [](OpOperand *use) {
                                return isa<arith::SelectOp, arith::OrIOp>(
                                    use->getOwner());
                              }))
    audit.report(op, Finding::CastOverflow,
                 "taking the upper bits of an f32 as a bf16 can turn a NaN, "
                 "such as 0x7F800001, into infinity",
                 "use arith.truncf or mp.cast, or select a NaN apart");
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

/// Whether the last steps to the float `value`, roundings aside, are clamps
/// among which is a `Wanted`.
template <typename... Wanted>
static bool endsIn(Value value, int depth = 4) {
  Operation *op = traceFloat(value).getDefiningOp();
  if (isa_and_present<Wanted..., arith::SelectOp, math::ClampFOp>(op))
    return true;
  return depth > 0 &&
         isa_and_present<math::RoundEvenOp, math::RoundOp, math::FloorOp,
                         math::CeilOp, math::TruncOp, arith::MaximumFOp,
                         arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(
             op) &&
         llvm::any_of(op->getOperands(),
                      [&](Value x) { return endsIn<Wanted...>(x, depth - 1); });
}

/// Whether the float `value` has been clamped, at each end that has no bound.
static bool isClamped(const Audit &audit, Value value) {
  NumericRange x = audit.ranges.lookup(value);
  bool below = endsIn<arith::MaximumFOp, arith::MaxNumFOp>(value);
  bool above = endsIn<arith::MinimumFOp, arith::MinNumFOp>(value);
  return (below || above) && (below || x.lo > -kInfinity) &&
         (above || x.hi < kInfinity);
}

/// Whether the integer `value` comes from a float, a product or a sum, with no
/// clamp from above since.
static bool isRequantized(const Audit &audit, Value value, int depth = 6) {
  value = trace(value);
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::FPToSIOp, arith::FPToUIOp>(op))
    return !isClamped(audit, op->getOperand(0));
  if (isa_and_present<arith::MulIOp>(op) || getSum(value))
    return true;
  return depth > 0 &&
         isa_and_present<arith::AddIOp, arith::SubIOp, arith::ShRSIOp,
                         arith::DivSIOp, arith::MaxSIOp, arith::TruncIOp,
                         arith::ExtSIOp>(op) &&
         llvm::any_of(op->getOperands(), [&](Value x) {
           return isRequantized(audit, x, depth - 1);
         });
}

static void checkIntegerCast(Audit &audit, Operation *op) {
  Value input = op->getOperand(0);
  unsigned width = getWidth(op->getResult(0));
  NumericRange x = audit.at(op)(input);
  bool isQuantization = width <= kQuantizedWidth;
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op)) {
    x = x.withEnds(std::trunc(x.lo), std::trunc(x.hi));
    x.mayBeNaN = false;
    if (x.fits(width, isa<arith::FPToUIOp>(op)))
      return;
    isQuantization &= x.isFinite() || !isClamped(audit, input);
  } else {
    // These take bits apart on purpose.
    if (x.fits(width) || x.read(true).fits(width, true) || width < 8 ||
        isa_and_present<arith::ShRUIOp, arith::ShLIOp, arith::AndIOp,
                        arith::OrIOp, arith::XOrIOp, arith::BitcastOp>(
            getProducer(input)))
      return;
    isQuantization &= isRequantized(audit, input);
  }
  if (audit.heeds(x) || isQuantization)
    audit.report(
        op, Finding::CastOverflow,
        llvm::formatv("{0} can overflow i{1}: the value {2}", op->getName(),
                      width, describe(x)),
        "clamp it to the range of the type first, or use a wider type");
}

/// Only the op that widens an integer says whether it has a sign.
static void checkWidened(Audit &audit, Operation *op) {
  Operation *source = getProducer(op->getOperand(0));
  if (!source || LoopSum::endingAt(source))
    return;
  bool isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(op);
  RangeQuery range = audit.at(source);
  std::optional<NumericRange> exact = getUnwrapped(source, isUnsigned, range);
  unsigned width = getWidth(op->getOperand(0));
  if (!exact || isa<arith::ShLIOp>(source) || !audit.heeds(*exact) ||
      exact->fits(width, isUnsigned))
    return;
  // Adding 128 turns an i8 into a u8, and back.
  if (APInt flip; matchPattern(source->getOperand(1), m_ConstantInt(&flip)) &&
                  flip.isSignMask())
    return;
  audit.report(source, Finding::ArithmeticOverflow,
               llvm::formatv("{0} can wrap in i{1} before it is widened: the "
                             "value {2}",
                             source->getName(), width, describe(*exact)),
               "widen the operands instead of the result");
}

void mp::checkOverflow(Audit &audit, Operation *op) {
  for (OpResult result : op->getResults())
    if (auto type = dyn_cast<FloatType>(getValueType(result)))
      checkFloat(audit, result, type);
  if (auto truncation = dyn_cast<arith::TruncIOp>(op))
    checkHalvedBits(audit, truncation);
  if (isa<arith::FPToSIOp, arith::FPToUIOp, arith::TruncIOp>(op) &&
      !LoopSum::endingAt(op))
    checkIntegerCast(audit, op);
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp>(op))
    checkWidened(audit, op);
}
