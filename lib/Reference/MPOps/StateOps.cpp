// Slices of state. The labels are those of the ops' constraints.

#include "../Frame.h"
#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

template <typename Op>
static int64_t getAxis(Op op) {
  int64_t axis = op.getAxis();
  return axis < 0 ? axis + op.getState().getType().getRank() : axis;
}

/// The `length` elements of the state from `start` on, along the axis.
template <typename Op>
static FailureOr<View> getSlice(Op op, int64_t length, Frame &frame) {
  View slice = frame.getView(op.getState());
  int64_t start = frame.getInteger(op.getStart());
  int64_t size = std::exchange(slice.sizes[getAxis(op)], length);
  // (C3) and (C4)
  if (start < 0 || length < 0 || length > size - start)
    return frame.fail(op, MP_ERROR_INDEX)
           << "a slice of " << length << " from " << start
           << " on lies outside the state's " << size;
  slice.offset += start * slice.strides[getAxis(op)];
  return slice;
}

static LogicalResult evaluateWriteSlice(WriteSliceOp op, Frame &frame) {
  const Tensor &source = *frame.get(op.getSource());
  int64_t length = source.getShape()[getAxis(op)];
  // (C2)
  SmallVector<int64_t> shape(frame.get(op.getState())->getShape());
  shape[getAxis(op)] = length;
  if (failed(frame.checkShape(op, "source", source, shape)))
    return failure();
  FailureOr<View> slice = getSlice(op, length, frame);
  if (succeeded(slice))
    slice->copyFrom(source);
  return slice;
}

static LogicalResult evaluateReadSlice(ReadSliceOp op, Frame &frame) {
  FailureOr<View> slice = getSlice(op, frame.getInteger(op.getLength()), frame);
  return failed(slice) ? failure() : frame.set(op, frame.copy(op, *slice));
}

void reference::addStateOps(OpTable &table) {
  table.add(evaluateWriteSlice);
  table.add(evaluateReadSlice);
}
