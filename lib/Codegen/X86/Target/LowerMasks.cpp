// The mp-lower-x86-masks pass.

#include "mp/Codegen/X86/Passes.h"

#include "PassTarget.h"
#include "mp/Codegen/Utils/Access.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERX86MASKSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Whether the masked access `op` takes the first lanes of 8 or 16 bits.
template <typename Op>
static bool isNarrowPrefix(Op op) {
  VectorType type = op.getVectorType();
  if (!isa_and_present<vector::CreateMaskOp>(op.getMask().getDefiningOp()) ||
      type.getRank() != 1 || !type.getElementType().isIntOrFloat())
    return false;
  int64_t bits = type.getElementTypeBitWidth();
  return (bits == 8 || bits == 16) && type.getNumElements() * bits % 32 == 0;
}

namespace {

/// The first lanes of a vector of i8 or i16 at an address.
class Prefix {
public:
  template <typename Op>
  Prefix(Op op, const LLVMTypeConverter &converter, bool hasWordMasks)
      : e(op), width(op.getVectorType().getNumElements()),
        word(e.getIntegerType(op.getVectorType().getElementTypeBitWidth())),
        wordsPerUnit(hasWordMasks ? 1 : 32 / word.getWidth()),
        words(VectorType::get(width, word)),
        units(hasWordMasks
                  ? words
                  : VectorType::get(width / wordsPerUnit, e.getI32Type())),
        count(min(max(e.index(op.getMask().getDefiningOp()->getOperand(0)), 0),
                  width)) {
    auto toLLVM = [&](Value value) -> Value {
      return UnrealizedConversionCastOp::create(
                 e, converter.convertType(value.getType()), value)
          .getResult(0);
    };
    address = LLVM::getStridedElementPtr(
        e, e.getLoc(), converter, op.getMemRefType(), toLLVM(op.getBase()),
        llvm::map_to_vector(op.getIndices(), toLLVM));
  }

  Value load(Value otherLanes) {
    Value loaded = e.createOrFold<vector::BitCastOp>(
        words,
        LLVM::MaskedLoadOp::create(e, units, address, getUnitMask(),
                                   e.intConstant(units, 0), getAlignment()));
    for (int64_t back = wordsPerUnit - 1; back > 0; --back)
      loaded = e.computeIf(isLeftOver(back), loaded, [&] {
        Value one = LLVM::LoadOp::create(e, word, getAddress(count - back));
        return e.where(isLane(count - back), broadcast(e, one, width), loaded);
      });
    DenseElementsAttr others;
    if (!matchPattern(otherLanes, m_Constant(&others)) ||
        others != e.getZeroAttr(otherLanes.getType()))
      loaded = e.where(buildMask(e, width, count), loaded,
                       e.bitcast(otherLanes, word));
    return e.bitcast(loaded,
                     cast<VectorType>(otherLanes.getType()).getElementType());
  }

  void store(Value vector) {
    vector = e.bitcast(vector, word);
    LLVM::MaskedStoreOp::create(
        e, e.createOrFold<vector::BitCastOp>(units, vector), address,
        getUnitMask(), getAlignment());
    for (int64_t back = wordsPerUnit - 1; back > 0; --back)
      e.when(isLeftOver(back), [&] {
        Index lane = count - back;
        Value one = vector::ExtractOp::create(e, vector, lane.getFolded());
        LLVM::StoreOp::create(e, one, getAddress(lane));
      });
  }

private:
  uint32_t getAlignment() const { return word.getWidth() / 8; }

  Value getUnitMask() {
    return buildMask(e, units.getNumElements(), count / wordsPerUnit);
  }
  /// Compares words, so that the mask need not change its width.
  Value isLane(Index lane) {
    auto numbers = llvm::map_to_vector(
        llvm::seq(width), [&](int64_t i) { return APInt(word.getWidth(), i); });
    return e.compare(
        arith::CmpIPredicate::eq,
        arith::ConstantOp::create(e, DenseElementsAttr::get(words, numbers)),
        broadcast(e, e.convertInteger(lane, word), width));
  }
  /// Whether the lane `back` before the end lies beyond the whole units.
  Value isLeftOver(int64_t back) { return count % wordsPerUnit >= back; }
  Value getAddress(Index lane) {
    Value offset = arith::IndexCastOp::create(e, e.getI64Type(), lane);
    return LLVM::GEPOp::create(e, address.getType(), word, address,
                               ValueRange(offset));
  }

  Emitter e;
  int64_t width;
  IntegerType word;
  int64_t wordsPerUnit;
  /// The vector as integers, and as what the CPU can mask.
  VectorType words, units;
  Index count;
  Value address;
};

struct LowerX86MasksPass
    : WithX86Target<mp::impl::LowerX86MasksPassBase<LowerX86MasksPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    // Before AVX there are no masked accesses to use.
    if (!target.has("avx"))
      return;
    LLVMTypeConverter converter(&getContext());
    bool hasWordMasks = target.has("avx512bw");
    getOperation().walk([&](Operation *op) {
      if (auto load = dyn_cast<vector::MaskedLoadOp>(op);
          load && isNarrowPrefix(load)) {
        replaceOp(
            load,
            Prefix(load, converter, hasWordMasks).load(load.getPassThru()));
      } else if (auto store = dyn_cast<vector::MaskedStoreOp>(op);
                 store && isNarrowPrefix(store)) {
        Prefix(store, converter, hasWordMasks).store(store.getValueToStore());
        store.erase();
      }
    });
  }
};

} // namespace
