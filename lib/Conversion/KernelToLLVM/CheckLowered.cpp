// The mp-check-lowered pass.

#include "mp/Codegen/Passes.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::mp {
#define GEN_PASS_DEF_CHECKLOWEREDPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;

namespace {
struct CheckLoweredPass : mp::impl::CheckLoweredPassBase<CheckLoweredPass> {
  void runOnOperation() override {
    // Casts are left over around the op that is the cause, so name that first.
    Operation *leftover = nullptr;
    bool isDevice = !isa<ModuleOp>(getOperation());
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      StringRef dialect = op->getName().getDialectNamespace();
      if (op != getOperation() && dialect != "llvm" &&
          !(isDevice && dialect == "nvvm") &&
          (!leftover || isa<UnrealizedConversionCastOp>(leftover)))
        leftover = op;
    });
    if (!leftover)
      return;
    emitError(leftover->getLoc())
        << "cannot compile '" << leftover->getName() << "' for this target";
    signalPassFailure();
  }
};
} // namespace
