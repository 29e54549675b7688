// The mp-keep-destinations pass.

#include "mp/Codegen/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mp {
#define GEN_PASS_DEF_KEEPDESTINATIONSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;

/// Whether `op` is sure to write each element of `dest`.
static bool writesAll(linalg::LinalgOp op, OpOperand &dest) {
  AffineMap map = op.getMatchingIndexingMap(&dest);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return false;
  for (auto [expr, size] : llvm::zip(map.getResults(), op.getShape(&dest)))
    if (!isa<AffineDimExpr>(expr) && size != 1)
      return false;
  // Any other loop may be empty, unless its size says otherwise.
  return llvm::all_of(llvm::enumerate(op.getStaticLoopRanges()), [&](auto it) {
    return map.isFunctionOfDim(it.index()) || it.value() > 0;
  });
}

/// Canonicalization replaces a copy by its input if all its maps are equal,
/// though they may reach only a diagonal. An unused scalar has another map.
static void hideFromCopyElision(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!llvm::all_equal(maps))
    return;
  OpBuilder builder(op);
  Value unused = arith::ConstantIndexOp::create(builder, op.getLoc(), 0);
  unsigned position = op.getNumDpsInputs();
  op.getInputsMutable().append(unused);
  op.getBlock()->insertArgument(position, unused.getType(), op.getLoc());
  maps.insert(maps.begin() + position,
              AffineMap::get(op.getNumLoops(), 0, op.getContext()));
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
}

static void keep(linalg::LinalgOp op, OpOperand &dest) {
  auto builder = OpBuilder::atBlockBegin(op.getBlock());
  Value old = op.getMatchingBlockArgument(&dest);
  UnrealizedConversionCastOp::create(builder, op.getLoc(), old.getType(), old);

  // Asked for the size of the result, the op would answer with that of the
  // part that it writes. A cast leaves the question to the buffer.
  Value result = op.getTiedOpResult(&dest);
  builder.setInsertionPointAfter(op);
  auto same =
      tensor::CastOp::create(builder, op.getLoc(), result.getType(), result);
  result.replaceAllUsesExcept(same, same);
}

namespace {
struct KeepDestinationsPass
    : mp::impl::KeepDestinationsPassBase<KeepDestinationsPass> {
  void runOnOperation() override {
    getOperation().walk([](linalg::LinalgOp op) {
      bool isPartial = false;
      for (OpOperand &dest : op.getDpsInitsMutable()) {
        if (!isa<TensorType>(dest.get().getType()) || writesAll(op, dest))
          continue;
        isPartial = true;
        keep(op, dest);
      }
      if (auto generic = dyn_cast<linalg::GenericOp>(*op); generic && isPartial)
        hideFromCopyElision(generic);
    });
  }
};
} // namespace
