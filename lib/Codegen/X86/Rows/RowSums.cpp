#include "RowSums.h"

#include "../Generic/Layout.h"
#include "RowOrder.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Support/SumTree.h"

using namespace mlir;
using namespace mlir::mp;

/// The chains of a band have at most this many elements, which stay in L1.
constexpr int64_t kBandElements = 2048;
/// A sum that may reassociate has chains of this many consecutive rows.
constexpr int64_t kBlockRows = 32;
/// A chunk has at least this many rows on average,
constexpr int64_t kChunkRows = 32;
/// a thread at most this many chunks,
constexpr int64_t kChunksPerWorker = 8;
/// and a sum at most this many, or one for each thread.
constexpr int64_t kMaxChunks = 64;
/// The room for one factor of a group's terms, whose last vector may be
/// partial.
constexpr int64_t kTermsStride = kGroupTerms + kRowChains;

static Access findResults(RowProgram &program) {
  unsigned i = 0;
  while (!program.getYielded(i).getDefiningOp<ReduceRowsOp>())
    ++i;
  return program.getDest(i);
}

static LoopGroup pickLoops(RowProgram &program, const Access &results,
                           bool kept) {
  return {program.e,
          llvm::filter_to_vector(
              program.rows.loops,
              [&](unsigned loop) { return results.variesAlong(loop) == kept; }),
          [&](unsigned loop) { return program.rows.sizes[loop]; }};
}

RowSums::RowSums(RowProgram &program, bool wholeRows, Index mostWorkers)
    : program(program), e(program.e), results(findResults(program)),
      sumsColumns(!results.variesAlong(program.column)),
      inBlocks((*program.op.getOps<ReduceRowsOp>().begin()).getReassociate()),
      batches(pickLoops(program, results, /*kept=*/true)),
      summed(pickLoops(program, results, /*kept=*/false)),
      width(sumsColumns ? e.index(1)
            : wholeRows ? program.columns
                        : min(program.columns, kBandElements)),
      // Rows do not meet in the same cache sets.
      stride(roundUp(width, kRowChains) + kRowChains) {
  divideWork(wholeRows, mostWorkers);
  // An empty tensor may have any number of columns.
  stride = e.select(tiles > 0, stride, 0);
  allocate();
}

void RowSums::divideWork(bool wholeRows, Index mostWorkers) {
  if (!sumsColumns && !wholeRows)
    pieces = max(ceilDiv(program.columns, kBandElements), 1);
  tiles = batches.size * pieces;
  // An empty tensor may have any number of rows.
  if (llvm::all_of(llvm::seq(program.op.getDests().size()), [&](size_t i) {
        return program.getDest(i).variesAlong(program.column);
      }))
    tiles = e.select(equal(program.columns, 0), 0, tiles);

  Index most =
      min(mostWorkers * kChunksPerWorker, max(mostWorkers, kMaxChunks));
  Index wanted = e.select(mostWorkers > 1, ceilDiv(most, max(tiles, 1)), 1);
  if (sumsColumns) {
    leaves = max(ceilDiv(summed.size * program.columns, kGroupTerms), 1);
  } else if (inBlocks) {
    leaves = max(ceilDiv(summed.size, kBlockRows), 1);
  } else {
    Index groups = max(ceilDiv(summed.size, kGroupTerms), 1);
    Index chains = (groups - 1) * kRowChains +
                   min(summed.size - (groups - 1) * kGroupTerms, kRowChains);
    Index fitting = min(e.index(kBandElements) / max(width, 1), kRowChains);
    band = floorToPowerOfTwo(
        min(fitting, chains / ceilDiv(mostWorkers, max(tiles, 1))));
    leaves = max(ceilDiv(chains, band), 1);
  }
  if (!sumsColumns)
    wanted = max(min(wanted, summed.size / kChunkRows), 1);
  chunkLeaves = floorToPowerOfTwo(ceilDiv(leaves, wanted) * 2 - 1);
  chunks = ceilDiv(leaves, chunkLeaves);
  workers = max(min(mostWorkers, getUnits()), 1);
  // These minima change nothing, but show bounds to the planner of scratch.
  slots = SumTree{min(leaves, chunkLeaves)}.countSlots() +
          min(band, kRowChains) - 1;
  sharedRows = min(e.select(chunks > 1, getUnits(), 0), most * 2);
}

void RowSums::allocate() {
  Index own =
      slots * stride + kRowChains + (sumsColumns ? 2 * kTermsStride : 0);
  for (ReduceRowsOp reduction : program.op.getOps<ReduceRowsOp>()) {
    Type type = reduction.getType();
    memory[reduction] = {allocateScratch(type, {workers, own + kWorkerGap}),
                         allocateScratch(type, sharedRows * stride)};
    Summation order = inBlocks
                          ? Summation()
                                .addChain(SumItems::Rows, {.most = kBlockRows})
                                .addTree(SumItems::Blocks, {.per = kBlockRows})
                          : Summation::inRowOrder();
    order.isAcrossRows = true;
    recordSum(reduction, order);
  }
}

RowSums::Tile RowSums::getTile(Index number) {
  Point origin(program.column + 1, e.index(0));
  Index begin = number % pieces * width;
  return {batches.place(origin, number / pieces),
          {begin, sumsColumns ? width : min(begin + width, program.columns)}};
}

RowSums::Place RowSums::getSlot(Index worker, Index slot) {
  return {worker, slot * stride + kRowChains};
}

Value RowSums::load(ReduceRowsOp reduction, const Place &place, Index at) {
  at = place.offset + at;
  if (place.worker)
    return loadVector(e, memory[reduction].own, {*place.worker, at},
                      program.lanes);
  return loadVector(e, memory[reduction].shared, at, program.lanes);
}

void RowSums::store(ReduceRowsOp reduction, Value vector, const Place &place,
                    Index at) {
  if (place.worker)
    e.store(vector, memory[reduction].own, {*place.worker, place.offset + at});
  else
    e.store(vector, memory[reduction].shared, place.offset + at);
}

void RowSums::emitShare(Index worker, Span own, EmitRun emitRun) {
  Index zero = e.index(0);
  for (ReduceRowsOp reduction : memory.keys())
    store(reduction, Combiner{e, reduction}.getIdentity(program.lanes),
          {worker, zero}, zero);
  // Threads take chunks in turn, as those of a last group are lighter.
  e.loop(0, own.size(), 1, [&](Index i) {
    emitChunk(worker, e.select(chunks > 1, worker + i * workers, own.begin + i),
              emitRun);
  });
}

void RowSums::emitChunk(Index worker, Index unit, EmitRun emitRun) {
  Tile tile = getTile(unit / chunks);
  Index first = unit % chunks * chunkLeaves;
  SumTree tree{min(leaves - first, chunkLeaves)};
  e.loop(0, tree.leaves, 1, [&](Index leaf) {
    Index top = SumTree::getSlot(leaf);
    if (sumsColumns)
      emitGroup(worker, tile, first + leaf, top, emitRun);
    else if (inBlocks)
      emitBlock(worker, tile, first + leaf, top, emitRun);
    else
      emitBand(worker, tile, first + leaf, top, emitRun);
    tree.merge(leaf, [&](Index slot) {
      Place sum = getSlot(worker, slot - 1);
      add(tile, sum, getSlot(worker, slot));
    });
  });
  Place root = getSlot(worker, e.index(0)), result = getChunk(unit);
  auto share = [&] {
    e.loop(0, tile.columns.size(), program.lanes, [&](Index at) {
      for (ReduceRowsOp reduction : memory.keys())
        store(reduction, load(reduction, root, at), result, at);
    });
  };
  e.when(chunks > 1, share, [&] { storeResults(tile, root); });
}

void RowSums::emitBlock(Index worker, const Tile &tile, Index leaf, Index slot,
                        EmitRun emitRun) {
  Index first = leaf * kBlockRows;
  Place chain = getSlot(worker, slot);
  e.loop(0, tile.columns.size(), program.lanes, [&](Index at) {
    for (ReduceRowsOp reduction : memory.keys())
      store(reduction, Combiner{e, reduction}.getIdentity(program.lanes), chain,
            at);
  });
  auto locate = [&](Index row) {
    return summed.place(tile.start, first + row);
  };
  auto take = [&](ReduceRowsOp reduction, Index, Index column,
                  ValueRange factors) {
    Index at = column - tile.columns.begin;
    Value sofar = load(reduction, chain, at);
    store(reduction, addTerm(e, {e, reduction}, sofar, factors), chain, at);
  };
  emitRun({min(summed.size - first, kBlockRows), tile.columns, locate,
           std::nullopt, take});
}

void RowSums::emitBand(Index worker, const Tile &tile, Index leaf, Index slot,
                       EmitRun emitRun) {
  Index chain = leaf * band, group = chain / kRowChains;
  Index first = group * kGroupTerms + chain % kRowChains;
  Index end = min((group + 1) * kGroupTerms, summed.size);
  e.loop(first, end, kRowChains, [&](Index top) {
    auto locate = [&](Index row) {
      return summed.place(tile.start, top + row);
    };
    auto take = [&](ReduceRowsOp reduction, Index row, Index column,
                    ValueRange factors) {
      // The first term of a chain is added to the one vector of identities.
      Place chain = getSlot(worker, slot + row);
      Index at = column - tile.columns.begin, own = e.select(top > first, 1, 0);
      Value sofar = load(reduction, {worker, chain.offset * own}, at * own);
      store(reduction, addTerm(e, {e, reduction}, sofar, factors), chain, at);
    };
    Index ahead =
        e.select(top + kRowChains < end, kRowChains, first + band - top);
    emitRun({min(end - top, band), tile.columns, locate, ahead, take});
  });
  addInPairs(tile, min(end - first, band),
             [&](Index row) { return getSlot(worker, slot + row); });
}

void RowSums::emitGroup(Index worker, const Tile &tile, Index leaf, Index slot,
                        EmitRun emitRun) {
  Index columns = max(program.columns, 1), begin = leaf * kGroupTerms;
  Index end = min(begin + kGroupTerms, summed.size * program.columns);
  auto storeTotals = [&](ArrayRef<ReduceRowsOp> reductions,
                         ValueRange registers) {
    for (auto [reduction, vector] : llvm::zip_equal(reductions, registers)) {
      ReduceRowsOp own = reduction;
      store(own, broadcast(e, foldLanes(e, {e, own}, vector), program.lanes),
            getSlot(worker, slot), e.index(0));
    }
  };
  Index row = begin / columns, start = row * columns;
  auto locate = [&](Index) { return summed.place(tile.start, row); };
  auto sumInRegisters = [&] {
    emitRun({e.index(1),
             {begin - start, end - start},
             locate,
             std::nullopt,
             nullptr,
             storeTotals});
  };
  if (summed.size.getConstant() == 1)
    return sumInRegisters();
  e.when(e.both(begin < end, end - start <= columns), sumInRegisters, [&] {
    emitStagedGroup(worker, tile, {begin, end}, emitRun, storeTotals);
  });
}

void RowSums::emitStagedGroup(Index worker, const Tile &tile, Span group,
                              EmitRun emitRun,
                              decltype(RowRun::takeTotals) storeTotals) {
  Index columns = max(program.columns, 1), begin = group.begin, end = group.end;
  Place terms = getSlot(worker, slots);
  e.loop(begin / columns, ceilDiv(end, columns), 1, [&](Index row) {
    Index start = row * columns;
    auto locate = [&](Index) { return summed.place(tile.start, row); };
    // The next row overwrites the spare lanes of this one's last vector.
    auto take = [&](ReduceRowsOp reduction, Index, Index column,
                    ValueRange factors) {
      for (int64_t i = 0; i < std::ssize(factors); ++i)
        store(reduction, program.reorder(factors[i], /*toLanes=*/false), terms,
              start - begin + column + i * kTermsStride);
    };
    Span span = {max(begin - start, 0), min(end - start, columns)};
    emitRun({e.index(1), span, locate, std::nullopt, take});
  });

  for (ReduceRowsOp reduction : memory.keys()) {
    Combiner combine{e, reduction};
    auto addVector = [&](Index at, std::optional<Index> count,
                         ValueRange chains) -> SmallVector<Value> {
      SmallVector<Value> factors;
      for (int64_t i = 0; i < std::ssize(program.getFactors(reduction)); ++i)
        factors.push_back(load(reduction, terms, at + i * kTermsStride));
      return {addTerm(e, combine, chains.front(), factors,
                      count ? buildMask(e, program.lanes, *count) : nullptr)};
    };
    ColumnSweep sweep = {e, combine, program.lanes, /*splitsPairs=*/false,
                         addVector};
    storeTotals(reduction, sweep.emitGroup({e.index(0), end - begin}));
  }
}

void RowSums::add(const Tile &tile, const Place &sum, const Place &term) {
  e.loop(0, tile.columns.size(), program.lanes, [&](Index at) {
    for (ReduceRowsOp reduction : memory.keys()) {
      Value left = load(reduction, sum, at), right = load(reduction, term, at);
      store(reduction, Combiner{e, reduction}(left, right), sum, at);
    }
  });
}

void RowSums::addInPairs(const Tile &tile, Index count,
                         function_ref<Place(Index)> getRow) {
  e.loop(0, SumTree{max(count, 1)}.countSlots(), 1, [&](Index level) {
    Index distance = e.index(1) << level;
    e.loop(distance, count, distance * 2, [&](Index right) {
      Place sum = getRow(right - distance);
      add(tile, sum, getRow(right));
    });
  });
}

void RowSums::finish() {
  e.when(chunks > 1, [&] {
    e.loop(0, tiles, 1, [&](Index number) {
      Tile tile = getTile(number);
      addInPairs(tile, chunks, [&](Index chunk) {
        return getChunk(number * chunks + chunk);
      });
      storeResults(tile, getChunk(number * chunks));
    });
  });
}

void RowSums::storeResults(const Tile &tile, const Place &totals) {
  int64_t lanes = program.lanes;
  Value hasTerms = summed.size > 0;
  auto storeVector = [&](Index at, std::optional<Index> count) {
    Point point = advance(tile.start, program.column, tile.columns.begin + at);
    for (unsigned i = 0; i < program.op.getDests().size(); ++i) {
      auto reduction = program.getYielded(i).getDefiningOp<ReduceRowsOp>();
      if (!reduction)
        continue;
      Value init = broadcast(e, reduction.getInit(), lanes);
      Value total = Combiner{e, reduction}(init, load(reduction, totals, at));
      total = e.where(hasTerms, total, init);
      program.getDest(i).store(e, program.reorder(total, /*toLanes=*/false),
                               point, {program.column, lanes, count});
    }
  };
  forEachVector(sumsColumns ? width : tile.columns.size(), lanes, storeVector);
}
