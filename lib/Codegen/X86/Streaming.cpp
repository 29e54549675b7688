#include "Streaming.h"

#include "Partition.h"
#include "Transpose.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

namespace {
/// The scratch memory of a strip.
struct Scratch {
  Emitter &e;
  const StreamedStrip &strip;
  int64_t lanes = strip.problem.lanes;
  const Multiplier &multiplier = strip.problem.multiplier;
  VectorType sumType = multiplier.getSumType();

  Value loadLhs(Index row, Index k) {
    return broadcast(
        e, memref::LoadOp::create(e, strip.lhs, toValues({row, k})), lanes);
  }
  Value loadSum(Index row, Index column) {
    return vector::LoadOp::create(e, sumType, strip.sums,
                                  toValues({row, strip.sumsColumn + column}));
  }
  void storeSum(Value sum, Index row, Index column) {
    vector::StoreOp::create(e, sum, strip.sums,
                            toValues({row, strip.sumsColumn + column}));
  }
  /// Zeroes `columns` sums of each row, unless they resume.
  void start(Index columns) {
    e.when(strip.resumes, nullptr, [&] {
      forEachSum(columns, [&](Index row, Index column) {
        storeSum(getZero(), row, column);
      });
    });
  }
  void forEachSum(Index columns, function_ref<void(Index, Index)> body) {
    e.loop(0, strip.rows, 1, [&](Index row) {
      e.loop(0, columns, lanes, [&](Index column) { body(row, column); });
    });
  }
  Value getZero() {
    return arith::ConstantOp::create(e, e.getZeroAttr(sumType));
  }
};
} // namespace

void StreamedStrip::emitAlongN(Emitter &e, Value segmentSums) const {
  // Their product is the number of registers that hold the right operand.
  constexpr int64_t kVectors = 2;
  int64_t together = problem.lanes < 16 ? 4 : 8;
  StreamedStrip ofSegment = *this;
  if (segmentSums) {
    ofSegment.sums = segmentSums;
    ofSegment.resumes = e.intConstant(e.getI1Type(), 0);
  }
  Scratch scratch{e, ofSegment}, totals{e, *this};
  int64_t lanes = problem.lanes;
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
      SmallVector<Value> lhs;
      for (int64_t step = 0; step < steps; ++step)
        lhs.push_back(scratch.loadLhs(row, k + step));
      for (int64_t i = 0; i < vectors; ++i) {
        Value sum = scratch.loadSum(row, column + i * lanes);
        for (int64_t step = 0; step < steps; ++step)
          sum = problem.multiplier.multiplyAdd(e, lhs[step],
                                               rhs[step * vectors + i], sum);
        scratch.storeSum(sum, row, column + i * lanes);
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
  scratch.start(columns);
  if (!segmentSums)
    return sweepAll({e.index(0), depth});
  totals.start(columns);
  forEachSpan({e.index(0), depth}, segment, [&](Span span) {
    sweepAll(span);
    totals.forEachSum(columns, [&](Index row, Index column) {
      Value total = totals.loadSum(row, column);
      totals.storeSum(
          arith::AddFOp::create(e, total, scratch.loadSum(row, column)), row,
          column);
      scratch.storeSum(scratch.getZero(), row, column);
    });
  });
}

void StreamedStrip::emitNarrow(Emitter &e) const {
  constexpr int64_t kChains = kMultiplyAddChains, kSegments = 4;
  // The chains that run side by side.
  struct Tile {
    int64_t segments, height;
    bool prefetches = true;
  };
  Scratch scratch{e, *this};
  // Sums `steps` from `k` on, and from the start of each next segment.
  auto multiply = [&](Index column, Index row, Index k, Tile tile,
                      Index steps) {
    auto [segments, height, prefetches] = tile;
    Lanes along = {problem.n, problem.lanes,
                   min(columns - column, problem.lanes)};
    SmallVector<Value> chains(segments * height, scratch.getZero());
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
              after.push_back(problem.multiplier.multiplyAdd(
                  e, scratch.loadLhs(min(row + j, rows - 1), at), rhs,
                  before[after.size()]));
          }
          return after;
        });
    for (int64_t j = 0; j < height; ++j)
      e.when(row + j < rows, [&] {
        Value total = scratch.loadSum(row + j, column);
        for (int64_t i = 0; i < segments; ++i)
          total = arith::AddFOp::create(e, total, chains[i * height + j]);
        scratch.storeSum(total, row + j, column);
      });
  };
  auto multiplyAll = [&](Span span, Tile tile) {
    e.loop(span.begin, span.end, tile.segments * segment, [&](Index k) {
      e.loop(0, columns, problem.lanes, [&](Index column) {
        e.loop(0, rows, tile.height, [&](Index row) {
          multiply(column, row, k, tile, min(depth - k, segment));
        });
      });
    });
  };
  scratch.start(columns);
  Index runsEnd =
      e.select(rows <= kChains / 2, roundDown(depth, kSegments * segment), 0);
  Span runs = {e.index(0), runsEnd};
  // One row is bound by its loads: memory serves few streams best, and in a
  // cache a prefetch only takes the place of a load.
  auto multiplyOneRow = [&] {
    e.when(
        problem.batch.size * problem.columns * problem.depth > kCachedElements,
        [&] { multiplyAll(runs, {kSegments / 2, 1}); },
        [&] { multiplyAll(runs, {kSegments, 1, /*prefetches=*/false}); });
  };
  e.when(equal(rows, 1), multiplyOneRow,
         [&] { multiplyAll(runs, {kSegments, kChains / kSegments}); });
  multiplyAll({runsEnd, depth}, {1, kChains});
}

int64_t StreamedStrip::getDotLanes(const Problem &problem) {
  VectorType type = problem.multiplier.getOperandType();
  if (type.getElementType().isInteger())
    return problem.lanes;
  return kCacheLineBits / std::max<int64_t>(type.getElementTypeBitWidth(), 32);
}

void StreamedStrip::emitDots(Emitter &e) const {
  // Enough chains of sums to keep up with the loads.
  constexpr int64_t kColumns = 4;
  Scratch scratch{e, *this};
  const Multiplier &multiplier = problem.multiplier;
  int64_t lanes = getDotLanes(problem);
  auto getZeros = [&](Type type) -> Value {
    return arith::ConstantOp::create(e, e.getZeroAttr(type));
  };
  auto add = [&](Value a, Value b) -> Value {
    if (scratch.sumType.getElementType().isInteger())
      return arith::AddIOp::create(e, a, b);
    return arith::AddFOp::create(e, a, b);
  };

  auto multiply = [&](Index row, Index column, Index k,
                      std::optional<Index> count, ValueRange before) {
    VectorType type =
        VectorType::get(lanes, multiplier.getOperandType().getElementType());
    Value left = vector::LoadOp::create(e, type, lhs, toValues({row, k}));
    if (count)
      left = arith::SelectOp::create(e, buildMask(e, lanes, *count), left,
                                     getZeros(type));
    SmallVector<Value> after;
    for (int64_t i = 0; i < kColumns; ++i) {
      Point at = advance(advance(origin, problem.k, k), problem.n,
                         min(column + i, columns - 1));
      if (!count)
        problem.rhs.prefetch(e, advance(at, problem.n, kColumns), problem.k);
      Value right = problem.rhs.load(e, at, {problem.k, lanes, count});
      after.push_back(multiplier.multiplyAdd(
          e, left, problem.rhs.widen(e, right), before[i]));
    }
    return after;
  };

  Index wholeEnd =
      roundDown(problem.rhs.countWhole(origin, problem.k, depth), lanes);
  scratch.start(columns);
  e.loop(0, columns, kColumns, [&](Index column) {
    e.loop(0, rows, 1, [&](Index row) {
      SmallVector<Value> partials(
          kColumns,
          getZeros(VectorType::get(lanes, scratch.sumType.getElementType())));
      partials =
          e.loop(0, wholeEnd, lanes, partials, [&](Index k, ValueRange before) {
            return multiply(row, column, k, std::nullopt, before);
          });
      partials = e.loop(wholeEnd, depth, lanes, partials,
                        [&](Index k, ValueRange before) {
                          return multiply(row, column, k, depth - k, before);
                        });
      for (int64_t i = 0; i < kColumns; ++i) {
        Value total = partials[i];
        for (int64_t half = lanes / 2; half > 0; half /= 2)
          total = add(slice(e, total, 0, half), slice(e, total, half, half));
        SmallVector<Value> at = toValues({row, sumsColumn + column + i});
        total = vector::ExtractOp::create(e, total, 0);
        memref::StoreOp::create(
            e, add(memref::LoadOp::create(e, sums, at), total), sums, at);
      }
    });
  });
}

/// More columns at once would hide more latency, but read memory less well.
static int64_t getStageColumns(const Problem &problem) {
  if (problem.rhs.getElementBits() >= 32)
    return kBlockMultiple;
  return std::max(kBlockMultiple, 2 * problem.lanes);
}

int64_t StreamedStrip::getStageSize(const Problem &problem) {
  return problem.rhs.getLine(problem.k) * getStageColumns(problem);
}

namespace {

/// Takes `stageColumns` columns at a time, and transposes a cache line of each.
/// Narrow elements go into the stage, and are only then multiplied, so that the
/// columns' chains of sums interleave although a register holds rows of few
/// columns. Wider ones stay in registers.
class AlongK : Scratch {
public:
  AlongK(Emitter &e, const StreamedStrip &strip, Value stage)
      : Scratch{e, strip}, stage(stage) {}

  void emit() {
    start(roundUp(strip.columns, stageColumns));
    e.loop(0, strip.columns, stageColumns, [&](Index column) {
      SmallVector<Value> sums;
      for (int64_t first = 0; first < stageColumns; first += lanes)
        sums.push_back(loadSum(zero, column + first));
      sums = multiplyAll(column, sums);
      for (int64_t i = 0; i < std::ssize(sums); ++i)
        storeSum(sums[i], zero, column + i * lanes);
    });
  }

private:
  TransposedColumns getColumns(Index first) {
    return {e,     rhs,          strip.problem.k, strip.problem.n,
            lanes, strip.origin, first,           strip.columns};
  }

  /// Where the stage has row `row` of the transposed block that starts at
  /// `step` and `first`. Rows that share a register are neighbours, which lets
  /// LLVM store it whole.
  Index locate(Index step, Index first, Index row) {
    Index place = row % (height / 2) * 2 + row / (height / 2);
    return step * stageColumns + first * height + place * width;
  }

  void fill(const TransposedColumns &columns, Index first, Index k, Index step,
            std::optional<Index> count) {
    columns.load(k + step, count,
                 [&](int64_t row, int64_t column, Value vector) {
                   vector::StoreOp::create(
                       e, vector, stage,
                       Value(locate(step, first, e.index(row)) + column));
                 });
  }

  SmallVector<Value> multiply(Index k, Index step, Index row, ValueRange sums) {
    Value lhs = loadLhs(zero, k + step + row);
    SmallVector<Value> next;
    for (int64_t column = 0; column < stageColumns; column += lanes) {
      Index at = locate(step, e.index(column / width * width), row);
      Value stored =
          vector::LoadOp::create(e, sumType.clone(rhs.getElementType()), stage,
                                 Value(at + column % width));
      next.push_back(multiplier.multiplyAdd(e, lhs, rhs.widen(e, stored),
                                            sums[next.size()]));
    }
    return next;
  }

  /// Prefetches as many lines of the next columns as a block has used, in the
  /// order of memory, which is faster than that of their use. `cursor` is a
  /// column and a k.
  SmallVector<Value> prefetch(ValueRange cursor) {
    constexpr int64_t kRun = 4;
    Index column = e.index(cursor[0]), k = e.index(cursor[1]);
    for (int64_t done = 0; done < stageColumns * height / line; done += kRun) {
      Point at = advance(strip.origin, strip.problem.n, column);
      for (int64_t i = 0; i < kRun; ++i)
        rhs.prefetch(e, advance(at, strip.problem.k, k + i * line),
                     strip.problem.k);
      Value wraps = k + kRun * line >= linesEnd;
      column = column + e.select(wraps, 1, 0);
      k = e.select(wraps, 0, k + kRun * line);
    }
    return toValues({column, k});
  }

  /// Wide elements leave the hardware time to prefetch, if a column is long
  /// enough for it to see a stream.
  SmallVector<Value> prefetchIfShort(ValueRange cursor) {
    constexpr int64_t kShortLines = 16;
    return e.choose(
        linesEnd <= kShortLines * line, cursor.getTypes(),
        [&] { return prefetch(cursor); },
        [&] { return SmallVector<Value>(cursor); });
  }

  SmallVector<Value> multiplyAll(Index column, SmallVector<Value> totals) {
    SmallVector<TransposedColumns, 2> groups;
    for (int64_t first = 0; first < stageColumns; first += width)
      groups.push_back(getColumns(column + first));

    // The state is the sums, and then the cursor.
    size_t numSums = totals.size();
    auto multiplySpan = [&](Span span, ValueRange before) {
      Index edge = min(linesEnd, span.end);
      SmallVector<Value> state =
          multiplyLines(groups, {span.begin, edge}, before);
      llvm::copy(multiplyEdge(column, {edge, span.end},
                              ValueRange(state).take_front(numSums)),
                 state.begin());
      return state;
    };
    auto addSegment = [&](Index k, ValueRange before) {
      SmallVector<Value> state(numSums, getZero());
      llvm::append_range(state, before.drop_front(numSums));
      state = multiplySpan({k, min(k + strip.segment, strip.depth)}, state);
      for (size_t i = 0; i < numSums; ++i)
        state[i] = arith::AddFOp::create(e, before[i], state[i]);
      return state;
    };
    totals.append(toValues({column + stageColumns, zero}));
    totals = strip.segment > 1
                 ? e.loop(0, strip.depth, strip.segment, totals, addSegment)
                 : multiplySpan({zero, strip.depth}, totals);
    totals.truncate(numSums);
    return totals;
  }

  SmallVector<Value> multiplyLines(ArrayRef<TransposedColumns> groups,
                                   Span span, ValueRange state) {
    size_t numSums = stageColumns / lanes;
    auto multiplyLine = [&](Index k, ValueRange outer) {
      for (int64_t i = 0; i < std::ssize(groups); ++i)
        for (int64_t step = 0; step < line; step += height)
          fill(groups[i], e.index(i * width), k, e.index(step), std::nullopt);
      return e.loop(0, line, height, outer, [&](Index step, ValueRange inner) {
        SmallVector<Value> next(inner.take_front(numSums));
        for (int64_t row = 0; row < height; ++row)
          next = multiply(k, step, e.index(row), next);
        next.append(prefetch(inner.drop_front(numSums)));
        return next;
      });
    };
    auto multiplyInRegisters = [&](Index k, ValueRange before) {
      SmallVector<Value> next(before);
      for (int64_t step = 0; step < line; step += height) {
        llvm::copy(prefetchIfShort(ArrayRef(next).drop_front(numSums)),
                   next.begin() + numSums);
        for (int64_t i = 0; i < std::ssize(groups); ++i)
          groups[i].load(k + step, std::nullopt,
                         [&](int64_t row, int64_t column, Value vector) {
                           Value &sum = next[(i * width + column) / lanes];
                           sum = multiplier.multiplyAdd(
                               e, loadLhs(zero, k + step + row),
                               rhs.widen(e, vector), sum);
                           multiplier.pinOrder(e, sum);
                         });
      }
      return next;
    };
    if (rhs.getElementBits() >= 32)
      return e.loop(span.begin, span.end, line, state, multiplyInRegisters);
    return e.loop(span.begin, span.end, line, state, multiplyLine);
  }

  SmallVector<Value> multiplyEdge(Index column, Span span, ValueRange sums) {
    return e.loop(
        span.begin, span.end, height, sums, [&](Index k, ValueRange outer) {
          Index count = min(span.end - k, height);
          e.loop(0, stageColumns, width, [&](Index first) {
            fill(getColumns(column + first), first, k, zero, count);
          });
          return e.loop(0, count, 1, outer, [&](Index row, ValueRange inner) {
            return multiply(k, zero, row, inner);
          });
        });
  }

  Value stage;
  const Factor &rhs = strip.problem.rhs;
  int64_t stageColumns = getStageColumns(strip.problem);
  /// The size of a transposed block, and the elements of a cache line.
  int64_t height = TransposedColumns::getHeight(rhs);
  int64_t width = TransposedColumns::getWidth(rhs, lanes);
  int64_t line = rhs.getLine(strip.problem.k);
  Index zero = e.index(0);
  Index linesEnd = roundDown(
      rhs.countWhole(strip.origin, strip.problem.k, strip.depth), line);
};

} // namespace

void StreamedStrip::emitAlongK(Emitter &e, Value stage) const {
  AlongK(e, *this, stage).emit();
}
