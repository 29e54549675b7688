#include "Trace.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Whether the result of `op` holds numbers of its first operand.
static bool isView(Operation *op) {
  return isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ExtractOp,
                         tensor::ExtractSliceOp, tensor::ReshapeOp,
                         tensor::SplatOp>(op);
}

/// The value that `value` is a copy of, or null.
static Value getSource(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp());
    if (!op)
      return nullptr;
    OpOperand *operand = op.getMatchingOpOperand(argument);
    bool isCarried = op.isDpsInit(operand) &&
                     !op.getMatchingIndexingMap(operand).isPermutation();
    return isCarried ? nullptr : operand->get();
  }
  auto result = cast<OpResult>(value);
  if (isView(result.getOwner()))
    return result.getOwner()->getOperand(0);
  auto op = dyn_cast<linalg::LinalgOp>(result.getOwner());
  if (!op || !op.getIndexingMapMatchingResult(result).isPermutation())
    return nullptr;
  return op.getBlock()->getTerminator()->getOperand(result.getResultNumber());
}

Value mp::trace(Value value) {
  while (Value source = getSource(value))
    value = source;
  return value;
}

Value mp::traceFloat(Value value, SmallVectorImpl<Type> *types) {
  while (true) {
    value = trace(value);
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<arith::ExtFOp, arith::TruncFOp, mp::CastOp>(op))
      return value;
    if (types)
      types->push_back(getElementTypeOrSelf(value));
    value = op->getOperand(0);
  }
}

std::optional<LoopSum> mp::getSum(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result || !isa<linalg::LinalgOp, scf::ForOp>(result.getOwner()))
    return std::nullopt;
  Value yielded =
      result.getOwner()->getRegion(0).front().getTerminator()->getOperand(
          result.getResultNumber());
  Operation *last = yielded.getDefiningOp();
  if (!last)
    return std::nullopt;
  if (isa<linalg::LinalgOp, scf::ForOp>(last))
    return getSum(yielded);
  return LoopSum::endingAt(last);
}

Value mp::getResult(const LoopSum &sum) {
  if (auto loop = dyn_cast<scf::ForOp>(sum.loops.back()))
    return loop.getTiedLoopResult(sum.start);
  if (!isa<TensorType>(sum.start->get().getType()))
    return nullptr;
  return cast<DestinationStyleOpInterface>(sum.loops.back())
      .getTiedOpResult(sum.start);
}

SmallVector<OpOperand *>
mp::getConsumers(Value value, function_ref<bool(Operation *)> isMove) {
  SmallVector<OpOperand *> consumers;
  SmallVector<Value> copies = {value};
  while (!copies.empty()) {
    for (OpOperand &use : copies.pop_back_val().getUses()) {
      Operation *op = use.getOwner();
      unsigned position = use.getOperandNumber();
      auto structured = dyn_cast<linalg::LinalgOp>(op);
      if (structured && position < structured.getBlock()->getNumArguments())
        copies.push_back(structured.getMatchingBlockArgument(&use));
      else if (isa<linalg::YieldOp>(op) &&
               position < op->getParentOp()->getNumResults())
        copies.push_back(op->getParentOp()->getResult(position));
      else if (position == 0 && (isView(op) || (isMove && isMove(op))))
        copies.push_back(op->getResult(0));
      else if (!structured && !isa<tensor::DimOp>(op))
        consumers.push_back(&use);
    }
  }
  return consumers;
}
