#include "Gemv.h"

#include "../../Threading/Partition.h"

using namespace mlir;
using namespace mlir::mp;

void Gemv::start(Index width) const {
  e.when(resumes, nullptr, [&] {
    forEachAcc(width, [&](Index row, Index column) {
      storeAcc(getZero(), row, column);
    });
  });
}

void Gemv::forEachAcc(Index width,
                      function_ref<void(Index, Index)> body) const {
  e.loop(0, rows, 1, [&](Index row) {
    e.loop(0, width, lanes, [&](Index column) { body(row, column); });
  });
}

void Gemv::emitAlongN(Value segmentAccs) const {
  // Their product is the number of registers that hold the right operand.
  constexpr int64_t kVectors = 2;
  int64_t together = lanes < 16 ? 4 : 8;
  Gemv ofSegment = *this;
  if (segmentAccs) {
    ofSegment.accs = segmentAccs;
    ofSegment.resumes = e.boolConstant(false);
  }
  bool hasOneRow = rows.getConstant() == 1;

  auto multiply = [&](Index k, int64_t steps, Index column, int64_t vectors,
                      std::optional<Index> count) {
    SmallVector<Value> rhs;
    for (int64_t step = 0; step < steps; ++step) {
      Point at =
          advance(advance(origin, problem.k, k + step), problem.n, column);
      // One row keeps the hardware prefetcher busy by itself.
      if (!count && !hasOneRow)
        problem.rhs.prefetch(e, advance(at, problem.k, steps), problem.n);
      for (int64_t i = 0; i < vectors; ++i)
        rhs.push_back(problem.rhs.widen(
            e, problem.rhs.load(e, advance(at, problem.n, i * lanes),
                                {problem.n, lanes, count})));
    }
    auto multiplyRow = [&](Index row) {
      SmallVector<Value> left;
      for (int64_t step = 0; step < steps; ++step)
        left.push_back(loadLhs(row, k + step));
      for (int64_t i = 0; i < vectors; ++i) {
        Value acc = ofSegment.loadAcc(row, column + i * lanes);
        for (int64_t step = 0; step < steps; ++step)
          acc = dot.multiplyAdd(e, left[step], rhs[step * vectors + i], acc);
        ofSegment.storeAcc(acc, row, column + i * lanes);
      }
    };
    hasOneRow ? multiplyRow(e.index(0)) : e.loop(0, rows, 1, multiplyRow);
  };
  Index wholeEnd = roundDown(columns, kVectors * lanes);
  auto sweep = [&](Index k, int64_t steps) {
    e.loop(0, wholeEnd, kVectors * lanes, [&](Index column) {
      multiply(k, steps, column, kVectors, std::nullopt);
    });
    e.loop(wholeEnd, columns, lanes, [&](Index column) {
      multiply(k, steps, column, 1, min(columns - column, lanes));
    });
  };
  auto sweepAll = [&](Span span) {
    Index stepsEnd = roundDown(span.end, together);
    e.loop(span.begin, stepsEnd, together,
           [&](Index k) { sweep(k, together); });
    e.loop(stepsEnd, span.end, 1, [&](Index k) { sweep(k, 1); });
  };
  ofSegment.start(columns);
  if (!segmentAccs)
    return sweepAll({e.index(0), stepsK});
  start(columns);
  forEachSpan({e.index(0), stepsK}, segment, [&](Span span) {
    sweepAll(span);
    forEachAcc(columns, [&](Index row, Index column) {
      Value total = loadAcc(row, column);
      storeAcc(add(e, total, ofSegment.loadAcc(row, column)), row, column);
      ofSegment.storeAcc(getZero(), row, column);
    });
  });
}

void Gemv::emitNarrow() const {
  constexpr int64_t kChains = kMultiplyAddChains, kSegments = 4;
  // The chains that run side by side.
  struct Tile {
    int64_t segments, height;
    bool prefetches = true;
  };
  // Sums `steps` from `k` on, and from the start of each next segment.
  auto multiply = [&](Index column, Index row, Index k, Tile tile,
                      Index steps) {
    auto [segments, height, prefetches] = tile;
    Lanes along = {problem.n, lanes, min(columns - column, lanes)};
    SmallVector<Value> chains(segments * height, getZero());
    chains =
        e.loop(k, k + steps, 1, chains, [&](Index step, ValueRange before) {
          SmallVector<Value> after;
          for (int64_t i = 0; i < segments; ++i) {
            Index at = step + i * segment;
            Point from =
                advance(advance(origin, problem.k, at), problem.n, column);
            // In a batch of small matrices, this reaches into the next ones.
            if (prefetches)
              problem.rhs.prefetch(
                  e, advance(from, problem.k, segments * segment), problem.n);
            Value rhs = problem.rhs.widen(e, problem.rhs.load(e, from, along));
            for (int64_t j = 0; j < height; ++j)
              after.push_back(
                  dot.multiplyAdd(e, loadLhs(min(row + j, rows - 1), at), rhs,
                                  before[after.size()]));
          }
          return after;
        });
    for (int64_t j = 0; j < height; ++j)
      e.when(row + j < rows, [&] {
        Value total = loadAcc(row + j, column);
        for (int64_t i = 0; i < segments; ++i)
          total = add(e, total, chains[i * height + j]);
        storeAcc(total, row + j, column);
      });
  };
  auto multiplyAll = [&](Span span, Tile tile) {
    e.loop(span.begin, span.end, tile.segments * segment, [&](Index k) {
      e.loop(0, columns, lanes, [&](Index column) {
        e.loop(0, rows, tile.height, [&](Index row) {
          multiply(column, row, k, tile, min(stepsK - k, segment));
        });
      });
    });
  };
  start(columns);
  Index runsEnd =
      e.select(rows <= kChains / 2, roundDown(stepsK, kSegments * segment), 0);
  Span runs = {e.index(0), runsEnd};
  // One row is bound by its loads: memory serves few streams best, and in a
  // cache a prefetch only takes the place of a load.
  auto multiplyOneRow = [&] {
    e.when(
        problem.batch.size * problem.sizeN * problem.stepsK > kCachedElements,
        [&] { multiplyAll(runs, {kSegments / 2, 1}); },
        [&] { multiplyAll(runs, {kSegments, 1, /*prefetches=*/false}); });
  };
  e.when(equal(rows, 1), multiplyOneRow,
         [&] { multiplyAll(runs, {kSegments, kChains / kSegments}); });
  multiplyAll({runsEnd, stepsK}, {1, kChains});
}

int64_t Gemv::getDotLanes(const Problem &problem) {
  VectorType type = problem.dot.getOperandType();
  if (type.getElementType().isInteger())
    return problem.lanes;
  return kCacheLineBits / std::max<int64_t>(type.getElementTypeBitWidth(), 32);
}

void Gemv::emitDots() const {
  // Enough independent accumulators to keep up with the loads.
  constexpr int64_t kColumns = 4;
  int64_t width = getDotLanes(problem);
  auto plus = [&](Value a, Value b) { return add(e, a, b); };

  auto multiply = [&](Index row, Index column, Index k,
                      std::optional<Index> count, ValueRange before) {
    Value left = loadVector(e, lhs, {row, k}, width);
    if (count)
      left = e.where(buildMask(e, width, *count), left, e.zero(left.getType()));
    SmallVector<Value> after;
    for (int64_t i = 0; i < kColumns; ++i) {
      Point at = advance(advance(origin, problem.k, k), problem.n,
                         min(column + i, columns - 1));
      if (!count)
        problem.rhs.prefetch(e, advance(at, problem.n, kColumns), problem.k);
      Value right = problem.rhs.load(e, at, {problem.k, width, count});
      after.push_back(
          dot.multiplyAdd(e, left, problem.rhs.widen(e, right), before[i]));
    }
    return after;
  };

  Index wholeEnd =
      roundDown(problem.rhs.countWhole(origin, problem.k, stepsK), width);
  start(columns);
  e.loop(0, columns, kColumns, [&](Index column) {
    e.loop(0, rows, 1, [&](Index row) {
      SmallVector<Value> partials(
          kColumns, e.zero(VectorType::get(width, problem.op.getAccType())));
      partials =
          e.loop(0, wholeEnd, width, partials, [&](Index k, ValueRange before) {
            return multiply(row, column, k, std::nullopt, before);
          });
      partials = e.loop(wholeEnd, stepsK, width, partials,
                        [&](Index k, ValueRange before) {
                          return multiply(row, column, k, stepsK - k, before);
                        });
      for (int64_t i = 0; i < kColumns; ++i) {
        Value total = reduceVector(e, partials[i], plus);
        Point at = {row, accColumn + column + i};
        e.store(plus(e.load(accs, at), total), accs, at);
      }
    });
  });
}
