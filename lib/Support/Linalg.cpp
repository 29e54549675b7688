#include "mp/Support/Linalg.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

Value mp::getYielded(LinalgOp op) {
  return op.getBlock()->getTerminator()->getOperand(0);
}

AffineMap mp::getResultMap(LinalgOp op) {
  return op.getMatchingIndexingMap(op.getDpsInitOperand(0));
}

bool mp::isMap(LinalgOp op) {
  return op && op.hasPureTensorSemantics() && op->getNumResults() == 1 &&
         isMemoryEffectFree(op) && op.isAllParallelLoops() &&
         getResultMap(op).isPermutation();
}

bool mp::isPointwise(LinalgOp op) {
  return isMap(op) && !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0));
}

Value mp::matchFill(Value tensor) {
  if (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    return matchFill(cast.getSource());
  auto producer = tensor.getDefiningOp<LinalgOp>();
  if (!isPointwise(producer))
    return nullptr;
  Value element = getYielded(producer);
  for (OpOperand *input : producer.getDpsInputOperands())
    if (producer.isScalar(input) &&
        producer.getMatchingBlockArgument(input) == element)
      return input->get();
  return element.getParentBlock() == producer.getBlock() ? nullptr : element;
}

OpOperand *mp::getInputOf(LinalgOp op, Value value) {
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.getMatchingBlockArgument(input) == value &&
        isa<RankedTensorType>(input->get().getType()))
      return input;
  return nullptr;
}

Value mp::buildLike(Emitter &e, Value shaped, Type elementType) {
  if (isa<MemRefType>(shaped.getType()))
    return memref::AllocOp::create(
        e, memref::getMixedSizes(e, e.getLoc(), shaped), elementType);
  auto type = cast<RankedTensorType>(shaped.getType()).clone(elementType);
  return tensor::EmptyOp::create(
      e, type, tensor::createDynamicDimValues(e, e.getLoc(), shaped));
}

Value mp::buildFilled(Emitter &e, Value scalar, Value empty) {
  return linalg::FillOp::create(e, scalar, empty).getResult(0);
}

linalg::GenericOp
mp::buildGeneric(Emitter &e, ValueRange inputs, ValueRange inits,
                 ArrayRef<AffineMap> maps,
                 ArrayRef<utils::IteratorType> iterators,
                 function_ref<SmallVector<Value>(ValueRange)> body) {
  return linalg::GenericOp::create(
      e, llvm::filter_to_vector(inits.getTypes(), llvm::IsaPred<TensorType>),
      inputs, inits, maps, iterators,
      [&](OpBuilder &inside, Location, ValueRange elements) {
        OpBuilder::InsertionGuard guard(e);
        e.setInsertionPointToEnd(inside.getInsertionBlock());
        linalg::YieldOp::create(e, body(elements));
      });
}

linalg::GenericOp mp::buildGeneric(Emitter &e, ValueRange inputs, Value init,
                                   ArrayRef<AffineMap> maps,
                                   function_ref<Value(ValueRange)> body) {
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop = 0; loop < maps.back().getNumDims(); ++loop)
    iterators.push_back(maps.back().isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  return buildGeneric(
      e, inputs, init, maps, iterators,
      [&](ValueRange elements) { return SmallVector<Value>{body(elements)}; });
}

Value mp::widenInteger(Emitter &e, Value value, Type type, bool isUnsigned) {
  if (isUnsigned &&
      value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return e.createOrFold<arith::ExtUIOp>(type, value);
  return e.convertInteger(value, type);
}
