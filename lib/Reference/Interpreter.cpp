// Walks functions, and hands each op to the file of its family.

#include "mp/Reference/Interpreter.h"

#include "Frame.h"
#include "mp/Dialect/Limits.h"
#include "mp/Dialect/MP.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static const OpTable &getOpTable() {
  static const OpTable table = [] {
    OpTable table;
    addAttentionOps(table);
    addCastOps(table);
    addContractionOps(table);
    addEmbeddingOps(table);
    addEmbeddingUpdateOp(table);
    addNormOps(table);
    addPackingOps(table);
    addQuantizedMatmulOp(table);
    addQuantizeOps(table);
    addStateOps(table);
    addUpstreamOps(table);
    return table;
  }();
  return table;
}

LogicalResult Frame::set(Value result, SharedTensor tensor) {
  std::optional<TensorPattern> pattern = TensorPattern::get(result.getType());
  assert(pattern && pattern->elementType == tensor->getElementType());
  if (!pattern->admits(tensor->getShape()))
    return fail(result.getDefiningOp())
           << "result has shape " << formatShape(tensor->getShape())
           << ", but its type says " << formatShape(pattern->shape);
  values[result] = std::move(tensor);
  return success();
}

LogicalResult Frame::setResults(Operation *op,
                                MutableArrayRef<FailureOr<Tensor>> tensors) {
  for (auto [result, tensor] : llvm::zip(op->getResults(), tensors))
    if (failed(set(result, std::move(*tensor))))
      return failure();
  return success();
}

LogicalResult Frame::checkShape(Operation *op, StringRef name,
                                const Tensor &tensor, ArrayRef<int64_t> shape) {
  if (tensor.getShape() == shape)
    return success();
  return fail(op) << name << " must have shape " << formatShape(shape)
                  << ", but has shape " << formatShape(tensor.getShape());
}

FailureOr<Tensor> Frame::allocate(Operation *op, Type elementType,
                                  ArrayRef<int64_t> shape) {
  llvm::Expected<Tensor> tensor = Tensor::create(elementType, shape);
  if (!tensor)
    return fail(op, MP_ERROR_MEMORY) << toString(tensor.takeError());
  return std::move(*tensor);
}

InFlightDiagnostic Frame::fail(Operation *op, MpStatus status) {
  outcome.status = status;
  // Not `emitOpError`, whose note prints the op with all of its constants.
  return emitError(op->getLoc()) << "'" << op->getName() << "' op ";
}

FailureOr<SmallVector<SharedTensor>> Frame::call(func::FuncOp function,
                                                 ArrayRef<SharedTensor> args) {
  Frame frame(target, outcome);
  Block &body = function.front();
  for (auto [argument, tensor] : llvm::zip_equal(body.getArguments(), args))
    frame.values[argument] = tensor;
  for (Operation &op : body.without_terminator())
    if (failed((*getOpTable().lookup(&op))(&op, frame)))
      return failure();
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return frame.get(value); });
}

static InFlightDiagnostic emitNotCovered(Operation *op) {
  return emitError(op->getLoc(), "the reference interpreter does not cover ");
}

static LogicalResult verifyTypesCovered(Operation *op, TypeRange types) {
  for (Type type : types)
    if (!TensorPattern::get(type))
      return emitNotCovered(op) << "values of type " << type;
  return success();
}

namespace {
class Coverage {
public:
  /// Returns how deep the calls of `function` nest.
  FailureOr<int> verify(func::FuncOp function, int numCallers = 0) {
    auto seen = depths.find(function);
    int known = seen == depths.end() ? 0 : seen->second;
    if (numCallers + known > kMaxCallDepth)
      return emitNotCovered(function)
             << "calls that nest deeper than the limit of " << kMaxCallDepth;
    if (seen != depths.end())
      return known;
    if (function.isExternal())
      return emitNotCovered(function)
             << "@" << function.getName() << ", which has no body";
    if (failed(verifyTypesCovered(function, function.getArgumentTypes())))
      return failure();

    entered.insert(function);
    int depth = 0;
    for (Operation &op : function.front()) {
      if (!isa<func::ReturnOp>(op) && !getOpTable().lookup(&op))
        return emitNotCovered(&op) << "'" << op.getName() << "'";
      if (failed(verifyTypesCovered(&op, op.getResultTypes())))
        return failure();
      auto call = dyn_cast<func::CallOp>(op);
      if (!call)
        continue;
      auto callee = cast<func::FuncOp>(call.resolveCallableInTable(&symbols));
      if (entered.contains(callee) && !depths.contains(callee))
        return emitNotCovered(call) << "recursive calls";
      FailureOr<int> own = verify(callee, numCallers + 1);
      if (failed(own))
        return failure();
      depth = std::max(depth, *own + 1);
    }
    return depths[function] = depth;
  }

private:
  SymbolTableCollection symbols;
  DenseSet<Operation *> entered;
  /// Of the functions whose walk has ended.
  DenseMap<Operation *, int> depths;
};
} // namespace

LogicalResult reference::verifyCovered(func::FuncOp function) {
  return Coverage().verify(function);
}

Outcome reference::interpret(func::FuncOp function, ArrayRef<SharedTensor> args,
                             const TargetModel &target) {
  Outcome outcome;
  if (failed(verifyCovered(function))) {
    outcome.status = MP_ERROR_UNSUPPORTED;
    return outcome;
  }
  auto results = Frame(target, outcome).call(function, args);
  if (failed(results))
    return outcome;
  outcome.results = std::move(*results);
  for (auto [type, tensor] : llvm::zip_equal(function.getArgumentTypes(), args))
    if (isa<MemRefType>(type))
      outcome.results.push_back(tensor);
  return outcome;
}
