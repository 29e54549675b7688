// The mp-decompose pass.

#include "mp/Conversion/Passes.h"

#include "Lowering.h"

namespace mlir::mp {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "mp/Conversion/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

namespace {
struct DecomposePass : mp::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    lowerAttentionOps(getOperation(), /*tiled=*/false);
    lowerRowOps(getOperation(), RowForm::Decomposed);
  }
};
} // namespace
