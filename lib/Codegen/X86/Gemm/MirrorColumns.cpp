// The mp-mirror-x86-columns pass.

#include "mp/Codegen/X86/Passes.h"

#include "../Target/PassTarget.h"
#include "Schedule.h"
#include "mp/Codegen/Utils/Contraction/GemmDims.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::mp {
#define GEN_PASS_DEF_MIRRORX86COLUMNSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// With fewer rows, the mirror would fill no vector either.
constexpr int64_t kFewestRows = 8;

static bool canMirror(ContractOp op, const X86Target &target) {
  // AMX's order is meant for the op as it is.
  if (op.getRank() < 2 || !hasColumns(op) || op.isInteger() || fitsAmx(op) ||
      !maySpecialize(op, target.getCpu()))
    return false;
  unsigned m = op.getRank() - 2, n = m + 1;
  AffineMap rhs = op.getMap(ContractOp::kRhs);
  return op.getMap(ContractOp::kLhs).isFunctionOfDim(m) &&
         !rhs.isFunctionOfDim(m) &&
         llvm::is_contained(rhs.getResults(),
                            getAffineDimExpr(n, op.getContext()));
}

/// Emits the first column of `op` as a row, with the operands exchanged.
static void emitMirror(Emitter &e, ContractOp op) {
  unsigned n = op.getRank() - 1;
  SmallVector<AffineExpr> loops;
  SmallVector<OpFoldResult> zeros(n + 1, e.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(n + 1, e.getIndexAttr(1));
  for (unsigned loop = 0; loop < n; ++loop)
    loops.push_back(e.getAffineDimExpr(loop));
  loops.append({e.getAffineConstantExpr(0), e.getAffineDimExpr(n)});

  auto type = cast<MemRefType>(op.getDest().getType());
  SmallVector<OpFoldResult> sizes =
      memref::getMixedSizes(e, e.getLoc(), op.getDest());
  sizes.back() = ones.back();
  Value dest = memref::SubViewOp::create(
      e,
      memref::SubViewOp::inferRankReducedResultType(type.getShape().drop_back(),
                                                    type, zeros, sizes, ones),
      op.getDest(), zeros, sizes, ones);

  SmallVector<Value> inputs(op.getInputs());
  SmallVector<AffineMap> maps;
  for (AffineMap map : op.getMaps().getAsValueRange<AffineMapAttr>())
    maps.push_back(
        map.replaceDimsAndSymbols(loops, {}, n + 1, map.getNumSymbols()));
  std::swap(inputs[ContractOp::kLhs], inputs[ContractOp::kRhs]);
  std::swap(maps[ContractOp::kLhs], maps[ContractOp::kRhs]);
  auto swapSideInputs = [&](auto &all) {
    std::rotate(all.begin() + op.getFirstSideInput(ContractOp::kLhs),
                all.begin() + op.getFirstSideInput(ContractOp::kRhs),
                all.begin() + op.getFirstExtra());
  };
  swapSideInputs(inputs);
  swapSideInputs(maps);

  auto mirror = cast<ContractOp>(e.clone(*op));
  mirror.getInputsMutable().assign(inputs);
  mirror.getDestMutable().assign(dest);
  mirror.setMapsAttr(e.getAffineMapArrayAttr(maps));
  mirror.getLhsPrologue().getBlocks().clear();
  mirror.getRhsPrologue().getBlocks().clear();
  IRMapping copies;
  op.getLhsPrologue().cloneInto(&mirror.getRhsPrologue(), copies);
  op.getRhsPrologue().cloneInto(&mirror.getLhsPrologue(), copies);
  mirror.setMirroredFrom(kFewestRows);
}

namespace {
struct MirrorX86ColumnsPass
    : WithX86Target<mp::impl::MirrorX86ColumnsPassBase<MirrorX86ColumnsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    getOperation().walk([&](ContractOp op) {
      if (!canMirror(op, target))
        return;
      Emitter e(op);
      Index rows = e.dim(op.getDest(), op.getRank() - 2);
      Index columns = e.dim(op.getDest(), op.getRank() - 1);
      e.when(
          e.both(equal(columns, 1), rows >= kFewestRows),
          [&] { emitMirror(e, op); }, [&] { e.clone(*op); });
      op.erase();
    });
    // A branch that static sizes decide leaves its condition behind.
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace
