// Ops that make, read and rearrange tensors, and their twins on memrefs.

#include "../Frame.h"
#include "Slices.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

//===----------------------------------------------------------------------===//
// New tensors
//===----------------------------------------------------------------------===//

template <typename Op>
static SmallVector<int64_t> getSizes(Op op, ValueRange dynamic, Frame &frame) {
  return frame.getIndices(op.getType().getShape(), dynamic);
}

template <typename Op>
static LogicalResult evaluateEmpty(Op op, Frame &frame) {
  return frame.build(op, getSizes(op, op.getDynamicSizes(), frame),
                     [](Tensor &result) { result.doubtAll(); });
}

static LogicalResult evaluateAllocTensor(bufferization::AllocTensorOp op,
                                         Frame &frame) {
  return op.getCopy() ? frame.set(op, frame.get(op.getCopy()))
                      : evaluateEmpty(op, frame);
}

static LogicalResult evaluateSplat(tensor::SplatOp op, Frame &frame) {
  Scalar value = frame.getElement(op.getInput());
  return frame.generate(op, getSizes(op, op.getDynamicSizes(), frame),
                        [&](Indices, int64_t) { return value; });
}

template <typename Op>
static LogicalResult evaluateFromElements(Op op, Frame &frame) {
  return frame.generate(op, op.getType().getShape(), [&](Indices, int64_t at) {
    return frame.getElement(op.getElements()[at]);
  });
}

/// The element that the region of `op` yields for `index`.
static FailureOr<Scalar> evaluateAt(Operation *op, Indices index,
                                    Frame &frame) {
  FailureOr<Data> yielded = frame.evaluate(
      op->getRegion(0),
      llvm::to_vector_of<Datum, 2>(llvm::map_range(index, Scalar::ofIndex)));
  if (failed(yielded))
    return failure();
  return Frame::toElement(yielded->front());
}

static LogicalResult evaluateGenerate(tensor::GenerateOp op, Frame &frame) {
  return frame.generate(
      op, getSizes(op, op.getDynamicExtents(), frame),
      [&](Indices index, int64_t) { return evaluateAt(op, index, frame); });
}

static LogicalResult evaluatePad(tensor::PadOp op, Frame &frame) {
  const Tensor &source = *frame.get(op.getSource());
  auto low = frame.getIndices(op.getStaticLow(), op.getLow());
  auto sizes = frame.getIndices(op.getStaticHigh(), op.getHigh());
  for (auto [size, before, own] : llvm::zip(sizes, low, source.getShape()))
    if (before < 0 || size < 0 || llvm::AddOverflow(size, before, size) ||
        llvm::AddOverflow(size, own, size))
      return frame.fail(op) << "the padding must not be negative";
  return frame.generate(op, sizes, [&](Indices index, int64_t) {
    int64_t position = 0;
    for (auto [i, before, own] : llvm::zip(index, low, source.getShape())) {
      if (i < before || i >= before + own)
        return evaluateAt(op, index, frame);
      position = position * own + (i - before);
    }
    return FailureOr<Scalar>(source.load(position));
  });
}

static LogicalResult evaluateConcat(tensor::ConcatOp op, Frame &frame) {
  size_t axis = op.getDim();
  SmallVector<int64_t> sizes(frame.get(op.getInputs().front())->getShape());
  int64_t total = 0;
  for (Value input : op.getInputs()) {
    total += sizes[axis] = frame.get(input)->getShape()[axis];
    if (failed(frame.checkShape(op, "an input", *frame.get(input), sizes)))
      return failure();
  }
  sizes[axis] = total;
  // The inputs take turns, once for each index into the leading dimensions.
  return frame.build(op, sizes, [&](Tensor &result) {
    for (int64_t turn = 0, next = 0; next < result.getNumElements(); ++turn) {
      for (Value input : op.getInputs()) {
        const Tensor &source = *frame.get(input);
        int64_t run = llvm::product_of(source.getShape().drop_front(axis));
        for (int64_t i = 0; i < run; ++i)
          result.copyElement(next++, source, turn * run + i);
      }
    }
  });
}

//===----------------------------------------------------------------------===//
// Sizes and elements
//===----------------------------------------------------------------------===//

static LogicalResult evaluateDim(Operation *op, Frame &frame) {
  View source = frame.getView(op->getOperand(0));
  int64_t dim = frame.getIndex(op->getOperand(1));
  if (dim < 0 || dim >= std::ssize(source.sizes))
    return frame.fail(op) << "there is no dimension " << dim;
  return frame.set(op->getResult(0), Scalar::ofIndex(source.sizes[dim]));
}

static LogicalResult evaluateRank(Operation *op, Frame &frame) {
  View source = frame.getView(op->getOperand(0));
  return frame.set(op->getResult(0), Scalar::ofIndex(std::ssize(source.sizes)));
}

template <typename Op>
static LogicalResult evaluateLoad(Op op, Frame &frame) {
  View source = frame.getView(op->getOperand(0));
  FailureOr<int64_t> at =
      frame.locate(op, source, frame.getIndices(op.getIndices()));
  return failed(at) ? failure() : frame.set(op, source.base->load(*at));
}

template <typename Op>
static LogicalResult evaluateStore(Op op, Frame &frame) {
  FailureOr<View> dest = frame.takeToWrite(op->getOpOperand(1));
  if (failed(dest))
    return failure();
  FailureOr<int64_t> at =
      frame.locate(op, *dest, frame.getIndices(op.getIndices()));
  if (failed(at))
    return failure();
  dest->getMemory().store(*at, frame.getElement(op->getOperand(0)));
  return frame.finishWrite(op, *dest);
}

//===----------------------------------------------------------------------===//
// Slices and reshapes
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult evaluateSlice(Op op, Frame &frame) {
  FailureOr<View> slice = getSlice(op, frame.getView(op.getSource()), frame);
  return failed(slice) ? failure() : frame.set(op, *slice);
}

static LogicalResult evaluateInsertSlice(tensor::InsertSliceOp op,
                                         Frame &frame) {
  FailureOr<View> dest = frame.takeToWrite(op.getDestMutable());
  if (failed(dest) ||
      failed(writeSlice(op, *frame.get(op.getSource()), *dest, frame)))
    return failure();
  return frame.set(op, *dest);
}

static LogicalResult evaluateCast(Operation *op, Frame &frame) {
  return frame.setAll(op->getResults(), frame.take(op->getOpOperands()));
}

/// The stride of the dimensions `group` of `view`, if they can be one.
static std::optional<int64_t> getJointStride(const View &view,
                                             ArrayRef<int64_t> group) {
  std::optional<int64_t> stride;
  int64_t count = 1;
  for (int64_t dim : llvm::reverse(group)) {
    if (view.sizes[dim] == 1)
      continue;
    if (stride && view.strides[dim] != *stride * count && !view.isEmpty())
      return std::nullopt;
    stride = stride.value_or(view.strides[dim]);
    count *= view.sizes[dim];
  }
  return stride.value_or(1);
}

template <typename Op>
static LogicalResult evaluateCollapse(Op op, Frame &frame) {
  View source = frame.getView(op.getSrc());
  View result{source.base, source.offset, {}, {}};
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    std::optional<int64_t> stride = getJointStride(source, group);
    if (!stride)
      return frame.fail(op) << "the dimensions must be contiguous";
    result.strides.push_back(*stride);
    result.sizes.push_back(llvm::product_of(
        ArrayRef(source.sizes).slice(group.front(), group.size())));
  }
  return frame.set(op, result);
}

/// Whether `sizes` are those of `count` elements.
static bool multiplyTo(ArrayRef<int64_t> sizes, int64_t count) {
  int64_t product = 1;
  for (int64_t size : sizes)
    if (size < 0 ||
        llvm::MulOverflow(product, std::max<int64_t>(size, 1), product))
      return false;
  return count == (llvm::is_contained(sizes, 0) ? 0 : product);
}

template <typename Op>
static LogicalResult evaluateExpand(Op op, Frame &frame) {
  View source = frame.getView(op.getSrc());
  View result{source.base, source.offset, {}, {}};
  result.sizes =
      frame.getIndices(op.getStaticOutputShape(), op.getOutputShape());
  result.strides.assign(result.sizes.size(), 1);
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    if (!multiplyTo(ArrayRef(result.sizes).slice(group.front(), group.size()),
                    source.sizes[dim]))
      return frame.fail(op)
             << "the new sizes must multiply to dimension " << dim;
    int64_t stride = source.strides[dim];
    for (int64_t part : llvm::reverse(group))
      result.strides[part] = std::exchange(stride, stride * result.sizes[part]);
  }
  return frame.set(op, result);
}

static LogicalResult evaluateReshape(Operation *op, Frame &frame) {
  View source = frame.getView(op->getOperand(0));
  SmallVector<int64_t> sizes;
  if (op->getNumOperands() == 1) {
    sizes.assign(cast<ShapedType>(op->getResult(0).getType()).getShape());
  } else {
    View shape = frame.getView(op->getOperand(1));
    shape.forEach([&](int64_t at) {
      sizes.push_back(shape.base->getBits(at).sextOrTrunc(64).getSExtValue());
    });
  }
  if (!multiplyTo(sizes, llvm::product_of(source.sizes)) || !source.isDense())
    return frame.fail(op) << "cannot give " << formatShape(source.sizes)
                          << " the shape " << formatShape(sizes);
  return frame.set(op->getResult(0),
                   View::dense(source.base, source.offset, sizes));
}

void reference::addTensorOps(OpTable &table) {
  table.addUpstream(evaluateEmpty<tensor::EmptyOp>);
  table.addUpstream(evaluateEmpty<memref::AllocOp>);
  table.addUpstream(evaluateEmpty<memref::AllocaOp>);
  table.addUpstream(evaluateAllocTensor);
  table.addUpstream(evaluateSplat);
  table.addUpstream(evaluateFromElements<tensor::FromElementsOp>);
  table.addUpstream(evaluateFromElements<vector::FromElementsOp>);
  table.addUpstream(evaluateGenerate);
  table.addUpstream(evaluatePad);
  table.addUpstream(evaluateConcat);

  table.addUpstream<tensor::DimOp, memref::DimOp>(evaluateDim);
  table.addUpstream<tensor::RankOp, memref::RankOp>(evaluateRank);
  table.addUpstream(evaluateLoad<tensor::ExtractOp>);
  table.addUpstream(evaluateLoad<memref::LoadOp>);
  table.addUpstream(evaluateStore<tensor::InsertOp>);
  table.addUpstream(evaluateStore<memref::StoreOp>);

  table.addUpstream(evaluateSlice<tensor::ExtractSliceOp>);
  table.addUpstream(evaluateSlice<memref::SubViewOp>);
  table.addUpstream(evaluateInsertSlice);
  table.addUpstream<tensor::CastOp, memref::CastOp, memref::MemorySpaceCastOp,
                    memref::AssumeAlignmentOp, memref::DistinctObjectsOp>(
      evaluateCast);
  table.addUpstream(evaluateCollapse<tensor::CollapseShapeOp>);
  table.addUpstream(evaluateCollapse<memref::CollapseShapeOp>);
  table.addUpstream(evaluateExpand<tensor::ExpandShapeOp>);
  table.addUpstream(evaluateExpand<memref::ExpandShapeOp>);
  table.addUpstream<tensor::ReshapeOp, memref::ReshapeOp, vector::ShapeCastOp>(
      evaluateReshape);
}
