// Refuses what the interpreter cannot evaluate, before it begins.

#include "Coverage.h"

#include "OpTable.h"
#include "mp/Dialect/MP/IR/Limits.h"
#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static InFlightDiagnostic emitNotCovered(Operation *op) {
  return emitError(op->getLoc(), "the reference interpreter does not cover ");
}

static bool isCovered(Type type) {
  if (isa<PackedType>(type))
    return true;
  if (isa<TensorType, BaseMemRefType>(type))
    type = getElementTypeOrSelf(type);
  auto vector = dyn_cast<VectorType>(type);
  return Tensor::supports(getElementTypeOrSelf(type)) &&
         !(vector && vector.isScalable());
}

static LogicalResult verifyTypes(Operation *op, TypeRange types,
                                 function_ref<bool(Type)> isAllowed) {
  for (Type type : types)
    if (!isAllowed(type))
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

    entered.insert(function);
    int depth = 0;
    auto visit = [&](Operation *op) -> WalkResult {
      if (!OpTable::get().covers(op))
        return emitNotCovered(op) << "'" << op->getName() << "'";
      if (failed(verifyTypes(op, op->getResultTypes(), isCovered)))
        return failure();
      auto call = dyn_cast<func::CallOp>(op);
      if (!call)
        return success();
      auto callee = cast<func::FuncOp>(call.resolveCallableInTable(&symbols));
      if (entered.contains(callee) && !depths.contains(callee))
        return emitNotCovered(call) << "recursive calls";
      FailureOr<int> own = verify(callee, numCallers + 1);
      depth = std::max(depth, own.value_or(0) + 1);
      return LogicalResult(own);
    };
    if (function.getBody().walk<WalkOrder::PreOrder>(visit).wasInterrupted())
      return failure();
    return depths[function] = depth;
  }

private:
  SymbolTableCollection symbols;
  DenseSet<Operation *> entered;
  /// Of the functions whose walk has ended.
  DenseMap<Operation *, int> depths;
};
} // namespace

FailureOr<CoveredFunction> CoveredFunction::get(func::FuncOp function) {
  auto hasDescriptors = [](Type type) {
    return TensorPattern::get(type).has_value();
  };
  CoveredFunction covered;
  covered.function = function;
  if (failed(
          verifyTypes(function, function.getArgumentTypes(), hasDescriptors)) ||
      failed(
          verifyTypes(function, function.getResultTypes(), hasDescriptors)) ||
      failed(covered.expand()) || failed(Coverage().verify(covered.function)))
    return failure();
  return covered;
}
