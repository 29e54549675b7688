// The mp-report-ranges pass.

#include "mp/Analysis/Passes.h"

#include "mp/Analysis/RangeAnalysis.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::mp {
#define GEN_PASS_DEF_REPORTRANGESPASS
#include "mp/Analysis/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Enough digits to name an i32 or an f32, and no sign for zero.
static auto spell(double end) { return llvm::format("%.10g", end + 0.0); }

namespace {
struct ReportRangesPass : mp::impl::ReportRangesPassBase<ReportRangesPass> {
  void runOnOperation() override {
    RangeAnalysis ranges(getOperation());
    getOperation()->walk([&](func::ReturnOp op) {
      if (!ranges.mayRun(op))
        return;
      func::FuncOp function = op.getParentOp();
      for (auto [i, value] : llvm::enumerate(op.getOperands())) {
        NumericRange range = ranges.lookup(value, op).read(
            function.getResultAttr(i, kUnsignedAttr) != nullptr);
        emitRemark(value.getLoc())
            << "result " << i << " of @" << function.getName() << " is in "
            << llvm::formatv("[{0}, {1}]", spell(range.lo), spell(range.hi))
                   .str()
            << (range.mayBeNaN ? " or NaN" : "");
      }
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
