#include "NestSums.h"

#include "../Rows/RowOrder.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Lockstep/Body.h"
#include "mp/Support/SumTree.h"
#include "mp/Support/Walk.h"

using namespace mlir;
using namespace mlir::mp;

static Value matchTerm(const LinalgLoops &nest, OpOperand &dest) {
  Value sofar = nest.op.getMatchingBlockArgument(&dest);
  auto sum = nest.op.getMatchingYieldValue(&dest)
                 ->get()
                 .getDefiningOp<arith::AddFOp>();
  if (!sum || !sum->hasOneUse() || !sofar.hasOneUse() ||
      *sofar.user_begin() != sum || !isVectorizable(sofar.getType()) ||
      !nest.isCarried(dest))
    return nullptr;
  return sum.getLhs() == sofar ? sum.getRhs() : sum.getLhs();
}

SmallVector<Value> mp::matchSumTerms(const LinalgLoops &nest) {
  auto terms =
      llvm::map_to_vector(nest.op.getDpsInitsMutable(), [&](OpOperand &dest) {
        return matchTerm(nest, dest);
      });
  // Only guards may run in another order than the op's loops give them.
  bool writes = contains(nest.op.getBlock(), [](Operation *inner) {
    return !isa<cf::AssertOp>(inner) && hasEffect<MemoryEffects::Write>(inner);
  });
  if (llvm::is_contained(terms, Value()) || writes)
    terms.clear();
  return terms;
}

namespace {

class SumsEmitter {
public:
  SumsEmitter(const Nest &nest, const LockstepAnalysis *analysis,
              const Point &start)
      : nest(nest), e(nest.e), analysis(analysis), start(start),
        summed(nest.getGroup(nest.serial)) {
    for (Value term : nest.sumTerms) {
      factors.push_back(
          getFactors(term, nest.op.getBlock(), nest.target.hasFma()));
      combiners.emplace_back(e, arith::AtomicRMWKind::addf, term);
    }
  }

  void emitInLanes(const Lanes &lanes) {
    std::optional<int64_t> count = summed.size.getConstant();
    SmallVector<Value> totals =
        count && *count > 0 &&
                *count <= std::min(kRowChains, nest.countCopies())
            ? addUnrolled(0, *count, lanes)
            : addChains(lanes);
    for (auto [dest, combine, total] :
         llvm::zip_equal(nest.carriedDests, combiners, totals)) {
      Access sums(*dest);
      sums.store(e, combine(sums.load(e, start, lanes), total), start, lanes);
    }
  }

  void emitOfLanes() {
    bool isDirect = analysis && nest.serial.size() == 1;
    SmallVector<Value> stacks;
    for (Value term : nest.sumTerms) {
      stacks.push_back(
          allocateOnStack(e, {1, ColumnSweep::kStackSize}, term.getType()));
      if (!isDirect)
        buffers.push_back(
            allocateOnStack(e, {2, 2 * kRowChains}, term.getType()));
    }
    auto addVector = [&](Index at, std::optional<Index> count,
                         ValueRange chains) {
      Factors terms =
          isDirect ? compute(at, {analysis->getLoop(), kRowChains, count})
                   : collect({at, at + count.value_or(e.index(kRowChains))});
      return add(chains, terms,
                 count ? buildMask(e, kRowChains, *count) : nullptr);
    };
    ColumnSweep sweep = {e, combiners, kRowChains, /*splitsPairs=*/false,
                         addVector};
    SmallVector<Value> registers =
        sweep.emitRow(summed.size, stacks, e.index(0));
    SmallVector<Value> totals = nest.loadCarried(start);
    for (auto [total, combine, vector] :
         llvm::zip_equal(totals, combiners, registers))
      total = combine(total, foldLanes(e, combine, vector));
    nest.storeCarried(totals, start);
  }

private:
  /// For each sum, what `addTerm` takes.
  using Factors = SmallVector<SmallVector<Value, 2>>;

  Factors compute(Index term, const Lanes &lanes) {
    LockstepBody body(e, nest.op, *analysis, summed.place(start, term), lanes);
    body.emitTerms();
    Factors vectors = factors;
    for (auto &own : vectors)
      for (Value &factor : own)
        factor = body.getVector(factor);
    return vectors;
  }

  SmallVector<Value> add(ValueRange chains, const Factors &terms,
                         Value mask = nullptr) {
    SmallVector<Value> next;
    for (auto [combine, sofar, own] : llvm::zip_equal(combiners, chains, terms))
      next.push_back(addTerm(e, combine, sofar, own, mask));
    return next;
  }

  SmallVector<Value> getIdentities(int64_t width) {
    return llvm::map_to_vector(combiners, [&](const Combiner &combine) {
      return combine.getIdentity(width);
    });
  }

  SmallVector<Value> addSums(ValueRange left, ValueRange right) {
    SmallVector<Value> sums;
    for (auto [combine, a, b] : llvm::zip_equal(combiners, left, right))
      sums.push_back(combine(a, b));
    return sums;
  }

  /// The tree over chains of one term each.
  SmallVector<Value> addUnrolled(int64_t first, int64_t count,
                                 const Lanes &lanes) {
    if (count == 1)
      return add(getIdentities(lanes.width), compute(e.index(first), lanes));
    auto half = static_cast<int64_t>(llvm::PowerOf2Ceil(count) / 2);
    SmallVector<Value> left = addUnrolled(first, half, lanes);
    return addSums(left, addUnrolled(first + half, count - half, lanes));
  }

  SmallVector<Value> addChains(const Lanes &lanes) {
    constexpr int64_t kSlots = 64;
    auto stacks = llvm::map_to_vector(nest.sumTerms, [&](Value term) {
      return allocateOnStack(e, {kSlots, lanes.width}, term.getType());
    });
    auto load = [&](Index slot) {
      return llvm::map_to_vector(stacks, [&](Value stack) {
        return loadVector(e, stack, {slot, e.index(0)}, lanes.width);
      });
    };
    SumTree tree{summed.size / kGroupTerms * kRowChains +
                 min(summed.size % kGroupTerms, kRowChains)};
    e.loop(0, tree.leaves, 1, [&](Index chain) {
      Index group = chain / kRowChains * kGroupTerms;
      SmallVector<Value> sums =
          e.loop(group + chain % kRowChains,
                 min(group + kGroupTerms, summed.size), kRowChains,
                 getIdentities(lanes.width), [&](Index term, ValueRange sofar) {
                   return add(sofar, compute(term, lanes));
                 });
      sums = tree.merge(chain, sums, [&](Index slot, ValueRange right) {
        return addSums(load(slot), right);
      });
      for (auto [sum, stack] : llvm::zip_equal(sums, stacks))
        e.store(sum, stack, {tree.getMergedSlot(chain), e.index(0)});
    });
    return load(e.index(0));
  }

  /// Lays up to a vector of `terms` end to end in memory, and loads them.
  Factors collect(Span terms) {
    auto store = [&](const Factors &values, Index term) {
      for (auto [own, buffer] : llvm::zip_equal(values, buffers))
        for (int64_t i = 0; i < std::ssize(own); ++i)
          e.store(own[i], buffer, {e.index(i), term - terms.begin});
    };
    if (analysis) {
      // The next row overwrites the spare lanes of this one.
      Index length = summed.sizes.back();
      e.loop(terms.begin / length * length, terms.end, length, [&](Index row) {
        Index first = max(row, terms.begin);
        Index count = min(row + length, terms.end) - first;
        store(compute(first, {analysis->getLoop(), kRowChains, count}), first);
      });
    } else {
      e.loop(terms.begin, terms.end, 1, [&](Index term) {
        IRMapping copies = emitIteration(e, nest.op, summed.place(start, term));
        Factors scalars = factors;
        for (auto &own : scalars)
          for (Value &factor : own)
            factor = copies.lookupOrDefault(factor);
        store(scalars, term);
      });
    }
    Factors vectors = factors;
    for (auto [own, buffer] : llvm::zip_equal(vectors, buffers))
      for (int64_t i = 0; i < std::ssize(own); ++i)
        own[i] = loadVector(e, buffer, {e.index(i), e.index(0)}, kRowChains);
    return vectors;
  }

  const Nest &nest;
  Emitter &e;
  const LockstepAnalysis *analysis;
  const Point &start;
  LoopGroup summed;
  Factors factors;
  SmallVector<Combiner> combiners;
  /// For each sum, a row for each factor.
  SmallVector<Value> buffers;
};

} // namespace

void mp::emitSumsInLanes(const Nest &nest, const LockstepAnalysis &analysis,
                         const Point &start, const Lanes &lanes) {
  SumsEmitter(nest, &analysis, start).emitInLanes(lanes);
}

void mp::emitSumsOfLanes(const Nest &nest, const LockstepAnalysis *analysis,
                         const Point &start) {
  SumsEmitter(nest, analysis, start).emitOfLanes();
}
