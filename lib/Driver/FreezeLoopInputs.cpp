#include "FreezeLoopInputs.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

/// Whether `value` is an address or an index that has several variable terms.
static bool isCompound(const Instruction &value) {
  if (const auto *address = dyn_cast<GetElementPtrInst>(&value))
    return !address->hasAllConstantIndices();
  return value.getType()->isIntegerTy(64) &&
         (isa<PHINode>(value) ||
          (isa<BinaryOperator>(value) && !isa<Constant>(value.getOperand(1))));
}

// A `freeze` is opaque to scalar evolution, and emits no instruction.
void mlir::mp::freezeLoopInputs(Function &function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  if (loops.empty())
    return;
  for (BasicBlock &block : function) {
    if (Loop *loop = loops.getLoopFor(&block); loop && loop->isInnermost())
      continue;
    for (Instruction &value : make_early_inc_range(block)) {
      if (!isCompound(value))
        continue;
      auto *frozen =
          new FreezeInst(&value, "",
                         isa<PHINode>(value) ? block.getFirstInsertionPt()
                                             : std::next(value.getIterator()));
      value.replaceUsesWithIf(
          frozen, [&](Use &use) { return use.getUser() != frozen; });
    }
  }
}
