// The mp-expand-x86-floats pass.

#include "mp/Codegen/X86/Passes.h"

#include "PassTarget.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/MultiplyAdds.h"
#include "mp/Codegen/Utils/NarrowFloats.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EXPANDX86FLOATSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Rounds one or two registers of f32 to bf16. The instruction flushes
/// subnormals and keeps the payload of a NaN, so those take the `exact` way.
static Value roundWithBF16Instruction(Emitter &e, Value x,
                                      const FloatConversion &exact) {
  constexpr int64_t kLanes = 16, kNaNOrSubnormal = 0xA1;
  auto call = [&](Type type, StringRef name, ValueRange arguments) -> Value {
    return LLVM::CallIntrinsicOp::create(e, type, e.getStringAttr(name),
                                         arguments)
        .getResult(0);
  };
  VectorType type = cast<VectorType>(x.getType()).clone(e.getBF16Type());
  auto maskType = VectorType::get(kLanes, e.getI1Type());
  SmallVector<Value, 2> registers;
  Value special = e.intConstant(maskType, 0);
  for (int64_t first = 0; first < type.getNumElements(); first += kLanes) {
    registers.push_back(slice(e, x, first, kLanes));
    special = e.either(special,
                       call(maskType, "llvm.x86.avx512.fpclass.ps.512",
                            {registers.back(),
                             e.intConstant(e.getI32Type(), kNaNOrSubnormal)}));
  }
  Value isRare = LLVM::ExpectOp::create(
      e, vector::ReductionOp::create(e, vector::CombiningKind::OR, special),
      e.boolConstant(false));
  auto byInstruction = [&] {
    if (registers.size() == 1)
      return call(type, "llvm.x86.avx512bf16.cvtneps2bf16.512", x);
    return call(type, "llvm.x86.avx512bf16.cvtne2ps2bf16.512",
                {registers[1], registers[0]});
  };
  return e.choose(
      isRare, type, [&] { return exact.emit(e, x, e.getBF16Type()); },
      byInstruction);
}

/// An f80 as an f64 whose last bit says whether it is exact. Rounding that to
/// fewer digits gives what rounding the f80 would.
static Value roundToOdd(Emitter &e, Value x) {
  Value nearest = e.convertFloat(x, e.getF64Type());
  Value before = math::AbsFOp::create(e, x);
  Value after =
      math::AbsFOp::create(e, e.convertFloat(nearest, getElementTypeOrSelf(x)));
  Bits bits(e, nearest);
  Bits truncated = (bits - 1).where(
      e.compare(arith::CmpFPredicate::OGT, after, before), bits);
  return (truncated | 1)
      .where(e.compare(arith::CmpFPredicate::ONE, after, before), bits)
      .as(e.getF64Type());
}

static LogicalResult expandConversion(Operation *op, const X86Target &target) {
  Emitter e(op);
  Value x = op->getOperand(0);
  Type from = getElementTypeOrSelf(x),
       to = getElementTypeOrSelf(op->getResult(0));
  // The x87 converts f80 from and to f64, to nearest. The rest goes through
  // f64.
  if (to.isF80() && (isStorageFloat(from) || isSmallFloat(from))) {
    op->setOperand(0, FloatConversion{.hasF16 = false, .hasBF16 = false}.emit(
                          e, x, e.getF64Type()));
    return success();
  }
  if (from.isF80() && (isStorageFloat(to) || isSmallFloat(to))) {
    if (to.isF64() && !cast<arith::TruncFOp>(op).getRoundingmode())
      return success();
    if (!to.isF64())
      op->setOperand(0, x = roundToOdd(e, x));
  }
  FailureOr<FloatConversion> matched = matchFloatConversion(op, "x86");
  if (failed(matched))
    return failure();
  FloatConversion conversion = *matched;
  conversion.hasF16 = target.has("f16c");
  conversion.hasBF16 = false;
  auto vector = dyn_cast<VectorType>(x.getType());
  bool hasInstruction = target.has("avx512bf16") && from.isF32() &&
                        to.isBF16() &&
                        conversion.rounding == FloatRounding::NearestEven &&
                        vector && vector.getRank() == 1 &&
                        llvm::is_contained({16, 32}, vector.getNumElements());
  replaceOp(op, hasInstruction ? roundWithBF16Instruction(e, x, conversion)
                               : conversion.emit(e, x, to));
  return success();
}

/// What `maxps` and `minps` give: the second operand, unless the first wins.
static Value pickOrdered(Emitter &e, Value a, Value b, bool isMaximum) {
  Value wins = e.compare(
      isMaximum ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT, a, b);
  return e.where(wins, a, b);
}

/// `maxps` and `minps` are wrong only for equal or unordered operands. There
/// the OR of their bits is right, being a NaN if one is, and -0 if one is. For
/// a maximum the signs take AND instead. LLVM's own form has twice the
/// instructions.
static void expandExtreme(Operation *op) {
  Value a = op->getOperand(0), b = op->getOperand(1);
  Type type = getElementTypeOrSelf(a);
  if (!type.isF32() && !type.isF64())
    return;
  Emitter e(op);
  bool isMaximum = isa<arith::MaximumFOp>(op);
  Value ordered = pickOrdered(e, a, b, isMaximum);
  Bits first(e, a), second(e, b), merged = first | second;
  if (isMaximum)
    merged = merged ^ ((first ^ second) &
                       (uint64_t{1} << (type.getIntOrFloatBitWidth() - 1)));
  Value isTie = e.compare(arith::CmpFPredicate::UEQ, a, b);
  replaceOp(op, e.where(isTie, merged.as(type), ordered));
}

/// LLVM may return either of two zeros, and chooses by the instructions that it
/// has. This is the second, or the first if the second is any NaN.
static void expandExtremeNumber(Operation *op) {
  Emitter e(op);
  Value a = op->getOperand(0), b = op->getOperand(1);
  Value ordered = pickOrdered(e, a, b, isa<arith::MaxNumFOp>(op));
  replaceOp(op, e.where(e.isNaN(b), a, ordered));
}

namespace {
struct ExpandX86FloatsPass
    : WithX86Target<mp::impl::ExpandX86FloatsPassBase<ExpandX86FloatsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    settleMultiplyAdds(getOperation(), target.hasFma());
    getOperation().walk(widenNarrowArithmetic);
    getOperation().walk([&](Operation *op) {
      if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
        return expandExtremeNumber(op);
      if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
        return expandExtreme(op);
      if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
          failed(expandConversion(op, target)))
        signalPassFailure();
    });
  }
};
} // namespace
