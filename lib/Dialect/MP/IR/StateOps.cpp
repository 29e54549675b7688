// Verifiers and shapes of the ops on slices of state.

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// (C1) and (C2).
static LogicalResult verifySlice(Operation *op, MemRefType state,
                                 RankedTensorType slice, int64_t axis) {
  int64_t rank = state.getRank();
  if (axis < -rank || axis >= rank)
    return op->emitOpError("axis ")
           << axis << " is not a dimension of the state, which has rank "
           << rank;
  if (!state.isStrided())
    return op->emitOpError("the state must have a strided layout");
  if (slice.getElementType() != state.getElementType())
    return op->emitOpError("the slice must have the state's element type ")
           << state.getElementType() << ", but has " << slice.getElementType();
  SmallVector<int64_t> expected(state.getShape());
  expected[(axis + rank) % rank] = ShapedType::kDynamic;
  if (failed(verifyCompatibleShape(expected, slice.getShape())))
    return op->emitOpError("the slice must have shape ")
           << formatShape(expected) << ", but has shape "
           << formatShape(slice.getShape());
  return success();
}

LogicalResult WriteSliceOp::verify() {
  return verifySlice(*this, getState().getType(), getSource().getType(),
                     getAxis());
}

LogicalResult ReadSliceOp::verify() {
  return verifySlice(*this, getState().getType(), getType(), getAxis());
}

LogicalResult
ReadSliceOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  auto sizes = memref::getMixedSizes(builder, getLoc(), getState());
  int64_t rank = getType().getRank();
  sizes[(getAxis() + rank) % rank] = getLength();
  shapes.push_back(conformSizes(builder, getLoc(), getType(), sizes));
  return success();
}
