// A block takes a few columns, so that there are blocks for every
// multiprocessor, and its threads divide K:
//
//   for each segment of K
//     for the thread's pieces of 16 bytes   several at once, single, unaligned
//       for each row: acc += x * piece
//     add up the lanes by shuffles, and add that to the warp's accumulator
//   add up the warps, whose accumulators are in shared memory

#include "Gemv.h"

#include "../Utils/Launch.h"
#include "../Utils/Realign.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// A block takes as many rows as give a thread this many bytes of accumulators.
constexpr int64_t kAccBytes = 256, kMaxRows = 4;
constexpr int64_t kThreads = kMaxThreads, kWarps = kThreads / kWarpSize;
/// A panel of packed weights.
constexpr int64_t kLeastColumns = 16;
/// A piece that is not aligned takes twice the registers.
constexpr int64_t kMaxUnalignedAtOnce = 2;
/// A thread's chain restarts after this many k, which most layers do not reach.
constexpr int64_t kSegment = 32768;

namespace {

/// The memory of an operand along K. Several k may share an element, from which
/// a prologue takes them; `access` then counts elements and not k.
struct Stored {
  Stored(const GemmOperand &operand, const Lanes &lanes)
      : access(operand.access) {
    AffineMap map = access.getMap();
    std::optional<Repetition> run = Repetition::match(map, lanes.loop);
    if (!operand.prologue || lanes.loop != operand.k || !run ||
        run->repeats == 1 || lanes.width % run->repeats != 0 ||
        map.getNumSymbols() > 0)
      return;
    repeats = run->repeats;
    access = {access.getMemRef(),
              map.replace(map.getResult(run->dim),
                          getAffineDimExpr(lanes.loop, map.getContext()),
                          map.getNumDims(), 0)};
  }

  GlobalAccess access;
  int64_t repeats = 1;
};

} // namespace

/// The values in 16 bytes of the right operand, or 16 if there are more.
static int64_t getPieceWidth(const Problem &problem) {
  int64_t repeats =
      problem.rhs.access.hasVectors(problem.n, 1)
          ? 1
          : Stored(problem.rhs, {problem.k, kVectorBytes}).repeats;
  return std::min(kVectorBytes / problem.rhs.access.getElementBytes() * repeats,
                  kVectorBytes);
}

namespace {

/// How a block's threads cover the right operand.
struct Layout {
  explicit Layout(const Problem &problem, int64_t maxRows = kMaxRows)
      : width(getPieceWidth(problem)),
        isKMajor(!problem.rhs.packedBits &&
                 !problem.rhs.access.hasVectors(problem.n, width)),
        pieceColumns(isKMajor ? 1 : width),
        pieceK(isKMajor ? width : problem.rhs.getValuesPerElement()),
        columns(isKMajor ? kWarps : std::max(kLeastColumns, 2 * width)),
        across(columns / pieceColumns), alongK(kThreads / across) {
    int64_t bytes = width * std::max<int64_t>(getByteSize(problem.accType), 4);
    rows = std::clamp<int64_t>(kAccBytes / bytes / (1 + problem.lhs.isSummed),
                               1, maxRows);
    unroll = std::clamp<int64_t>(kAccBytes / bytes /
                                     problem.rhs.getValuesPerElement() /
                                     (problem.rhs.isSummed ? 2 : 1),
                                 1, 4);
    // A prologue takes registers too.
    if (problem.op.hasPrologue()) {
      rows = std::min<int64_t>(rows, 2);
      unroll = std::min<int64_t>(unroll, 2);
    }
  }

  /// The elements of a piece.
  int64_t width;
  /// Whether they run along K. Then a warp has one column.
  bool isKMajor;
  int64_t pieceColumns, pieceK;
  /// The block's columns, and its threads along those and along K.
  int64_t columns, across, alongK;
  /// The block's rows, and the pieces that a thread loads at once.
  int64_t rows, unroll;
};

class GemvEmitter : Layout {
public:
  GemvEmitter(Emitter &e, const Problem &problem, int64_t maxRows)
      : Layout(problem, maxRows), e(e), problem(problem), lhs(problem.lhs),
        rhs(problem.rhs), lanesLoop(isKMajor ? problem.k : problem.n),
        lhsSums(rows), rhsSums(lhsSums + (lhs.isSummed ? rows : 0)),
        numAccs(rhsSums + rhs.isSummed), firstRow(unset(e)), column(unset(e)) {}

  void emit() {
    Value isAligned = e.both(hasAligned(rhs, {lanesLoop, width}),
                             hasAligned(lhs, {problem.k, pieceK}));
    Index rowBlocks = ceilDiv(problem.sizeM, rows);
    Index columnBlocks = ceilDiv(problem.sizeN, columns);
    Grid grid = {"few_rows", countGemvBlocks(problem), kThreads,
                 numAccs * kWarps * columns * getByteSize(problem.accType)};
    launch(e, grid, [&](const Thread &thread) {
      firstRow = thread.block % rowBlocks * rows;
      Index strip = thread.block / rowBlocks;
      origin = problem.getMatrix(strip / columnBlocks);
      Index firstColumn = strip % columnBlocks * columns;
      Index own =
          (isKMajor ? thread.getWarp() : thread.id % across) * pieceColumns;
      column = firstColumn + own;
      Index firstK =
          (isKMajor ? thread.getLane() : thread.id / across) * pieceK;
      e.loop(0, max(problem.sizeK, 1), kSegment, [&](Index begin) {
        Index end = min(begin + kSegment, problem.sizeK);
        addPartials(thread, own, sumSegment(begin, end, firstK, isAligned),
                    /*hasEarlier=*/begin > 0);
      });
      syncBlock(e);
      finish(thread, firstColumn);
    });
  }

private:
  /// What a thread loads at once.
  struct Pieces {
    /// The first k of each.
    ArrayRef<Index> starts;
    bool areAligned;
    /// How many k a lone piece at an edge has.
    std::optional<Index> count = std::nullopt;
  };

  Value hasAligned(const GemmOperand &operand, const Lanes &lanes) const {
    Stored stored(operand, lanes);
    return stored.repeats == 1
               ? operand.isAligned(e, lanes.loop, lanes.width)
               : stored.access.isAligned(e, lanes.loop,
                                         lanes.width / stored.repeats);
  }

  /// Rows past the last repeat it: a branch would hold up their loads.
  Point getRow(Index row) const {
    return lhs.free.place(origin, min(firstRow + row, problem.sizeM - 1));
  }
  Value hasRow(IndexLike row) const { return firstRow + row < problem.sizeM; }

  /// The order of a thread's sum is the same whichever loop takes a piece.
  SmallVector<Value> sumSegment(Index begin, Index limit, Index firstK,
                                Value isAligned) {
    int64_t step = alongK * pieceK;
    Value isWhole = e.both(isAligned, column + pieceColumns <= problem.sizeN);
    Index wholeEnd = e.select(isWhole, roundDown(limit, pieceK), begin);
    SmallVector<Value> accs(numAccs, buildZeros(e, width, problem.accType));
    Index done = begin;
    auto addUpTo = [&](Index end, int64_t atOnce, bool areAligned) {
      accs = e.loop(done + firstK, end, atOnce * step, accs,
                    [&](Index k, ValueRange before) {
                      SmallVector<Index> starts;
                      for (int64_t i = 0; i < atOnce; ++i)
                        starts.push_back(k + i * step);
                      return addPieces({starts, areAligned}, before);
                    });
      done = end;
    };
    if (unroll > 1)
      addUpTo(roundDown(wholeEnd, unroll * step), unroll, /*areAligned=*/true);
    addUpTo(wholeEnd, 1, /*areAligned=*/true);
    Index end = e.select(column < problem.sizeN, limit, begin);
    if (int64_t atOnce = std::min(unroll, kMaxUnalignedAtOnce); atOnce > 1)
      addUpTo(e.select(isWhole, done, roundDown(end, atOnce * step)), atOnce,
              /*areAligned=*/false);
    Index firstEdge = done + (firstK + step - done % step) % step;
    return e.loop(firstEdge, end, step, accs, [&](Index k, ValueRange before) {
      return addPieces(
          {k, /*areAligned=*/false, min(problem.sizeK - k, pieceK)}, before);
    });
  }

  /// `values` along K, with zeros from `count` on.
  Value clearRest(Value values, std::optional<Index> count) {
    if (!count)
      return values;
    int64_t size = countLanes(values);
    return e.where(buildMask(e, size, *count), values,
                   buildZeros(e, size, problem.accType));
  }

  /// The vectors of a piece: one along K, or one along N for each of its k.
  SmallVector<Value> unpack(GemmOperand::Elements piece,
                            std::optional<Index> count) {
    SmallVector<Value> vectors;
    for (int64_t i = 0; i < rhs.getValuesPerElement(); ++i) {
      Value values = rhs.unpack(e, piece, e.index(i), problem.accType);
      if (isKMajor)
        values = clearRest(values, count);
      else if (count && i > 0)
        values =
            e.where(*count > i, values, buildZeros(e, width, problem.accType));
      vectors.push_back(values);
    }
    return vectors;
  }

  /// A vector for each piece, with all loads in flight together.
  SmallVector<Value> load(const GlobalAccess &access, const Point &start,
                          const Lanes &lanes, const Pieces &pieces) {
    auto points = llvm::map_to_vector(
        pieces.starts, [&](Index k) { return advance(start, problem.k, k); });
    if (pieces.areAligned)
      return llvm::map_to_vector(
          points, [&](const Point &at) { return access.load(e, at, lanes); });
    SmallVector<UnalignedLoad, 2> loads;
    for (const Point &at : points)
      loads.emplace_back(e, access, at, lanes);
    return llvm::map_to_vector(loads, std::mem_fn(&UnalignedLoad::get));
  }

  /// The same, after any prologue.
  SmallVector<Value> load(const GemmOperand &operand, const Point &start,
                          const Lanes &lanes, const Pieces &pieces) {
    if (!operand.prologue)
      return load(operand.access, start, lanes, pieces);
    Stored stored(operand, lanes);
    int64_t repeats = stored.repeats;
    Lanes own = {lanes.loop, lanes.width / repeats};
    if (lanes.count)
      own.count = ceilDiv(*lanes.count, repeats);
    auto starts = llvm::map_to_vector(pieces.starts,
                                      [&](Index k) { return k / repeats; });
    SmallVector<Value> vectors =
        load(stored.access, start, own, {starts, pieces.areAligned});
    for (auto [vector, k] : llvm::zip_equal(vectors, pieces.starts)) {
      Value elements = pickLanes(e, vector, vector, lanes.width,
                                 [&](int64_t lane) { return lane / repeats; });
      vector =
          operand.compute(e, elements, advance(start, problem.k, k), lanes);
    }
    return vectors;
  }

  /// The vectors of a row that go with those of the pieces.
  SmallVector<Value> loadRow(int64_t row, const Pieces &pieces) {
    SmallVector<Value> vectors;
    for (Value loaded : load(lhs, getRow(e.index(row)),
                             {problem.k, pieceK, pieces.count}, pieces)) {
      Value values =
          clearRest(lhs.widen(e, loaded, problem.accType), pieces.count);
      if (isKMajor)
        vectors.push_back(values);
      else
        for (int64_t i = 0; i < pieceK; ++i)
          vectors.push_back(
              broadcast(e, vector::ExtractOp::create(e, values, i), width));
    }
    return vectors;
  }

  SmallVector<Value> addPieces(const Pieces &pieces, ValueRange before) {
    Lanes lanes = {lanesLoop, width, pieces.count};
    if (!pieces.areAligned && !isKMajor)
      lanes.count = min(problem.sizeN - column, width);
    Point start = rhs.free.place(origin, column);
    SmallVector<Value> data = load(rhs, start, lanes, pieces);
    SmallVector<Value> scales = rhs.scales
                                    ? load(*rhs.scales, start, lanes, pieces)
                                    : SmallVector<Value>(data.size());
    SmallVector<Value> weights, accs(before);
    for (auto [packed, scale] : llvm::zip_equal(data, scales))
      weights.append(unpack({packed, scale}, pieces.count));
    if (rhs.isSummed)
      for (Value values : weights)
        accs[rhsSums] = add(e, accs[rhsSums], values);

    for (int64_t row = 0; row < rows; ++row) {
      SmallVector<Value> inputs = loadRow(row, pieces);
      for (auto [x, w] : llvm::zip_equal(inputs, weights)) {
        accs[row] = multiplyAdd(e, x, w, accs[row]);
        if (lhs.isSummed)
          accs[lhsSums + row] = add(e, accs[lhsSums + row], x);
      }
    }
    return accs;
  }

  Index locate(Index sum, Index warp, Index at) const {
    return ((sum * kWarps + warp) * columns + at) *
           getByteSize(problem.accType);
  }

  void addPartials(const Thread &thread, Index own, ArrayRef<Value> accs,
                   Value hasEarlier) {
    auto plus = [&](Value a, Value b) { return add(e, a, b); };
    int64_t distinctLanes = isKMajor ? 1 : across;
    for (int64_t sum = 0; sum < numAccs; ++sum)
      e.when(hasRow(sum < rhsSums ? sum % rows : 0), [&] {
        Value vector = accs[sum];
        for (int64_t half = width / 2; half >= pieceColumns; half /= 2)
          vector =
              plus(slice(e, vector, 0, half), slice(e, vector, half, half));
        SmallVector<Value> totals;
        for (int64_t i = 0; i < pieceColumns; ++i)
          totals.push_back(reduceOverLanes(
              e, vector::ExtractOp::create(e, vector, i), plus, distinctLanes));
        e.when(thread.getLane() < distinctLanes, [&] {
          Shared shared(e);
          Type type = vector.getType();
          Value total = vector::FromElementsOp::create(e, type, totals);
          Index at = locate(e.index(sum),
                            isKMajor ? e.index(0) : thread.getWarp(), own);
          e.when(
              hasEarlier,
              [&] { shared.store(plus(shared.load(type, at), total), at); },
              [&] { shared.store(total, at); });
        });
      });
  }

  void finish(const Thread &thread, Index firstColumn) {
    Index row = thread.id / columns, at = thread.id % columns;
    Value exists = e.both(e.both(row < rows, hasRow(row)),
                          firstColumn + at < problem.sizeN);
    e.when(exists, [&] {
      auto getTotal = [&](Index sum) {
        auto load = [&](int64_t warp) {
          return Shared(e).load(problem.accType,
                                locate(sum, e.index(warp), at));
        };
        Value total = load(0);
        for (int64_t warp = 1; warp < (isKMajor ? 1 : kWarps); ++warp)
          total = add(e, total, load(warp));
        return broadcast(e, total, 1);
      };
      Value accs = getTotal(row);
      Value ofLhs = lhs.isSummed ? getTotal(row + lhsSums) : nullptr;
      Value ofRhs = rhs.isSummed ? getTotal(e.index(rhsSums)) : nullptr;
      problem.finish(rhs.free.place(getRow(row), firstColumn + at), accs, ofLhs,
                     ofRhs);
    });
  }

  Emitter &e;
  const Problem &problem;
  const GemmOperand &lhs, &rhs;
  unsigned lanesLoop;
  /// A thread has a vector of accumulators for each row. The operands' sums
  /// follow, from these positions on.
  int64_t lhsSums, rhsSums, numAccs;
  /// Of the block, and of the thread's pieces.
  Point origin;
  Index firstRow, column;
};

} // namespace

Index nvvm::countGemvBlocks(const Problem &problem) {
  Layout layout(problem);
  return problem.batch.size * ceilDiv(problem.sizeM, layout.rows) *
         ceilDiv(problem.sizeN, layout.columns);
}

Summation nvvm::getGemvOrder(const Problem &problem) {
  Layout layout(problem);
  ItemCount terms = ItemCount::within(kSegment, layout.alongK * layout.pieceK);
  Summation order;
  if (layout.isKMajor)
    return order.addChain(SumItems::InterleavedTerms, terms)
        .addTree(SumItems::Lanes, ItemCount::exactly(layout.width * kWarpSize))
        .addChain(SumItems::Segments, {.per = kSegment});
  terms.times = layout.pieceK;
  terms.most *= layout.pieceK;
  return order.addChain(SumItems::InterleavedTerms, terms)
      .addTree(SumItems::Threads, ItemCount::exactly(kWarpSize / layout.across))
      .addChain(SumItems::Segments, {.per = kSegment})
      .addChain(SumItems::Warps, ItemCount::exactly(kWarps));
}

void nvvm::launchGemv(Emitter &e, const Problem &problem) {
  auto emit = [&](int64_t maxRows) { GemvEmitter(e, problem, maxRows).emit(); };
  // One row has a kernel of its own, with fewer registers and the same order.
  if (Layout(problem).rows == 1)
    return emit(1);
  e.when(problem.sizeM <= 1, [&] { emit(1); }, [&] { emit(kMaxRows); });
}
