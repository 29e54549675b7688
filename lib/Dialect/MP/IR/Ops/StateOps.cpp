// The constraints of the ops on slices of state. The labels are those of
// StateOps.td.

#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

/// (C1) and (C2). Returns `axis`, counted from the front.
template <typename Op>
static FailureOr<int64_t> verifySlice(Op op, RankedTensorType slice) {
  MemRefType state = op.getState().getType();
  int64_t rank = state.getRank(), axis = op.getAxis();
  if (axis < -rank || axis >= rank)
    return op.emitOpError("axis ")
           << axis << " is not a dimension of the state, which has rank "
           << rank;
  if (!state.isStrided())
    return op.emitOpError("the state must have a strided layout");
  if (slice.getElementType() != state.getElementType())
    return op.emitOpError("the slice must have the state's element type ")
           << state.getElementType() << ", but has " << slice.getElementType();
  if (slice.getRank() != rank)
    return op.emitOpError("the slice must have the state's rank ")
           << rank << ", but has shape " << formatShape(slice.getShape());
  return (axis + rank) % rank;
}

LogicalResult WriteSliceOp::describe(Constraints &c) {
  FailureOr<int64_t> axis = verifySlice(*this, getSource().getType());
  if (failed(axis))
    return failure();
  NamedValue slice{"the slice", getSource()};
  ShapeExpr shape = NamedValue{"the state", getState()}.getShape();
  shape[*axis] = slice[*axis];
  c.shape(slice, shape);
  return success();
}

LogicalResult ReadSliceOp::describe(Constraints &c) {
  FailureOr<int64_t> axis = verifySlice(*this, getType());
  if (failed(axis))
    return failure();
  // (C4)
  ShapeExpr shape = NamedValue{"the state", getState()}.getShape();
  shape[*axis] = SizeExpr({"length", getLength()});
  c.result({"the slice", getResult()}, shape);
  return success();
}
