#include "RankReducingSlices.h"

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;

/// The groups of the slice's dimensions that each kept one stands for. Empty
/// unless upstream could mistake a kept size of 1 for a dropped one.
template <typename Op>
static SmallVector<ReassociationIndices> findGroupsAtRisk(Op slice) {
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  SmallVector<ReassociationIndices> groups(1);
  bool keepsOne = false, keepsOtherAfter = false, isAtRisk = false;
  int64_t numKept = 0;
  for (auto [dim, size] : llvm::enumerate(slice.getStaticSizes())) {
    if (dropped[dim]) {
      isAtRisk |= keepsOtherAfter;
    } else {
      keepsOtherAfter |= keepsOne && size != 1;
      keepsOne |= size == 1 || ShapedType::isDynamic(size);
      if (numKept++ > 0)
        groups.emplace_back();
    }
    groups.back().push_back(static_cast<int64_t>(dim));
  }
  isAtRisk |= keepsOne && dropped.any() && !slice.hasUnitStride();
  return isAtRisk ? groups : SmallVector<ReassociationIndices>();
}

static void collapseResult(tensor::ExtractSliceOp slice) {
  auto groups = findGroupsAtRisk(slice);
  if (groups.empty())
    return;
  RankedTensorType type = slice.getType();
  slice.getResult().setType(type.clone(slice.getStaticSizes()));
  Emitter e(slice);
  e.setInsertionPointAfter(slice);
  auto reduced = tensor::CollapseShapeOp::create(e, type, slice, groups);
  slice.getResult().replaceAllUsesExcept(reduced, reduced);
}

/// `e` inserts where an op may stand.
template <typename Op>
static void expandSource(Emitter e, Op slice) {
  auto groups = findGroupsAtRisk(slice);
  if (!groups.empty())
    slice.getSourceMutable().assign(tensor::ExpandShapeOp::create(
        e, slice.getSourceType().clone(slice.getStaticSizes()),
        slice.getSource(), groups, slice.getMixedSizes()));
}

void mp::splitRankReduction(Operation *op) {
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    collapseResult(slice);
  else if (auto slice = dyn_cast<tensor::InsertSliceOp>(op))
    expandSource(Emitter(op), slice);
  else if (auto slice = dyn_cast<tensor::ParallelInsertSliceOp>(op))
    expandSource(Emitter(op->getParentOp()), slice);
}
