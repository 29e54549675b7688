#include "ColumnPass.h"

#include "Pairs.h"
#include "mp/Codegen/Common/Combiner.h"
#include "mp/Numerics/Summation.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

/// Vectors in one step of a pass that reduces, each with sums of its own.
constexpr int64_t kChains = 2;
/// Sums start afresh after this many columns, which keeps long rows accurate.
constexpr int64_t kBlockColumns = 2048;

namespace {

class PassEmitter : ColumnPass {
public:
  explicit PassEmitter(const ColumnPass &what) : ColumnPass(what) {}

  SmallVector<Value> emitSpan(Span span) {
    size_t numReductions = pass.reductions.size();
    auto combineAt = [&](size_t i, Value sofar, Value next) {
      return Combiner{e, pass.reductions[i % numReductions]}(sofar, next);
    };
    SmallVector<Value> identities;
    for (int64_t chain = 0; chain < kChains; ++chain)
      for (ReduceOp reduction : pass.reductions)
        identities.push_back(Combiner{e, reduction}.getIdentity(lanes));

    int64_t step = kChains * lanes;
    Index wholeEnd = span.begin + roundDown(span.size(), step);
    auto emitSteps = [&](Index begin, Index end) {
      return e.loop(
          begin, end, step, identities, [&](Index at, ValueRange before) {
            prefetch(at, step);
            SmallVector<Value> after;
            for (int64_t chain = 0; chain < kChains; ++chain)
              after.append(emitVector(
                  at + chain * lanes, std::nullopt,
                  before.slice(chain * numReductions, numReductions)));
            return after;
          });
    };
    auto emitBlock = [&](Index at, ValueRange before) {
      SmallVector<Value> block =
          emitSteps(at, min(at + kBlockColumns, wholeEnd));
      for (auto [i, partial] : llvm::enumerate(block))
        partial = combineAt(i, before[i], partial);
      return block;
    };
    SmallVector<Value> partials =
        numReductions == 0 ? emitSteps(span.begin, wholeEnd)
                           : e.loop(span.begin, wholeEnd, kBlockColumns,
                                    identities, emitBlock);
    // The chains take turns at the rest too, so zeros at the end of a row
    // change no sum. As there are two, it does not matter which one ends up
    // first.
    static_assert(kChains == 2);
    partials = e.loop(
        wholeEnd, span.end, lanes, partials, [&](Index at, ValueRange before) {
          SmallVector<Value> after = before.drop_front(numReductions);
          after.append(emitVector(at, min(span.end - at, lanes),
                                  before.take_front(numReductions)));
          return after;
        });
    for (size_t i = 0; i < numReductions; ++i)
      partials[i] = combineAt(i, partials[i], partials[numReductions + i]);
    partials.truncate(numReductions);

    for (auto [i, vector] : llvm::enumerate(partials)) {
      ReduceOp reduction = pass.reductions[i];
      Combiner combine{e, reduction};
      recordSum(
          reduction.getLoc(),
          Summation()
              .addChain(ceilDiv(min(Formula::length(), kBlockColumns), step),
                        "terms in each lane")
              .addChain(ceilDiv(Formula::length(), kBlockColumns), "blocks")
              .addChain(2, "parts, of which the second is the row's rest")
              .addTree(step, "lanes"));
      // The order of the sum must not depend on the types in memory.
      vector = program.reorder(vector, /*toLanes=*/false);
      int64_t half = lanes / 2;
      vector = combine(slice(e, vector, 0, half), slice(e, vector, half, half));
    }
    return partials;
  }

private:
  /// Where in its scratch the row has a kept value.
  RowProgram::Slot locateKept(Value value) {
    bool isShared = llvm::is_contained(passes.getPrologue().kept, value);
    return {row.worker, isShared ? e.index(0) : row.member};
  }

  /// The vector of `value` at the column `at`.
  Value getVector(Value value, Index at, std::optional<Index> count,
                  IRMapping &vectors) {
    if (Value known = vectors.lookupOrNull(value))
      return known;
    Operation *producer = value.getDefiningOp();
    if (!passes.varies(value)) {
      vectors.map(value,
                  broadcast(e, row.scalars.lookupOrDefault(value), lanes));
    } else if (llvm::is_contained(stored, value)) {
      vectors.map(value, program.loadScratch(value, locateKept(value), at));
    } else if (!producer) {
      Access input =
          program.getAccess(cast<BlockArgument>(value).getArgNumber());
      vectors.map(value,
                  program.reorder(input.load(e, advance(row.start, column, at),
                                             {column, lanes, count}),
                                  /*toLanes=*/true));
    } else if (isa<PositionOp>(producer)) {
      Value steps =
          vector::StepOp::create(e, VectorType::get(lanes, e.getIndexType()));
      vectors.map(value, arith::AddIOp::create(
                             e, broadcast(e, at, lanes),
                             program.reorder(steps, /*toLanes=*/true)));
    } else {
      auto operands =
          llvm::map_to_vector(producer->getOperands(), [&](Value operand) {
            return getVector(operand, at, count, vectors);
          });
      vectors.map(producer->getResults(),
                  cloneOnVectors(e, *producer, operands, lanes));
    }
    return vectors.lookup(value);
  }

  /// Does the work of `pass` on one vector, and returns the new `partials`.
  SmallVector<Value> emitVector(Index at, std::optional<Index> count,
                                ValueRange partials) {
    IRMapping vectors;
    auto get = [&](Value value) {
      return getVector(value, at, count, vectors);
    };
    SmallVector<Value> next;
    for (auto [reduction, sofar] : llvm::zip_equal(pass.reductions, partials)) {
      ReduceOp reduce = reduction;
      next.push_back(Combiner{e, reduce}(sofar, get(reduce.getValue())));
      if (count)
        next.back() = arith::SelectOp::create(e, program.buildLaneMask(*count),
                                              next.back(), sofar);
    }
    for (ReduceRowsOp reduction : pass.rowReductions) {
      Value value = get(reduction.getValue());
      program.storeScratch(
          reduction,
          Combiner{e, reduction}(
              program.loadScratch(reduction, {row.chunk, e.index(0)}, at),
              value),
          {row.chunk, e.index(0)}, at);
    }
    for (Value value : keeps)
      program.storeScratch(value, get(value), locateKept(value), at);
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
          !access.isContiguousAlong(column) ||
          !access.variesAlong(column - 1) ||
          !access.getElementType().isIntOrFloat())
        continue;
      Point start = advance(
          advance(row.start, column - 1, program.group * isInput), column, at);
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

SmallVector<Value> ColumnPass::emit(Span span) const {
  return PassEmitter(*this).emitSpan(span);
}
