// Slices of state. The labels are those of the ops' constraints.

#include "../Frame.h"
#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {
/// The elements of a state from `start` up to `start + length` along an axis.
class Slice {
public:
  template <typename Op>
  Slice(Op op, Frame &frame)
      : op(op), frame(frame), state(frame.getState(op.getState())),
        axis(op.getAxis() + (op.getAxis() < 0 ? state.getRank() : 0)),
        start(op.getStart()
                  ? frame.get(op.getStart())->getBits(0).getSExtValue()
                  : 0),
        shape(state.getShape()) {}

  /// (C3) and (C4).
  LogicalResult setLength(int64_t length) {
    int64_t size = state.getShape()[axis];
    if (start < 0 || length < 0 || length > size - start)
      return frame.fail(op, MP_ERROR_INDEX)
             << "a slice of " << length << " from " << start
             << " on lies outside the state's " << size;
    shape[axis] = length;
    return success();
  }

  /// The position in the state of the slice's element at `position`.
  int64_t locate(int64_t position) const {
    int64_t inner = llvm::product_of(ArrayRef(shape).drop_front(axis + 1));
    int64_t run = shape[axis] * inner;
    return (position / run * state.getShape()[axis] + start) * inner +
           position % run;
  }

  Operation *op;
  Frame &frame;
  Tensor &state;
  int64_t axis, start;
  SmallVector<int64_t> shape;
};
} // namespace

static LogicalResult evaluateWriteSlice(WriteSliceOp op, Frame &frame) {
  Slice slice(op, frame);
  const Tensor &source = *frame.get(op.getSource());
  slice.shape[slice.axis] = source.getShape()[slice.axis];
  // (C2)
  if (failed(frame.checkShape(op, "source", source, slice.shape)))
    return failure();
  if (failed(slice.setLength(slice.shape[slice.axis])))
    return failure();
  for (int64_t position = 0; position < source.getNumElements(); ++position)
    slice.state.copyElement(slice.locate(position), source, position);
  return success();
}

static LogicalResult evaluateReadSlice(ReadSliceOp op, Frame &frame) {
  Slice slice(op, frame);
  if (failed(slice.setLength(
          frame.get(op.getLength())->getBits(0).getSExtValue())))
    return failure();
  FailureOr<Tensor> result =
      frame.allocate(op, slice.state.getElementType(), slice.shape);
  if (failed(result))
    return failure();
  for (int64_t position = 0; position < result->getNumElements(); ++position)
    result->copyElement(position, slice.state, slice.locate(position));
  return frame.set(op, std::move(*result));
}

void reference::addStateOps(OpTable &table) {
  table.add(evaluateWriteSlice);
  table.add(evaluateReadSlice);
}
