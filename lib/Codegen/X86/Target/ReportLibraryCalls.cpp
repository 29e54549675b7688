// The mp-report-x86-library-calls pass.

#include "mp/Codegen/X86/Passes.h"

#include "PassTarget.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::mp {
#define GEN_PASS_DEF_REPORTX86LIBRARYCALLSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static bool callsLibrary(Operation *op, const X86Target &target) {
  if (isa<math::FmaOp>(op))
    return !target.hasFma() && !target.has("fma4");
  if (isa<math::CeilOp, math::FloorOp, math::RoundEvenOp, math::RoundOp,
          math::TruncOp>(op))
    return !target.has("sse4.1");
  return isa<arith::RemFOp>(op);
}

namespace {
struct ReportX86LibraryCallsPass
    : WithX86Target<
          mp::impl::ReportX86LibraryCallsPassBase<ReportX86LibraryCallsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    // One op of the source has a copy in each loop and edge made from it.
    DenseSet<std::pair<Location, OperationName>> reported;
    getOperation().walk([&](Operation *op) {
      if (callsLibrary(op, target) &&
          reported.insert({op->getLoc(), op->getName()}).second)
        emitRemark(op->getLoc())
            << "'" << op->getName() << "' calls libm for each element on "
            << target.getCpu();
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
