// The mp-vectorize-x86-row-ops pass.

#include "mp/Codegen/X86/Passes.h"

#include "../Rows/RowOrder.h"
#include "../Target/PassTarget.h"
#include "Nest.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Lockstep/Body.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::mp {
#define GEN_PASS_DEF_VECTORIZEX86ROWOPSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The registers of the widest step. A loop in the body runs once for each
/// step, so there it pays to take all that can be spared.
constexpr int64_t kRegistersWithLoop = 8;
constexpr int64_t kRegistersWithoutLoop = 2;

/// Whether a step may start at any column, and repeat those of an earlier one.
static bool mayRepeatColumns(linalg::LinalgOp op,
                             const LockstepAnalysis &analysis) {
  return op.isAllParallelLoops() && !analysis.takesPairs() &&
         op->getNumOperands() == 1 &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) &&
         !findDependence(op);
}

namespace {

class RowVectorizer {
public:
  RowVectorizer(linalg::LinalgOp op, const LockstepAnalysis &analysis,
                const X86Target &target)
      : op(op), analysis(analysis), e(op), columns(countColumns()) {
    bool hasLoop = false, hasF64 = false;
    op.getBlock()->walk([&](Operation *inner) {
      hasLoop |= isa<scf::ForOp>(inner);
      hasF64 |= llvm::any_of(inner->getResults(), [&](Value result) {
        return result.getType().isF64() &&
               analysis.getVariation(result) != Variation::Uniform;
      });
    });
    narrowest = target.getVectorBits() / (hasF64 ? 64 : 32);
    widest = narrowest * (hasLoop ? kRegistersWithLoop : kRegistersWithoutLoop);
  }

  void emit() {
    if (mayRepeatColumns(op, analysis))
      return emitOverlapping();
    if (std::optional<Reduction> reduction = matchReduction(op))
      return emitReduction(*reduction);
    Index at = roundDown(columns, widest);
    e.loop(0, at, widest, [&](Index first) { emitStep(first, {0, widest}); });
    for (int64_t width = widest / 2; width >= narrowest; width /= 2) {
      emitStepIf(columns - at >= width, at, {0, width});
      at = roundDown(columns, width);
    }
    emitStepIf(at < columns, at, {0, narrowest, columns - at});
  }

private:
  void emitReduction(const Reduction &reduction) {
    Value total = op.getDpsInits().front();
    Value init = e.load(total, {});
    Combiner combine(e, reduction.kind, init);
    if (reduction.kind == arith::AtomicRMWKind::addf)
      recordSum(op, Summation::inRowOrder());
    int64_t lanes = std::min(widest, kRowChains);
    auto addTerms = [&](Index at, std::optional<Index> count,
                        ValueRange chains) -> SmallVector<Value> {
      LockstepBody body(e, op, analysis, {at}, {0, lanes, count});
      body.emitTerms();
      return {addTerm(e, combine, chains.front(),
                      body.getVector(reduction.value),
                      count ? buildMask(e, lanes, *count) : nullptr)};
    };
    Value stack =
        allocateOnStack(e, {1, ColumnSweep::kStackSize}, init.getType());
    SmallVector<Value> registers =
        ColumnSweep{e, combine, lanes, /*splitsPairs=*/false, addTerms}.emitRow(
            columns, stack, e.index(0));
    e.store(combine(init, foldLanes(e, combine, registers.front())), total, {});
  }

  /// Covers the rest of the row with one step that ends at its last column. A
  /// loop in the body then runs once for it, and not once for each power of
  /// two.
  void emitOverlapping() {
    auto isWorth = [&](Index rest, int64_t width) {
      Value fits = columns >= width;
      return e.both(fits, rest > (width == narrowest ? 0 : width / 2));
    };
    Index whole = roundDown(columns, widest);
    Index at = e.select(isWorth(columns - whole, widest), columns, whole);
    e.loop(0, at, widest, [&](Index first) {
      emitStep(min(first, columns - widest), {0, widest});
    });
    for (int64_t width = widest / 2; width >= narrowest; width /= 2) {
      Value takes = isWorth(columns - at, width);
      emitStepIf(takes, min(at, columns - width), {0, width});
      at = e.select(takes, min(at + width, columns), at);
    }
    emitStepIf(at < columns, at, {0, narrowest, columns - at});
  }

  Index countColumns() {
    Value operand;
    unsigned dim = 0;
    (void)op.mapIterationSpaceDimToOperandDim(0, operand, dim);
    return e.dim(operand, dim);
  }

  void emitStep(Index at, const Lanes &lanes) {
    LockstepBody(e, op, analysis, {at}, lanes).emitAndStore();
  }

  void emitStepIf(Value condition, Index at, const Lanes &lanes) {
    e.when(condition, [&] { emitStep(at, lanes); });
  }

  linalg::LinalgOp op;
  const LockstepAnalysis &analysis;
  Emitter e;
  Index columns;
  int64_t narrowest, widest;
};

struct VectorizeX86RowOpsPass
    : WithX86Target<
          mp::impl::VectorizeX86RowOpsPassBase<VectorizeX86RowOpsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    getOperation().walk([&](linalg::LinalgOp op) {
      if (std::optional<LockstepAnalysis> analysis =
              LockstepAnalysis::getRowOp(op)) {
        RowVectorizer(op, *analysis, target).emit();
        op.erase();
      }
    });
  }
};

} // namespace
