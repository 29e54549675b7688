#include "HostValues.h"

#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace mlir::mp;

bool nvvm::isHostArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !isa<MemRefType>(value.getType()))
    return false;
  auto kernel = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return kernel && kernel.getArgAttr(argument.getArgNumber(), kHostAttr);
}

bool nvvm::touchesHost(Operation *op) {
  return !isMemoryEffectFree(op) &&
         llvm::any_of(op->getOperands(), isHostArgument);
}

bool nvvm::isKnownToHost(Value value) {
  SetVector<Operation *> slice;
  if (Operation *op = value.getDefiningOp())
    slice.insert(op);
  for (size_t i = 0; i < slice.size(); ++i) {
    WalkResult walk = slice[i]->walk([&](Operation *op) -> WalkResult {
      for (Value operand : op->getOperands())
        if (Operation *source = operand.getDefiningOp())
          slice.insert(source);
      return failure(!op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
                     hasEffect<MemoryEffects::Read>(op) && !touchesHost(op));
    });
    if (walk.wasInterrupted())
      return false;
  }
  return true;
}
