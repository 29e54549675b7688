#include "LateGuards.h"

#include "mp/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/ShapedOpInterfaces.h"

using namespace mlir;
using namespace mlir::mp;

/// Whether `condition` may need more than the sizes and scalars that a call
/// checks before it starts.
static bool dependsOnData(Value condition) {
  SetVector<Operation *> slice;
  slice.insert(condition.getDefiningOp());
  for (size_t i = 0; i < slice.size(); ++i) {
    Operation *op = slice[i];
    if (!op || isa<ShapedDimOpInterface>(op))
      continue;
    if (op->getNumRegions() > 0 || !isMemoryEffectFree(op) ||
        isa<tensor::ExtractOp>(op))
      return true;
    for (Value operand : op->getOperands())
      slice.insert(operand.getDefiningOp());
  }
  return false;
}

Operation *mp::findLastLateGuard(Block &body) {
  for (Operation &op : llvm::reverse(body)) {
    auto guard = dyn_cast<cf::AssertOp>(op);
    if (guard ? dependsOnData(guard.getArg())
              : contains(&op, llvm::IsaPred<cf::AssertOp>))
      return &op;
  }
  return nullptr;
}
