#include "mp/Support/Linalg.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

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

linalg::GenericOp mp::buildGeneric(Emitter &e, ValueRange inputs, Value init,
                                   ArrayRef<AffineMap> maps,
                                   function_ref<Value(ValueRange)> body) {
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop = 0; loop < maps.back().getNumDims(); ++loop)
    iterators.push_back(maps.back().isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  SmallVector<Type, 1> results;
  if (isa<TensorType>(init.getType()))
    results.push_back(init.getType());
  return linalg::GenericOp::create(
      e, results, inputs, init, maps, iterators,
      [&](OpBuilder &inside, Location, ValueRange elements) {
        OpBuilder::InsertionGuard guard(e);
        e.setInsertionPointToEnd(inside.getInsertionBlock());
        linalg::YieldOp::create(e, body(elements));
      });
}

Value mp::widenInteger(Emitter &e, Value value, Type type, bool isUnsigned) {
  if (isUnsigned &&
      value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return e.createOrFold<arith::ExtUIOp>(type, value);
  return e.convertInteger(value, type);
}
