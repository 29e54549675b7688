// The mp-delay-state-writes pass.

#include "mp/Codegen/Passes.h"

#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Support/Footprint.h"
#include "mp/Support/Walk.h"

namespace mlir::mp {
#define GEN_PASS_DEF_DELAYSTATEWRITESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static void delayWrites(Block &block) {
  SetVector<Operation *> delayed;
  Footprint ofDelayed;
  Operation *lastGuard = nullptr;
  size_t numToMove = 0;
  auto usesDelayed = [&](Operation *op) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return delayed.contains(operand.getDefiningOp());
    });
  };
  for (Operation &op : block.without_terminator()) {
    Footprint own(&op);
    if (llvm::any_of(own.written, isState) || own.disturbs(ofDelayed) ||
        ofDelayed.disturbs(own) || contains(&op, usesDelayed)) {
      delayed.insert(&op);
      ofDelayed.add(own);
    } else if (own.hasGuard) {
      lastGuard = &op;
      numToMove = delayed.size();
    }
  }
  for (Operation *op :
       llvm::reverse(delayed.getArrayRef().take_front(numToMove)))
    op->moveAfter(lastGuard);
}

namespace {
struct DelayStateWritesPass
    : mp::impl::DelayStateWritesPassBase<DelayStateWritesPass> {

  void runOnOperation() override {
    if (getOperation().isExternal() ||
        llvm::none_of(getOperation().getArgumentTypes(),
                      llvm::IsaPred<BaseMemRefType>))
      return;
    // A guard on the size of what is read from state need not wait for it.
    resolveSizes(getOperation());
    getOperation().walk([](Block *block) { delayWrites(*block); });
  }
};
} // namespace
