// The mp-drop-guards pass.

#include "mp/Transforms/Passes.h"

#include "mp/Analysis/RangeAnalysis.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/DeclaredRange.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::mp {
#define GEN_PASS_DEF_DROPGUARDSPASS
#include "mp/Transforms/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Whether `op` only brings the numbers of a message to a guard.
static bool isDetailCall(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  Operation *callee =
      call ? SymbolTable::lookupNearestSymbolFrom(op, call.getCalleeAttr())
           : nullptr;
  return callee && callee->getDiscardableAttr(kRuntimeAttr) ==
                       StringAttr::get(op->getContext(), kDetailService);
}

/// Erases `guard`, and the ops that only computed its condition.
static void erase(cf::AssertOp guard) {
  SetVector<Operation *> unused;
  unused.insert(guard);
  while (!unused.empty()) {
    Operation *op = unused.pop_back_val();
    if (op != guard && !isOpTriviallyDead(op) &&
        !(op->use_empty() && isDetailCall(op)))
      continue;
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        unused.insert(producer);
    op->erase();
  }
}

namespace {
struct DropGuardsPass : mp::impl::DropGuardsPassBase<DropGuardsPass> {
  void runOnOperation() override {
    RangeAnalysis ranges(getOperation());
    auto isProved = [&](cf::AssertOp guard) {
      return !guard->hasAttr(kRangeCheckAttr) &&
             !ranges.lookup(guard.getArg(), guard).contains(0);
    };
    llvm::for_each(collect<cf::AssertOp>(getOperation(), isProved), erase);
  }
};
} // namespace
