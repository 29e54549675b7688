// A block takes a few columns, so that there are blocks for every
// multiprocessor, and its threads divide K:
//
//   for each segment of K
//     for the thread's pieces of 16 bytes   several at once, single, unaligned
//       for each row: sums += x * piece
//     add up the lanes by shuffles, and add that to the warp's sum
//   add up the warps, whose sums are in shared memory

#include "Gemv.h"

#include "../Utils/Launch.h"
#include "../Utils/Realign.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// A block takes as many rows as leave a thread this many bytes of sums.
constexpr int64_t kSumBytes = 256, kMaxRows = 4;
constexpr int64_t kThreads = kMaxThreads, kWarps = kThreads / kWarpSize;
/// A panel of packed weights.
constexpr int64_t kLeastColumns = 16;
/// A piece that is not aligned takes twice the registers.
constexpr int64_t kMaxUnalignedAtOnce = 2;
/// A thread's chain restarts after this many k, which most layers do not reach.
constexpr int64_t kSegment = 32768;

namespace {

/// How a block's threads cover the right operand.
struct Layout {
  explicit Layout(const Product &product, int64_t maxRows = kMaxRows)
      : width(kVectorBytes / product.rhs.access.getElementBytes()),
        isKMajor(!product.rhs.fieldBits &&
                 !product.rhs.access.hasVectors(product.n, width)),
        pieceColumns(isKMajor ? 1 : width),
        pieceDepth(isKMajor ? width : product.rhs.getValuesPerElement()),
        columns(isKMajor ? kWarps : std::max(kLeastColumns, 2 * width)),
        across(columns / pieceColumns), deep(kThreads / across) {
    int64_t bytes = width * std::max<int64_t>(getByteSize(product.acc), 4);
    rows = std::clamp<int64_t>(kSumBytes / bytes / (1 + product.lhs.isSummed),
                               1, maxRows);
    unroll = std::clamp<int64_t>(kSumBytes / bytes /
                                     product.rhs.getValuesPerElement() /
                                     (product.rhs.isSummed ? 2 : 1),
                                 1, 4);
  }

  /// The elements of a piece.
  int64_t width;
  /// Whether they run along K. Then a warp has one column.
  bool isKMajor;
  int64_t pieceColumns, pieceDepth;
  /// The block's columns, and its threads along those and along K.
  int64_t columns, across, deep;
  /// The block's rows, and the pieces that a thread loads at once.
  int64_t rows, unroll;
};

class FewRowsEmitter : Layout {
public:
  FewRowsEmitter(Emitter &e, const Product &product, int64_t maxRows)
      : Layout(product, maxRows), e(e), product(product), lhs(product.lhs),
        rhs(product.rhs), lanesLoop(isKMajor ? product.k : product.n),
        lhsSums(rows), rhsSums(lhsSums + (lhs.isSummed ? rows : 0)),
        numSums(rhsSums + rhs.isSummed), firstRow(unset(e)), column(unset(e)) {}

  void emit() {
    Value isAligned = e.both(rhs.isAligned(e, lanesLoop, width),
                             lhs.isAligned(e, product.k, pieceDepth));
    Index rowBlocks = ceilDiv(product.sizeM, rows);
    Index columnBlocks = ceilDiv(product.sizeN, columns);
    Grid grid = {"few_rows", countFewRowsBlocks(product), kThreads,
                 numSums * kWarps * columns * getByteSize(product.acc)};
    launch(e, grid, [&](const Thread &thread) {
      firstRow = thread.block % rowBlocks * rows;
      Index strip = thread.block / rowBlocks;
      origin = product.getMatrix(strip / columnBlocks);
      Index firstColumn = strip % columnBlocks * columns;
      Index own =
          (isKMajor ? thread.getWarp() : thread.id % across) * pieceColumns;
      column = firstColumn + own;
      Index firstK =
          (isKMajor ? thread.getLane() : thread.id / across) * pieceDepth;
      e.loop(0, max(product.sizeK, 1), kSegment, [&](Index begin) {
        Index end = min(begin + kSegment, product.sizeK);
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

  /// Rows past the last repeat it: a branch would hold up their loads.
  Point getRow(Index row) const {
    return lhs.free.place(origin, min(firstRow + row, product.sizeM - 1));
  }
  Value hasRow(IndexLike row) const { return firstRow + row < product.sizeM; }

  /// The order of a thread's sum is the same whichever loop takes a piece.
  SmallVector<Value> sumSegment(Index begin, Index limit, Index firstK,
                                Value isAligned) {
    int64_t step = deep * pieceDepth;
    Value isWhole = e.both(isAligned, column + pieceColumns <= product.sizeN);
    Index wholeEnd = e.select(isWhole, roundDown(limit, pieceDepth), begin);
    SmallVector<Value> sums(numSums, buildZeros(e, width, product.acc));
    Index done = begin;
    auto addUpTo = [&](Index end, int64_t atOnce, bool areAligned) {
      sums = e.loop(done + firstK, end, atOnce * step, sums,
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
    Index end = e.select(column < product.sizeN, limit, begin);
    if (int64_t atOnce = std::min(unroll, kMaxUnalignedAtOnce); atOnce > 1)
      addUpTo(e.select(isWhole, done, roundDown(end, atOnce * step)), atOnce,
              /*areAligned=*/false);
    Index firstEdge = done + (firstK + step - done % step) % step;
    return e.loop(firstEdge, end, step, sums, [&](Index k, ValueRange before) {
      return addPieces(
          {k, /*areAligned=*/false, min(product.sizeK - k, pieceDepth)},
          before);
    });
  }

  /// `values` along K, with zeros from `count` on.
  Value clearRest(Value values, std::optional<Index> count) {
    if (!count)
      return values;
    int64_t size = cast<VectorType>(values.getType()).getNumElements();
    return arith::SelectOp::create(e, buildMask(e, size, *count), values,
                                   buildZeros(e, size, product.acc));
  }

  /// The vectors of a piece: one along K, or one along N for each of its k.
  SmallVector<Value> expand(Factor::Elements piece,
                            std::optional<Index> count) {
    SmallVector<Value> vectors;
    for (int64_t i = 0; i < rhs.getValuesPerElement(); ++i) {
      Value values = rhs.expand(e, piece, e.index(i), product.acc);
      if (isKMajor)
        values = clearRest(values, count);
      else if (count && i > 0)
        values = arith::SelectOp::create(e, *count > i, values,
                                         buildZeros(e, width, product.acc));
      vectors.push_back(values);
    }
    return vectors;
  }

  /// A vector for each piece, with all loads in flight together.
  SmallVector<Value> load(const GlobalAccess &access, const Point &start,
                          const Lanes &lanes, const Pieces &pieces) {
    auto points = llvm::map_to_vector(
        pieces.starts, [&](Index k) { return advance(start, product.k, k); });
    if (pieces.areAligned)
      return llvm::map_to_vector(
          points, [&](const Point &at) { return access.load(e, at, lanes); });
    SmallVector<UnalignedLoad, 2> loads;
    for (const Point &at : points)
      loads.emplace_back(e, access, at, lanes);
    return llvm::map_to_vector(loads, std::mem_fn(&UnalignedLoad::get));
  }

  /// The vectors of a row that go with those of the pieces.
  SmallVector<Value> loadRow(int64_t row, const Pieces &pieces) {
    SmallVector<Value> vectors;
    for (Value loaded : load(lhs.access, getRow(e.index(row)),
                             {product.k, pieceDepth, pieces.count}, pieces)) {
      Value values = clearRest(lhs.widen(e, loaded, product.acc), pieces.count);
      if (isKMajor)
        vectors.push_back(values);
      else
        for (int64_t i = 0; i < pieceDepth; ++i)
          vectors.push_back(
              broadcast(e, vector::ExtractOp::create(e, values, i), width));
    }
    return vectors;
  }

  SmallVector<Value> addPieces(const Pieces &pieces, ValueRange before) {
    Lanes lanes = {lanesLoop, width, pieces.count};
    if (!pieces.areAligned && !isKMajor)
      lanes.count = min(product.sizeN - column, width);
    Point start = rhs.free.place(origin, column);
    SmallVector<Value> data = load(rhs.access, start, lanes, pieces);
    SmallVector<Value> scales = rhs.scales
                                    ? load(*rhs.scales, start, lanes, pieces)
                                    : SmallVector<Value>(data.size());
    SmallVector<Value> weights, sums(before);
    for (auto [words, scale] : llvm::zip_equal(data, scales))
      weights.append(expand({words, scale}, pieces.count));
    if (rhs.isSummed)
      for (Value values : weights)
        sums[rhsSums] = add(e, sums[rhsSums], values);

    for (int64_t row = 0; row < rows; ++row) {
      SmallVector<Value> inputs = loadRow(row, pieces);
      for (auto [x, w] : llvm::zip_equal(inputs, weights)) {
        sums[row] = multiplyAdd(e, x, w, sums[row]);
        if (lhs.isSummed)
          sums[lhsSums + row] = add(e, sums[lhsSums + row], x);
      }
    }
    return sums;
  }

  Index locate(Index sum, Index warp, Index at) const {
    return ((sum * kWarps + warp) * columns + at) * getByteSize(product.acc);
  }

  void addPartials(const Thread &thread, Index own, ArrayRef<Value> sums,
                   Value hasEarlier) {
    auto plus = [&](Value a, Value b) { return add(e, a, b); };
    int64_t distinctLanes = isKMajor ? 1 : across;
    for (int64_t sum = 0; sum < numSums; ++sum)
      e.when(hasRow(sum < rhsSums ? sum % rows : 0), [&] {
        Value vector = sums[sum];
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
                          firstColumn + at < product.sizeN);
    e.when(exists, [&] {
      auto getTotal = [&](Index sum) {
        auto load = [&](int64_t warp) {
          return Shared(e).load(product.acc, locate(sum, e.index(warp), at));
        };
        Value total = load(0);
        for (int64_t warp = 1; warp < (isKMajor ? 1 : kWarps); ++warp)
          total = add(e, total, load(warp));
        return broadcast(e, total, 1);
      };
      Value sums = getTotal(row);
      Value ofLhs = lhs.isSummed ? getTotal(row + lhsSums) : nullptr;
      Value ofRhs = rhs.isSummed ? getTotal(e.index(rhsSums)) : nullptr;
      product.finish(rhs.free.place(getRow(row), firstColumn + at), sums, ofLhs,
                     ofRhs);
    });
  }

  Emitter &e;
  const Product &product;
  const Factor &lhs, &rhs;
  unsigned lanesLoop;
  /// A thread has a vector of sums for each row. Those of the factors follow,
  /// from these positions on.
  int64_t lhsSums, rhsSums, numSums;
  /// Of the block, and of the thread's pieces.
  Point origin;
  Index firstRow, column;
};

} // namespace

Index nvvm::countFewRowsBlocks(const Product &product) {
  Layout layout(product);
  return product.batch.size * ceilDiv(product.sizeM, layout.rows) *
         ceilDiv(product.sizeN, layout.columns);
}

Summation nvvm::getFewRowsOrder(const Product &product) {
  Layout layout(product);
  Formula pieces = ceilDiv(min(Formula::length(), kSegment),
                           layout.deep * layout.pieceDepth);
  Formula segments = ceilDiv(Formula::length(), kSegment);
  Summation order;
  if (layout.isKMajor)
    return order.addChain(pieces, "terms in each lane")
        .addTree(layout.width * kWarpSize, "lanes")
        .addChain(segments, "segments");
  int64_t threads = kWarpSize / layout.across;
  return order.addChain(pieces * layout.pieceDepth, "terms in each thread")
      .addTree(threads, "threads")
      .addChain(segments, "segments")
      .addChain(kWarps, "warps");
}

void nvvm::launchFewRows(Emitter &e, const Product &product) {
  auto emit = [&](int64_t maxRows) {
    FewRowsEmitter(e, product, maxRows).emit();
  };
  // One row has a kernel of its own, with fewer registers and the same order.
  if (Layout(product).rows == 1)
    return emit(1);
  e.when(product.sizeM <= 1, [&] { emit(1); }, [&] { emit(kMaxRows); });
}
