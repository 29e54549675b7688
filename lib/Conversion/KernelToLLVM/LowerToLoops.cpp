// The mp-lower-to-loops pass.

#include "mp/Codegen/Passes.h"

#include "mp/Codegen/Utils/Lockstep/LinalgLoops.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERTOLOOPSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;

namespace {
struct LowerToLoopsPass : mp::impl::LowerToLoopsPassBase<LowerToLoopsPass> {
  void runOnOperation() override {
    getOperation().walk([&](linalg::LinalgOp op) {
      if (!op.hasPureBufferSemantics())
        return;
      // Loops around an empty one may be of any length.
      mp::Emitter e(op);
      Value runs = e.boolConstant(true);
      if (op.getNumLoops() > 1) {
        SmallVector<Range> ranges = op.createLoopRanges(e, e.getLoc());
        for (Range range : llvm::drop_begin(ranges))
          runs = e.both(runs, e.index(range.size) > 0);
      }
      LogicalResult lowered = success();
      e.when(runs, [&] {
        IRRewriter rewriter(e);
        lowered = linalg::linalgOpToLoops(rewriter, op);
      });
      if (failed(lowered))
        return;
      if (std::optional<StringRef> reason = mp::findDependence(op))
        mp::remarkOnPlainLoops(op, *reason);
      op.erase();
    });
  }
};
} // namespace
