// Walks regions, and hands each op to the file of its family.

#include "Frame.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

const OpTable &OpTable::get() {
  static const OpTable table = [] {
    OpTable table;
    for (auto *add : {addAttentionOps,      addCastOps,
                      addContractionOps,    addConvolutionOps,
                      addEmbeddingOps,      addEmbeddingUpdateOp,
                      addNormOps,           addPackingOps,
                      addQuantizedMatmulOp, addQuantizeOps,
                      addStateOps,          addConstantOps,
                      addControlOps,        addFloatConversionOps,
                      addFloatOps,          addMathOps,
                      addIntegerOps,        addLinalgOps,
                      addMemoryOps,         addTensorOps,
                      addVectorOps,         addIndexedOps})
      add(table);
    return table;
  }();
  return table;
}

bool OpTable::covers(Operation *op) const {
  return lookup(op) || op->hasTrait<OpTrait::IsTerminator>() ||
         isa<tensor::ParallelInsertSliceOp, linalg::IndexOp>(op);
}

LogicalResult Frame::evaluateElementwise(
    Operation *op, function_ref<LogicalResult(const Step &)> evaluator) {
  SmallVector<Scalar, 3> in(op->getNumOperands());
  SmallVector<Scalar, 2> out(op->getNumResults());
  SmallVector<std::pair<const Tensor *, Scalar *>, 3> arrays;
  for (auto [operand, scalar] : llvm::zip(op->getOperands(), in)) {
    const Datum &datum = getDatum(operand);
    if (const auto *tensor = std::get_if<SharedTensor>(&datum))
      arrays.emplace_back(tensor->get(), &scalar);
    else
      scalar = std::get<Scalar>(datum);
  }
  if (arrays.empty()) {
    if (failed(evaluator({op, *this, in, out})))
      return failure();
    for (auto [result, scalar] : llvm::zip(op->getResults(), out))
      setScalar(result, std::move(scalar));
    return success();
  }

  const Tensor &first = *arrays.front().first;
  for (const Tensor *array : llvm::make_first_range(arrays))
    if (array->getShape() != first.getShape())
      return fail(op) << "operands must have one shape";
  SmallVector<FailureOr<Tensor>, 2> results;
  for (Type type : op->getResultTypes())
    if (failed(results.emplace_back(
            allocate(op, getElementTypeOrSelf(type), first.getShape()))))
      return failure();
  for (int64_t position = 0; position < first.getNumElements(); ++position) {
    for (auto [array, scalar] : arrays)
      *scalar = array->load(position);
    if (failed(evaluator({op, *this, in, out})))
      return failure();
    for (auto [result, scalar] : llvm::zip(results, out))
      result->store(position, scalar);
  }
  return setResults(op, results);
}

LogicalResult Frame::evaluateOnTensors(Operation *op,
                                       const OpTable::Entry &entry) {
  SmallVector<std::pair<Value, Datum>> replaced;
  for (Value operand : op->getOperands()) {
    Datum &datum = values.find(operand)->second;
    FailureOr<SharedTensor> tensor = toTensor(op, operand.getType(), datum);
    if (failed(tensor))
      return failure();
    if (!std::holds_alternative<SharedTensor>(datum))
      replaced.emplace_back(operand, std::exchange(datum, *tensor));
    if (entry.onTensors == IntegerDoubts::Spread &&
        getElementTypeOrSelf(operand).isIntOrIndex() &&
        get(operand)->isInDoubt())
      doubt();
  }
  LogicalResult result = entry.evaluate(op, *this);
  for (auto &[operand, original] : replaced) {
    if (auto *view = std::get_if<View>(&original); view && !view->isWhole())
      view->copyFrom(*get(operand));
    values[operand] = std::move(original);
  }
  return result;
}

SmallVector<Value> reference::getWrittenMemory(Operation *op) {
  SmallVector<Value> memory;
  op->walk([&](Operation *user) {
    if (!isa<memref::LoadOp, memref::DimOp, bufferization::ToTensorOp>(user))
      for (Value operand : user->getOperands())
        if (isa<BaseMemRefType>(operand.getType()))
          memory.push_back(operand);
  });
  return memory;
}

LogicalResult Frame::doubtAll(Operation *op, Datum &datum) {
  if (auto *scalar = std::get_if<Scalar>(&datum)) {
    scalar->allowance = kUnbounded;
  } else if (auto *view = std::get_if<View>(&datum)) {
    view->getMemory().doubtAll();
  } else {
    FailureOr<Tensor> own = copy(op, View::of(std::get<SharedTensor>(datum)));
    if (failed(own))
      return failure();
    own->doubtAll();
    datum = share(std::move(*own));
  }
  return success();
}

LogicalResult Frame::doubtEffects(Operation *op) {
  for (Value value : llvm::concat<Value>(getWrittenMemory(op),
                                         SmallVector<Value>(op->getResults())))
    if (auto found = values.find(value);
        found != values.end() && failed(doubtAll(op, found->second)))
      return failure();
  return success();
}

LogicalResult Frame::evaluate(Operation *op) {
  const OpTable::Entry &entry = *OpTable::get().lookup(op);
  int64_t numDoubts = run.numDoubts;
  if (failed(entry.onTensors  ? evaluateOnTensors(op, entry)
             : entry.evaluate ? entry.evaluate(op, *this)
                              : evaluateElementwise(op, entry.evaluateScalar)))
    return failure();
  if (std::exchange(run.numDoubts, numDoubts) == numDoubts)
    return success();
  return doubtEffects(op);
}

/// The number of the successor that `branch` takes.
static unsigned chooseSuccessor(Operation *branch, Frame &frame) {
  if (auto conditional = dyn_cast<cf::CondBranchOp>(branch))
    return frame.steer(conditional.getCondition()).isZero();
  auto choice = dyn_cast<cf::SwitchOp>(branch);
  if (!choice || !choice.getCaseValues())
    return 0;
  const APInt &flag = frame.steer(choice.getFlag());
  for (auto [i, value] : llvm::enumerate(*choice.getCaseValues()))
    if (value == flag)
      return i + 1;
  return 0;
}

FailureOr<Data> Frame::evaluate(Region &region, Data args) {
  for (Block *block = &region.front();;) {
    if (failed(setAll(block->getArguments(), std::move(args))))
      return failure();
    for (Operation &op : block->without_terminator())
      if (failed(evaluate(&op)))
        return failure();
    Operation *last = &block->back();
    if (isa<ub::UnreachableOp>(last))
      return fail(last) << "was reached";
    if (last->getNumSuccessors() == 0)
      return take(last->getOpOperands());
    unsigned next = chooseSuccessor(last, *this);
    args = take(cast<BranchOpInterface>(last)
                    .getSuccessorOperands(next)
                    .getMutableForwardedOperands());
    block = last->getSuccessor(next);
  }
}
