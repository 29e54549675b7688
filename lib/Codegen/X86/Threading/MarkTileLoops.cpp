// The mp-mark-x86-tile-loops pass.

#include "mp/Codegen/X86/Passes.h"

#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"

namespace mlir::mp {
#define GEN_PASS_DEF_MARKX86TILELOOPSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

namespace {
struct MarkX86TileLoopsPass
    : mp::impl::MarkX86TileLoopsPassBase<MarkX86TileLoopsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](scf::ForallOp forall) {
      if (!forall->hasAttr(kCostAttr) || !forall->hasAttr(kInBoundsAttr) ||
          forall.getRank() != 1 || forall.getNumResults() > 0)
        return;
      DictionaryAttr hints = forall->getDiscardableAttrDictionary();
      scf::ParallelOp loop;
      if (succeeded(scf::forallToParallelLoop(rewriter, forall, &loop)))
        loop->setDiscardableAttrs(hints);
    });
  }
};
} // namespace
