// The mp-lower-x86-gathers pass. For each register of a gather:
//
//   if its offsets span no more than a register
//     load from the least offset to the greatest, and permute
//   else
//     gather

#include "mp/Codegen/X86/Passes.h"

#include "PassTarget.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/VectorGuards.h"
#include "mp/Support/Bits.h"

#include "mlir/IR/Matchers.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERX86GATHERSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The instruction that permutes a register's lanes of `bits`, if there is one.
static StringRef findPermutation(const X86Target &target, int64_t bits) {
  if (target.getVectorBits() != 512)
    return bits == 32 && target.has("avx2") ? "llvm.x86.avx2.permd" : "";
  if (bits == 16 && target.has("avx512bw") && target.has("avx512vl"))
    return "llvm.x86.avx512.permvar.hi.256";
  return bits == 32 ? "llvm.x86.avx512.permvar.si.512" : "";
}

/// The lanes from `first` on, of which the first is active if any is.
static Value emitRegister(Emitter &e, vector::GatherOp op, int64_t first,
                          int64_t lanes, StringRef permutation) {
  Value mask = slice(e, op.getMask(), first, lanes);
  Value offsets = slice(e, op.getIndices(), first, lanes);
  Value others = slice(e, op.getPassThru(), first, lanes);
  auto type = cast<VectorType>(others.getType());
  auto gather = [&]() -> Value {
    return vector::GatherOp::create(e, type, op.getBase(), op.getOffsets(),
                                    offsets, mask, others);
  };
  Index anchor = e.index(vector::ExtractOp::create(e, offsets, 0).getResult());
  Value relative =
      arith::SubIOp::create(e, offsets, broadcast(e, anchor, lanes));
  Bits distance =
      Bits(e,
           arith::IndexCastOp::create(e, type.clone(e.getI64Type()), relative))
          .where(mask, 0);
  Value isNear = e.both(
      vector::ExtractOp::create(e, mask, 0),
      buildAllOf(
          e, (distance + lanes).isBelowUnsigned(distance.constant(2 * lanes))));
  auto tryWindow = [&]() -> Value {
    Bits near = distance.truncate(32);
    Value least =
        vector::ReductionOp::create(e, vector::CombiningKind::MINSI, near);
    Index count = e.toIndex(vector::ReductionOp::create(
                      e, vector::CombiningKind::MAXSI, near)) -
                  e.toIndex(least) + 1;
    auto permute = [&]() -> Value {
      Index at = e.index(op.getOffsets().front()) + anchor + e.toIndex(least);
      Bits window(e, Access(op.getBase(), e.getMultiDimIdentityMap(1))
                         .load(e, {at}, {0, lanes, count}));
      Value picks = (near - Bits(e, broadcast(e, least, lanes)))
                        .truncate(type.getElementTypeBitWidth());
      Value permuted = LLVM::CallIntrinsicOp::create(
                           e, picks.getType(), e.getStringAttr(permutation),
                           ValueRange{window, picks})
                           .getResult(0);
      return e.where(mask, e.bitcast(permuted, type.getElementType()), others);
    };
    return e.choose(count <= lanes, type, permute, gather);
  };
  return e.choose(isNear, type, tryWindow, gather);
}

static void lower(vector::GatherOp op, const X86Target &target) {
  VectorType type = op.getVectorType();
  auto base = dyn_cast<MemRefType>(op.getBase().getType());
  int64_t lanes = target.getVectorBits() / 32;
  if (!base || base.getRank() != 1 || !base.isLastDimUnitStride() ||
      type.getRank() != 1 || !type.getElementType().isIntOrFloat() ||
      !op.getIndexVectorType().getElementType().isIndex() ||
      !llvm::is_contained({lanes, 2 * lanes}, type.getNumElements()))
    return;
  StringRef permutation =
      findPermutation(target, type.getElementTypeBitWidth());
  if (permutation.empty())
    return;
  Emitter e(op);
  Value result = emitRegister(e, op, 0, lanes, permutation);
  if (type.getNumElements() > lanes)
    result =
        pickLanes(e, result, emitRegister(e, op, lanes, lanes, permutation),
                  2 * lanes, std::identity());
  replaceOp(op, result);
}

namespace {
struct LowerX86GathersPass
    : WithX86Target<mp::impl::LowerX86GathersPassBase<LowerX86GathersPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    getOperation().walk([&](vector::GatherOp op) { lower(op, target); });
  }
};
} // namespace
