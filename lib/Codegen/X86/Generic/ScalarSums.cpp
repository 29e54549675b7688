#include "ScalarSums.h"

#include "../Rows/RowOrder.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

Value mp::allocateOnStack(Operation *op, ArrayRef<int64_t> shape,
                          Type element) {
  Operation *task = op->getParentOfType<scf::ForallOp>();
  if (!task)
    task = op->getParentOfType<func::FuncOp>();
  auto start = OpBuilder::atBlockBegin(&task->getRegion(0).front());
  return memref::AllocaOp::create(start, op->getLoc(),
                                  MemRefType::get(shape, element));
}

/// What each iteration adds to `output`, or null if that is no sum with an
/// element for each iteration of the parallel loops.
static Value matchTerm(LinalgOp op, OpOperand &output) {
  Value sofar = op.getMatchingBlockArgument(&output);
  auto sum =
      op.getMatchingYieldValue(&output)->get().getDefiningOp<arith::AddFOp>();
  AffineMap map = op.getMatchingIndexingMap(&output);
  if (!sum || !sum->hasOneUse() || !sofar.hasOneUse() ||
      *sofar.user_begin() != sum ||
      !isa<Float32Type, Float64Type>(sofar.getType()) ||
      !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return nullptr;
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (map.isFunctionOfDim(loop) != (kind == utils::IteratorType::parallel) &&
        op.getStaticLoopRanges()[loop] != 1)
      return nullptr;
  return sum.getLhs() == sofar ? sum.getRhs() : sum.getLhs();
}

namespace {

class SumsEmitter {
public:
  SumsEmitter(LinalgOp op, ValueRange terms, const X86Target &target)
      : op(op), e(op), ranges(op.createLoopRanges(e, e.getLoc())) {
    for (Value term : terms) {
      Type type = term.getType();
      factors.push_back(getFactors(term, op.getBlock(), target.hasFma()));
      buffers.push_back(allocateOnStack(op, {2, kRowChains}, type));
      stacks.push_back(allocateOnStack(op, {1, ColumnSweep::kStackSize}, type));
      combiners.emplace_back(e, arith::AtomicRMWKind::addf, term);
    }
  }

  void emit() {
    SmallVector<unsigned> parallel, reduced;
    op.getParallelDims(parallel);
    op.getReductionDims(reduced);
    auto getSize = [&](unsigned loop) { return e.index(ranges[loop].size); };
    LoopGroup kept(e, parallel, getSize), summed(e, reduced, getSize);
    e.loop(0, e.select(summed.size > 0, kept.size, 0), 1, [&](Index result) {
      Point start = kept.place(Point(ranges.size(), e.index(0)), result);
      auto addVector = [&](Index at, std::optional<Index> count,
                           ValueRange chains) {
        e.loop(0, count.value_or(e.index(kRowChains)), 1, [&](Index lane) {
          computeTerms(summed.place(start, at + lane), lane);
        });
        return addTerms(chains, count);
      };
      ColumnSweep sweep = {e, combiners, kRowChains, /*splitsPairs=*/false,
                           addVector};
      storeSums(start, sweep.emitRow(summed.size, stacks, e.index(0)));
    });
  }

private:
  void computeTerms(const Point &point, Index lane) {
    IRMapping copies = emitIteration(e, op, point);
    for (auto [own, buffer] : llvm::zip_equal(factors, buffers))
      for (int64_t i = 0; i < std::ssize(own); ++i)
        e.store(copies.lookupOrDefault(own[i]), buffer, {e.index(i), lane});
  }

  SmallVector<Value> addTerms(ValueRange chains, std::optional<Index> count) {
    Value mask = count ? buildMask(e, kRowChains, *count) : nullptr;
    SmallVector<Value> next;
    for (auto [own, buffer, combine, sofar] :
         llvm::zip_equal(factors, buffers, combiners, chains)) {
      SmallVector<Value> vectors;
      for (int64_t i = 0; i < std::ssize(own); ++i)
        vectors.push_back(
            loadVector(e, buffer, {e.index(i), e.index(0)}, kRowChains));
      next.push_back(addTerm(e, combine, sofar, vectors, mask));
    }
    return next;
  }

  void storeSums(const Point &start, ValueRange registers) {
    for (auto [output, combine, vector] :
         llvm::zip_equal(op.getDpsInitsMutable(), combiners, registers)) {
      Access sums(output);
      Value init = sums.loadScalar(e, start);
      sums.storeScalar(e, combine(init, foldLanes(e, combine, vector)), start);
    }
  }

  LinalgOp op;
  Emitter e;
  SmallVector<Range> ranges;
  /// For each output. A buffer has a vector of each factor.
  SmallVector<SmallVector<Value, 2>> factors;
  SmallVector<Value> buffers, stacks;
  SmallVector<Combiner> combiners;
};

} // namespace

void mp::lowerScalarSums(LinalgOp op, const X86Target &target) {
  if (!op.hasPureBufferSemantics() || op.getNumReductionLoops() == 0)
    return;
  auto terms =
      llvm::map_to_vector(op.getDpsInitsMutable(), [&](OpOperand &output) {
        return matchTerm(op, output);
      });
  // Only guards may run in another order than the op's loops give them.
  bool writes = contains(op.getBlock(), [](Operation *inner) {
    return !isa<cf::AssertOp>(inner) && hasEffect<MemoryEffects::Write>(inner);
  });
  if (terms.empty() || llvm::is_contained(terms, Value()) || writes)
    return;
  SumsEmitter(op, terms, target).emit();
  recordSum(op, Summation::inRowOrder());
  remarkOnPlainLoops(op);
  op.erase();
}
