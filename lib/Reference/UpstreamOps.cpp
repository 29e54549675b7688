// The few upstream ops that join mp ops into a program.

#include "Frame.h"
#include "mp/Dialect/Constants.h"
#include "mp/Dialect/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp::reference;

static LogicalResult readResource(Operation *op,
                                  DenseResourceElementsAttr resource,
                                  Tensor &tensor, Frame &frame) {
  ArrayRef<char> data = resource.getData();
  if (data.size() != tensor.getBytes().size())
    return frame.fail(op) << "needs " << tensor.getBytes().size()
                          << " bytes from the resource '"
                          << resource.getRawHandle().getKey()
                          << "', which holds " << data.size();
  llvm::copy(data, tensor.getBytes().begin());
  return success();
}

FailureOr<Tensor> mp::reference::readConstant(Operation *op, TypedAttr value,
                                              Frame &frame) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  if (isa<SplatElementsAttr>(value) &&
      !llvm::is_contained(shaped.getShape(), 0) &&
      countBytes(shaped) > kMaxConstantBytes)
    return frame.fail(op, MP_ERROR_MEMORY)
           << "stands for more than the limit of " << kMaxConstantBytes
           << " bytes: pass large constants as arguments";
  FailureOr<Tensor> tensor =
      frame.allocate(op, getElementTypeOrSelf(value.getType()),
                     shaped ? shaped.getShape() : ArrayRef<int64_t>());
  if (failed(tensor))
    return failure();

  if (auto scalar = dyn_cast<FloatAttr>(value)) {
    tensor->setFloat(0, scalar.getValue());
  } else if (auto scalar = dyn_cast<IntegerAttr>(value)) {
    tensor->setBits(0, scalar.getValue());
  } else if (auto floats = dyn_cast<DenseFPElementsAttr>(value)) {
    int64_t position = 0;
    for (const APFloat &element : floats)
      tensor->setFloat(position++, element);
  } else if (auto integers = dyn_cast<DenseIntElementsAttr>(value)) {
    int64_t position = 0;
    for (const APInt &element : integers)
      tensor->setBits(position++, element);
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    if (failed(readResource(op, resource, *tensor, frame)))
      return failure();
  } else {
    return frame.fail(op, MP_ERROR_UNSUPPORTED)
           << "has a kind of value that the reference interpreter does not "
              "cover: use 'dense' or 'dense_resource'";
  }
  return tensor;
}

static LogicalResult evaluateConstant(arith::ConstantOp op, Frame &frame) {
  FailureOr<Tensor> tensor = readConstant(op, op.getValue(), frame);
  if (failed(tensor))
    return failure();
  return frame.set(op, std::move(*tensor));
}

static LogicalResult evaluateCast(tensor::CastOp op, Frame &frame) {
  return frame.set(op, frame.get(op.getSource()));
}

static LogicalResult evaluateRead(bufferization::ToTensorOp op, Frame &frame) {
  const Tensor &state = *frame.get(op.getBuffer());
  llvm::Expected<Tensor> copy = state.copyAs(state.getElementType());
  if (!copy)
    return frame.fail(op, MP_ERROR_MEMORY) << toString(copy.takeError());
  return frame.set(op.getResult(), std::move(*copy));
}

static LogicalResult evaluateWrite(bufferization::MaterializeInDestinationOp op,
                                   Frame &frame) {
  const SharedTensor &source = frame.get(op.getSource());
  ArrayRef<int64_t> shape = frame.get(op.getDest())->getShape();
  if (failed(frame.checkShape(op, "source", *source, shape)))
    return failure();
  if (op.getResult())
    return frame.set(op.getResult(), source);
  Tensor &state = frame.getState(op.getDest());
  for (int64_t position = 0; position < state.getNumElements(); ++position)
    state.copyElement(position, *source, position);
  return success();
}

static LogicalResult evaluateAdd(arith::AddIOp op, Frame &frame) {
  const Tensor &a = *frame.get(op.getLhs()), &b = *frame.get(op.getRhs());
  if (a.getShape() != b.getShape())
    return frame.fail(op) << "operands must have one shape";
  FailureOr<Tensor> sum =
      frame.allocate(op, getElementTypeOrSelf(op.getType()), a.getShape());
  if (failed(sum))
    return failure();
  for (int64_t position = 0; position < a.getNumElements(); ++position)
    sum->setBits(position, a.getBits(position) + b.getBits(position));
  return frame.set(op, std::move(*sum));
}

/// The row-major position of the element that a load or a store names.
static FailureOr<int64_t> locate(auto op, Frame &frame) {
  int64_t position = 0;
  for (auto [value, size] : llvm::zip_equal(
           op.getIndices(), frame.get(op.getMemref())->getShape())) {
    int64_t index = frame.get(value)->getBits(0).getSExtValue();
    if (index < 0 || index >= size)
      return frame.fail(op) << "index " << index << " is out of bounds";
    position = position * size + index;
  }
  return position;
}

static LogicalResult evaluateLoad(memref::LoadOp op, Frame &frame) {
  FailureOr<int64_t> position = locate(op, frame);
  FailureOr<Tensor> element = frame.allocate(op, op.getType(), {});
  if (failed(position) || failed(element))
    return failure();
  element->copyElement(0, *frame.get(op.getMemref()), *position);
  return frame.set(op, std::move(*element));
}

static LogicalResult evaluateStore(memref::StoreOp op, Frame &frame) {
  FailureOr<int64_t> position = locate(op, frame);
  if (failed(position))
    return failure();
  frame.getState(op.getMemref())
      .copyElement(*position, *frame.get(op.getValue()), 0);
  return success();
}

static LogicalResult evaluateCall(func::CallOp op, Frame &frame) {
  auto args = llvm::map_to_vector(
      op.getOperands(), [&](Value operand) { return frame.get(operand); });
  auto results = frame.call(cast<func::FuncOp>(op.resolveCallable()), args);
  if (failed(results))
    return failure();
  for (auto [result, tensor] : llvm::zip_equal(op.getResults(), *results))
    if (failed(frame.set(result, tensor)))
      return failure();
  return success();
}

void mp::reference::addUpstreamOps(OpTable &table) {
  table.add(evaluateConstant);
  table.add(evaluateCast);
  table.add(evaluateRead);
  table.add(evaluateWrite);
  table.add(evaluateAdd);
  table.add(evaluateLoad);
  table.add(evaluateStore);
  table.add(evaluateCall);
}
