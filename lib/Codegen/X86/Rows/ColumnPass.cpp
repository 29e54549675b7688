#include "ColumnPass.h"

#include "../Gemm/Microkernel/Pairs.h"
#include "RowOrder.h"
#include "mp/Analysis/Numerics/Summation.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <functional>

using namespace mlir;
using namespace mlir::mp;

namespace {

class PassEmitter : ColumnPass {
public:
  explicit PassEmitter(const ColumnPass &what) : ColumnPass(what) {}

  SmallVector<Value> emitColumns(PassEmitter *twin) {
    SmallVector<Combiner> combiners;
    SmallVector<Value> stacks;
    for (ReduceOp reduction : pass.reductions) {
      combiners.emplace_back(e, reduction);
      stacks.push_back(program.stacks.lookup(reduction));
      recordSum(reduction, Summation::inRowOrder());
    }
    if (run.takeTotals)
      for (ReduceRowsOp reduction : pass.rowReductions)
        combiners.emplace_back(e, reduction);
    auto work = std::bind_front(&PassEmitter::emitVector, this);
    auto hint = std::bind_front(&PassEmitter::prefetch, this);
    ColumnSweep sweep = {e, combiners, lanes, program.splitsPairs, work, hint};
    auto twinWork = std::bind_front(&PassEmitter::emitVector, twin);
    ColumnSweep beside = {e, combiners, lanes, program.splitsPairs, twinWork};
    sweep.twin = twin ? &beside : nullptr;
    return stacks.empty() ? sweep.emitGroup(run.columns)
                          : sweep.emitRow(run.columns.end, stacks, row.worker);
  }

private:
  /// The vector of `value` at the column `at`, or null if it is computed from
  /// other vectors.
  Value getLeaf(Value value, Index at, std::optional<Index> count) {
    if (!passes.varies(value))
      return broadcast(e, row.scalars.lookupOrDefault(value), lanes);
    if (llvm::is_contained(stored, value))
      return program.loadKept(value, row, at);
    if (auto element = dyn_cast<BlockArgument>(value)) {
      Access input = program.getAccess(element.getArgNumber());
      return program.reorder(
          input.load(e, advance(row.start, column, at), {column, lanes, count}),
          /*toLanes=*/true);
    }
    if (!value.getDefiningOp<PositionOp>())
      return nullptr;
    Value steps =
        vector::StepOp::create(e, VectorType::get(lanes, e.getIndexType()));
    return arith::AddIOp::create(e, broadcast(e, at, lanes),
                                 program.reorder(steps, /*toLanes=*/true));
  }

  /// Does the work of `pass` on one vector, and returns the new `partials`.
  SmallVector<Value> emitVector(Index at, std::optional<Index> count,
                                ValueRange partials) {
    IRMapping vectors;
    auto get = [&](Value value) {
      return vectorize(e, value, lanes, vectors,
                       [&](Value leaf) { return getLeaf(leaf, at, count); });
    };
    auto getFactors = [&](Operation *reduction) {
      return llvm::map_to_vector(program.getFactors(reduction), get);
    };
    SmallVector<Value> next;
    auto accumulate = [&](auto reduction) {
      SmallVector<Value> factors = getFactors(reduction);
      next.push_back(addTerm(e, {e, reduction}, partials[next.size()], factors,
                             count ? program.buildLaneMask(*count) : nullptr));
    };
    llvm::for_each(pass.reductions, accumulate);
    for (ReduceRowsOp reduction : pass.rowReductions) {
      if (run.takeTotals)
        accumulate(reduction);
      else
        run.take(reduction, row.number, at, getFactors(reduction));
    }
    for (Value value : keeps)
      program.storeKept(value, get(value), row, at);
    for (unsigned i : pass.dests) {
      Value wide = program.splitsPairs && !program.roundsToHalves
                       ? matchQuietRounding(program.getYielded(i))
                       : nullptr;
      Value result =
          wide && passes.varies(wide)
              ? roundPairs(e, get(wide))
              : program.reorder(get(program.getYielded(i)), /*toLanes=*/false);
      program.getDest(i).store(e, result, advance(row.start, column, at),
                               {column, lanes, count});
    }
    return next;
  }

  void prefetch(Index at, int64_t width) {
    for (unsigned i = 0; column > 0 && i < program.op.getMaps().size(); ++i) {
      Access access = program.getAccess(i);
      bool isInput = i < program.op.getInputs().size();
      if (prefetches !=
              (isInput ? Prefetches::NextInputs : Prefetches::Dests) ||
          !access.isInnermost(column) || !access.variesAlong(column - 1) ||
          !access.getElementType().isIntOrFloat())
        continue;
      Index ahead = isInput ? run.ahead.value_or(program.group) : e.index(0);
      Point start = advance(advance(row.start, column - 1, ahead), column, at);
      for (int64_t j = 0; j < width;
           j += kCacheLineBits / access.getElementBits())
        access.prefetch(e, advance(start, column, j));
    }
  }

  Emitter &e = program.e;
  const RowPasses &passes = program.passes;
  int64_t lanes = program.lanes;
  unsigned column = program.column;
};

} // namespace

SmallVector<Value> ColumnPass::emit(const Row *twin) const {
  PassEmitter beside(
      {program, run, twin ? *twin : row, pass, stored, keeps, prefetches});
  return PassEmitter(*this).emitColumns(twin ? &beside : nullptr);
}
