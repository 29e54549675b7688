// The mp-expand-aggregates pass.

#include "mp/Codegen/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EXPANDAGGREGATESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;

namespace {
struct ExpandAggregatesPass
    : mp::impl::ExpandAggregatesPassBase<ExpandAggregatesPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](linalg::AggregatedOpInterface op) {
      rewriter.setInsertionPoint(op);
      if (auto results = op.decomposeOperation(rewriter); succeeded(results))
        rewriter.replaceOp(op, *results);
    });
  }
};
} // namespace
