// The ops on packed weights, which are the plain [N, K] matrix of their values
// here.

#include "../Arithmetic/Rounding.h"
#include "../Frame.h"
#include "PackedParts.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

/// Defines the result of `op` as `weights`, once they are quantized.
static LogicalResult setQuantized(Operation *op, FailureOr<Tensor> weights,
                                  Frame &frame) {
  if (failed(weights))
    return failure();
  Value result = op->getResult(0);
  llvm::Expected<Tensor> values =
      quantizeWeights(cast<PackedType>(result.getType()), *weights);
  if (!values)
    return frame.fail(op) << "weights " << toString(values.takeError());
  return frame.set(result, std::move(*values));
}

static LogicalResult evaluatePack(PackWeightsOp op, Frame &frame) {
  View weights = frame.getView(op.getWeights());
  if (op.getTransposed()) {
    std::ranges::reverse(weights.sizes);
    std::ranges::reverse(weights.strides);
  }
  if (op.getType().hasScales())
    return setQuantized(op, frame.copy(op, weights), frame);
  if (op.getType().isPackedI32())
    return frame.set(op, frame.copy(op, weights));

  const llvm::fltSemantics &storage =
      cast<FloatType>(op.getType().getElementType()).getFloatSemantics();
  Real largest = FloatLimits(storage).largest;
  auto isTooLarge = [&](const APFloat &value) {
    return std::abs(toReal(value)) > largest;
  };
  auto store = [&](const APFloat &value) {
    return isTooLarge(value) ? APFloat::getLargest(storage, value.isNegative())
                             : roundTo(storage, value);
  };
  return frame.generate(op, weights.sizes, [&](Indices index, int64_t) {
    Element weight =
        Element::load(*weights.base, linearize(index, weights.strides));
    if (isTooLarge(weight.value))
      frame.warn(MP_WARNING_CLAMPED, 1);
    return applyMonotonic(weight, store).toScalar();
  });
}

static LogicalResult evaluateUnpack(UnpackWeightsOp op, Frame &frame) {
  return frame.set(op, frame.get(op.getWeights()));
}

static LogicalResult evaluateLookup(LookupWeightsOp op, Frame &frame) {
  const Tensor &weights = *frame.get(op.getWeights());
  const Tensor &indices = *frame.get(op.getIndices());
  int64_t rows = weights.getShape()[0], depth = weights.getShape()[1];
  SmallVector<int64_t> shape(indices.getShape());
  shape.push_back(depth);
  FailureOr<Tensor> result =
      frame.allocate(op, op.getType().getElementType(), shape);
  if (failed(result))
    return failure();
  for (int64_t i = 0; i < indices.getNumElements(); ++i) {
    int64_t row = indices.getBits(i).getSExtValue();
    if (row < 0 || row >= rows)
      return frame.fail(op, MP_ERROR_INDEX)
             << "indices holds " << row << ", but the weights have " << rows
             << " rows";
    for (int64_t k = 0; k < depth; ++k)
      narrow(result->getSemantics(), Element::load(weights, row * depth + k))
          .store(*result, i * depth + k);
  }
  return frame.set(op, std::move(*result));
}

static LogicalResult evaluateConstant(PackedConstantOp op, Frame &frame) {
  FailureOr<Tensor> weights = readConstant(op, op.getValue(), frame);
  if (succeeded(weights))
    frame.warn(MP_WARNING_CLAMPED, static_cast<int64_t>(op.getClamped()));
  if (op.getType().hasScales())
    return setQuantized(op, std::move(weights), frame);
  return frame.set(op, std::move(weights));
}

static LogicalResult evaluateDim(PackedDimOp op, Frame &frame) {
  ArrayRef<int64_t> shape = frame.get(op.getWeights())->getShape();
  return frame.set(op, Scalar::ofIndex(shape[op.getDimension()]));
}

void reference::addPackingOps(OpTable &table) {
  table.add(evaluatePack);
  table.add(evaluateUnpack);
  table.add(evaluateLookup);
  table.add(evaluateConstant);
  table.add(evaluateDim);
}
