// Ops on memrefs that have no twin on tensors, and those between the two.

#include "../Frame.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static LogicalResult evaluateClone(Operation *op, Frame &frame) {
  return frame.set(op->getResult(0),
                   frame.copy(op, frame.getView(op->getOperand(0))));
}

static LogicalResult evaluateCopy(Operation *op, Frame &frame) {
  // The two may overlap.
  FailureOr<Tensor> source = frame.copy(op, frame.getView(op->getOperand(0)));
  View dest = frame.getView(op->getOperand(1));
  if (failed(source) ||
      failed(frame.checkShape(op, "source", *source, dest.sizes)))
    return failure();
  if (op->getNumResults() > 0)
    return frame.set(op->getResult(0), std::move(*source));
  dest.copyFrom(*source);
  return success();
}

static LogicalResult evaluateTranspose(memref::TransposeOp op, Frame &frame) {
  View view = frame.getView(op.getIn());
  view.sizes = applyPermutationMap<int64_t>(op.getPermutation(), view.sizes);
  view.strides =
      applyPermutationMap<int64_t>(op.getPermutation(), view.strides);
  return frame.set(op, view);
}

static LogicalResult evaluateReinterpret(memref::ReinterpretCastOp op,
                                         Frame &frame) {
  View view = frame.getView(op.getSource());
  view.offset = frame.getIndices(op.getStaticOffsets(), op.getOffsets())[0];
  view.sizes = frame.getIndices(op.getStaticSizes(), op.getSizes());
  view.strides = frame.getIndices(op.getStaticStrides(), op.getStrides());
  if (!view.isInBounds())
    return frame.fail(op) << "the result must lie inside the memory";
  return frame.set(op, view);
}

static LogicalResult evaluateMetadata(memref::ExtractStridedMetadataOp op,
                                      Frame &frame) {
  View view = frame.getView(op.getSource());
  Data results = {View{view.base, 0, {}, {}}, Scalar::ofIndex(view.offset)};
  for (int64_t number : llvm::concat<int64_t>(view.sizes, view.strides))
    results.push_back(Scalar::ofIndex(number));
  return frame.setAll(op.getResults(), std::move(results));
}

static LogicalResult evaluateUpdate(memref::GenericAtomicRMWOp op,
                                    Frame &frame) {
  View view = frame.getView(op.getMemref());
  FailureOr<int64_t> at =
      frame.locate(op, view, frame.getIndices(op.getIndices()));
  if (failed(at))
    return failure();
  Scalar old = view.base->load(*at);
  FailureOr<Data> next = frame.evaluate(op.getRegion(), {old});
  if (failed(next))
    return failure();
  view.getMemory().store(*at, std::get<Scalar>(next->front()));
  return frame.set(op, old);
}

/// For ops that free memory, prefetch it or ask where it lies, which the
/// interpreter does not follow.
static LogicalResult evaluateUnspecified(Operation *op, Frame &frame) {
  for (Value result : op->getResults())
    frame.setScalar(
        result, {APInt::getZero(getBitWidth(result.getType())), kUnbounded});
  return success();
}

void reference::addMemoryOps(OpTable &table) {
  table.addUpstream(evaluateUpdate);
  table.addUpstream<bufferization::ToTensorOp, bufferization::ToBufferOp,
                    bufferization::CloneOp>(evaluateClone);
  table.addUpstream<bufferization::MaterializeInDestinationOp, memref::CopyOp>(
      evaluateCopy);
  table.addUpstream(evaluateTranspose);
  table.addUpstream(evaluateReinterpret);
  table.addUpstream(evaluateMetadata);
  table.addUpstream<memref::DeallocOp, bufferization::DeallocTensorOp,
                    bufferization::DeallocOp, memref::PrefetchOp,
                    memref::ExtractAlignedPointerAsIndexOp>(
      evaluateUnspecified);
}
