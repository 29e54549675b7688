// Sorting makes each row's update independent of the others, and fixes the
// order of its sum. A long run is cut into blocks, which are summed in a
// parallel loop of their own, so that one popular row cannot hold up a thread.

#include "Runs.h"

#include "BlockedSums.h"
#include "Sort.h"
#include "mp/Analysis/Numerics/Summation.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::mp;

/// A chunk of places is as long as a block of a sum, so at most one whole block
/// begins in each.
constexpr int64_t kChunk = kBlockTerms;
/// Prefetch distances: in places for the gradient, and in runs for a table's
/// row.
constexpr int64_t kGradientLookahead = 8;
constexpr int64_t kRowLookahead = 12;

static Index getBitWidth(Index number) {
  Emitter &e = number.getEmitter();
  Value zeros = math::CountLeadingZerosOp::create(
      e, e.convertInteger(number, e.getI64Type()));
  return e.index(64) - e.toIndex(zeros);
}

Runs::Runs(const Bags &bags, Index maxWidth)
    : bags(bags), e(bags.e), positionBits(getBitWidth(bags.numIndices)),
      featureBits(getBitWidth(bags.numFeatures)), count(e.index(0)) {
  // (C11), (C12)
  bags.require(maxWidth >= 0, {"max_width must not be negative"});
  bags.require(
      bags.maxWidth <= maxWidth,
      {"max_width is ", maxWidth, ", but a feature has width ", bags.maxWidth});
  Index keyBits = getBitWidth(bags.numTableRows);
  bags.require(positionBits + max(keyBits, featureBits) <= 63,
               {"cannot sort ", bags.numIndices, " indices into ",
                bags.numTableRows, " rows with 63 bits: split the batch"},
               MP_ERROR_OVERFLOW);
  writeEntries();
  emitSort(e, entries, positionBits, positionBits + keyBits);
  findRuns();
  sumEarlyBlocks(maxWidth);
}

void Runs::writeEntries() {
  Index size = bags.numIndices;
  entries = e.allocate(e.getI64Type(), size);
  sources = e.allocate(e.getIndexType(), size);
  if (bags.weights || bags.pooling == Pooling::Mean)
    factors = bags.weights ? bags.weights : e.allocate(bags.acc, size);
  auto write = [&](Index p, Index key, Index source) {
    storeElement(e, (key << positionBits) + p, entries, p);
    storeElement(e, source, sources, p);
  };
  e.loop(0, bags.getFirstPosition(), 1,
         [&](Index p) { write(p, bags.numTableRows, e.index(0)); });
  bags.forEachBag(/*cost=*/512, [&](const Bag &bag) {
    Value share;
    if (bags.pooling == Pooling::Mean) {
      Float length = Float::fromIndex(bags.getWideType(), bag.end - bag.begin);
      share = (length.constant(1) / length).to(bags.acc);
    }
    e.loop(bag.begin, bag.end, 1, [&](Index p) {
      Index key = bag.feature.firstRow + bags.getRow(bag.feature, p);
      Index gradientRow = bags.pooling == Pooling::None ? p : bag.sample;
      write(p, e.select(bags.isPruned(p), bags.numTableRows, key),
            (gradientRow << featureBits) + bag.feature.number);
      if (share)
        storeElement(e, share, factors, p);
    });
  });
}

Index Runs::getKey(Index place) const {
  return loadIndex(e, entries, place) >> positionBits;
}

Index Runs::getPosition(Index place) const {
  return getLowBits(loadIndex(e, entries, place), positionBits);
}

Feature Runs::getFeature(Index place) const {
  return bags.getFeature(
      getLowBits(loadIndex(e, sources, getPosition(place)), featureBits));
}

void Runs::findRuns() {
  Index size = bags.numIndices, chunks = ceilDiv(size, kChunk);
  auto forEachChunk = [&](function_ref<void(Index, Index, Index)> body) {
    parallelLoop(e, chunks, 8 * kChunk, [&](Index chunk) {
      // The first place begins a run, and is left out.
      body(chunk, max(chunk * kChunk, 1), min((chunk + 1) * kChunk, size));
    });
  };
  runsBefore = e.allocate(e.getIndexType(), chunks + 1);
  forEachChunk([&](Index chunk, Index begin, Index end) {
    auto key = [&](Value entry) { return e.toIndex(entry) >> positionBits; };
    Value previous = buildRow(e, entries, begin - 1, end - begin);
    Index changes =
        countRow(e, {previous, buildRow(e, entries, begin, end - begin)},
                 [&](ValueRange x) { return key(x[0]) < key(x[1]); });
    storeElement(e, changes, runsBefore, chunk + 1);
  });
  Index first = min(size, 1);
  storeElement(e, first, runsBefore, e.index(0));
  Index total = e.carry(1, chunks + 1, 1, first, [&](Index i, Index before) {
    Index sum = before + loadIndex(e, runsBefore, i);
    storeElement(e, sum, runsBefore, i);
    return sum;
  });

  // The store is branch-free, to avoid mispredictions: a place that begins no
  // run goes to its chunk's dummy slot, after the end.
  starts = e.allocate(e.getIndexType(), size + 1 + chunks);
  storeElement(e, e.index(0), starts, e.index(0));
  storeElement(e, size, starts, total);
  forEachChunk([&](Index chunk, Index begin, Index end) {
    e.loop(begin, end, 1,
           toValues({loadIndex(e, runsBefore, chunk), getKey(begin - 1)}),
           [&](Index place, ValueRange before) {
             Index run = e.index(before[0]), key = getKey(place);
             Value begins = key > e.index(before[1]);
             storeElement(e, place, starts,
                          e.select(begins, run, size + 1 + chunk));
             return toValues({run + e.select(begins, 1, 0), key});
           });
  });
  auto countUsed = [&] {
    Value endsUnused = equal(getKey(size - 1), bags.numTableRows);
    return total - e.select(endsUnused, 1, 0);
  };
  count = e.index(e.computeIf(size > 0, total, countUsed));
}

SmallVector<Index> Runs::locateGradient(Index place, Index column) const {
  Index source = loadIndex(e, sources, getPosition(place));
  return {source >> featureBits,
          bags.getFeature(getLowBits(source, featureBits)).firstColumn +
              column};
}

Float Runs::sumBlock(Index begin, Index end, Index column) const {
  return sumChain(e, bags.acc, begin, end, [&](Float sum, Index place) {
    Index later = min(place + kGradientLookahead, bags.numIndices - 1);
    prefetch(e, bags.grad, locateGradient(later, column));
    Float term =
        bags.clampGradient(e.load(bags.grad, locateGradient(place, column)));
    if (factors)
      term = Float(e, e.load(factors, getPosition(place))).to(bags.acc) * term;
    return sum + term;
  });
}

void Runs::sumEarlyBlocks(Index maxWidth) {
  Index chunks = bags.numIndices / kChunk;
  blockSums = e.allocate(bags.acc, {chunks, maxWidth});
  parallelLoop(e, chunks, 64 * kChunk, [&](Index chunk) {
    // A whole block that begins in the chunk holds the chunk's last place.
    Index run = loadIndex(e, runsBefore, chunk + 1) - 1;
    Index runBegin = loadIndex(e, starts, run);
    Index begin = chunk * kChunk + runBegin % kChunk, end = begin + kChunk;
    Value isEarly =
        e.both(begin >= runBegin, end < loadIndex(e, starts, run + 1));
    e.when(e.both(run < count, isEarly), [&] {
      Value row =
          buildRow(e, blockSums, {chunk, e.index(0)}, getFeature(begin).width);
      fillRow(e, row, [&](Index d) { return sumBlock(begin, end, d); });
    });
  });
}

void Runs::forEach(function_ref<void(const Run &)> body) const {
  parallelLoop(e, count, /*cost=*/2048, [&](Index number) {
    Index begin = loadIndex(e, starts, number);
    Feature feature = getFeature(begin);
    body({number, begin, loadIndex(e, starts, number + 1), feature,
          getKey(begin) - feature.firstRow});
  });
}

void Runs::sumInto(const Run &run, Value row) const {
  constexpr int64_t kGroupBlocks = kGroupTerms / kBlockTerms;
  Index early = (run.end - run.begin - 1) / kBlockTerms;
  Index first = run.begin / kChunk, lastGroup = early / kGroupBlocks;
  auto sumEarly = [&](Index group, Index end, Index d) {
    return sumChain(e, bags.acc, first + group * kGroupBlocks, first + end,
                    [&](Float sum, Index chunk) {
                      return sum + e.load(blockSums, {chunk, d});
                    });
  };
  auto sumLong = [&] {
    // The tree overwrites blocks that it has added.
    GroupTree tree = {{lastGroup + 1}, blockSums, first};
    tree.addGroups(lastGroup, run.feature.width, [&](Index group, Index d) {
      return sumEarly(group, (group + 1) * kGroupBlocks, d);
    });
    fillRow(e, row, [&](Index d) {
      Float sum = sumEarly(lastGroup, early, d);
      sum = sum + sumBlock(run.begin + early * kBlockTerms, run.end, d);
      return tree.addWaiting(lastGroup, d, sum);
    });
  };
  e.when(early > 0, sumLong, [&] {
    fillRow(e, row, [&](Index d) { return sumBlock(run.begin, run.end, d); });
  });
}

Index Runs::getLaterRow(const Run &run) const {
  Index later = min(run.number + kRowLookahead, count - 1);
  return getKey(loadIndex(e, starts, later)) - run.feature.firstRow;
}
