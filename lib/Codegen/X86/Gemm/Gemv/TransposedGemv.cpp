// The GEMV kernel for one row and a right operand that is contiguous along K.
// Lanes run along N, as in a larger batch, so the result is batch-invariant.

#include "Gemv.h"

#include "../../Threading/Partition.h"
#include "../Packing/Transpose.h"

using namespace mlir;
using namespace mlir::mp;

/// More columns at once would hide more latency, but read memory less well.
static int64_t getStageColumns(const Problem &problem) {
  if (problem.rhs.getElementBits() >= 32)
    return kBlockMultiple;
  return std::max(kBlockMultiple, 2 * problem.lanes);
}

int64_t Gemv::getStageSize(const Problem &problem) {
  return problem.rhs.getLine(problem.k) * getStageColumns(problem);
}

namespace {

/// Takes `stageColumns` columns at a time, and transposes a cache line of each.
/// Wide elements stay in registers. A register of narrow ones covers few
/// columns, so those are first collected in the stage: multiplying from there
/// interleaves the accumulators of all columns.
class AlongK : Gemv {
public:
  AlongK(const Gemv &gemv, Value stage) : Gemv(gemv), stage(stage) {}

  void emit() {
    linesEnd = roundDown(rhs.countWhole(origin, problem.k, stepsK), line);
    start(roundUp(columns, stageColumns));
    e.loop(0, columns, stageColumns, [&](Index column) {
      SmallVector<Value> accs;
      for (int64_t first = 0; first < stageColumns; first += lanes)
        accs.push_back(loadAcc(zero, column + first));
      accs = multiplyAll(column, accs);
      for (int64_t i = 0; i < std::ssize(accs); ++i)
        storeAcc(accs[i], zero, column + i * lanes);
    });
  }

private:
  TransposedColumns getColumns(Index first) {
    return {e, rhs, problem.k, problem.n, lanes, origin, first, columns};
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
    columns.load(
        k + step, count, [&](int64_t row, int64_t column, Value vector) {
          e.store(vector, stage, locate(step, first, e.index(row)) + column);
        });
  }

  SmallVector<Value> multiply(Index k, Index step, Index row, ValueRange accs) {
    Value lhs = loadLhs(zero, k + step + row);
    SmallVector<Value> next;
    for (int64_t column = 0; column < stageColumns; column += lanes) {
      Index at = locate(step, e.index(column / width * width), row);
      Value stored = loadVector(e, stage, at + column % width, lanes);
      next.push_back(
          dot.multiplyAdd(e, lhs, rhs.widen(e, stored), accs[next.size()]));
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
      Point at = advance(origin, problem.n, column);
      for (int64_t i = 0; i < kRun; ++i)
        rhs.prefetch(e, advance(at, problem.k, k + i * line), problem.k);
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
    return e.computeIf(linesEnd <= kShortLines * line, cursor,
                       [&] { return prefetch(cursor); });
  }

  SmallVector<Value> multiplyAll(Index column, SmallVector<Value> totals) {
    SmallVector<TransposedColumns, 2> groups;
    for (int64_t first = 0; first < stageColumns; first += width)
      groups.push_back(getColumns(column + first));

    // The state is the accumulators, and then the prefetch cursor.
    size_t numAccs = totals.size();
    auto multiplySpan = [&](Span span, ValueRange before) {
      Index edge = min(linesEnd, span.end);
      SmallVector<Value> state =
          multiplyLines(groups, {span.begin, edge}, before);
      llvm::copy(multiplyEdge(column, {edge, span.end},
                              ValueRange(state).take_front(numAccs)),
                 state.begin());
      return state;
    };
    auto addSegment = [&](Index k, ValueRange before) {
      SmallVector<Value> state(numAccs, getZero());
      llvm::append_range(state, before.drop_front(numAccs));
      state = multiplySpan({k, min(k + segment, stepsK)}, state);
      for (size_t i = 0; i < numAccs; ++i)
        state[i] = add(e, before[i], state[i]);
      return state;
    };
    // A block of two groups does not resume, so each is summed from zero.
    auto addGroup = [&](Index k, ValueRange before) {
      Value isFirst = equal(k, 0);
      SmallVector<Value> state(before), earlier;
      for (Value &acc : MutableArrayRef(state).take_front(numAccs)) {
        earlier.push_back(e.where(isFirst, getZero(), acc));
        acc = e.where(isFirst, acc, getZero());
      }
      state =
          e.loop(k, min(k + *groupSteps, stepsK), segment, state, addSegment);
      for (size_t i = 0; i < numAccs; ++i)
        state[i] = add(e, earlier[i], state[i]);
      return state;
    };
    totals.append(toValues({column + stageColumns, zero}));
    totals = groupSteps ? e.loop(0, stepsK, *groupSteps, totals, addGroup)
                        : multiplySpan({zero, stepsK}, totals);
    totals.truncate(numAccs);
    return totals;
  }

  SmallVector<Value> multiplyLines(ArrayRef<TransposedColumns> groups,
                                   Span span, ValueRange state) {
    size_t numAccs = stageColumns / lanes;
    auto multiplyLine = [&](Index k, ValueRange outer) {
      for (int64_t i = 0; i < std::ssize(groups); ++i)
        for (int64_t step = 0; step < line; step += height)
          fill(groups[i], e.index(i * width), k, e.index(step), std::nullopt);
      return e.loop(0, line, height, outer, [&](Index step, ValueRange inner) {
        SmallVector<Value> next(inner.take_front(numAccs));
        for (int64_t row = 0; row < height; ++row)
          next = multiply(k, step, e.index(row), next);
        next.append(prefetch(inner.drop_front(numAccs)));
        return next;
      });
    };
    auto multiplyInRegisters = [&](Index k, ValueRange before) {
      SmallVector<Value> next(before);
      // A line is read at once, as the columns may share a set of the cache.
      for (int64_t i = 0, loads = 0; i < std::ssize(groups); ++i) {
        for (int64_t step = 0; step < line; step += height) {
          if (loads++ % std::ssize(groups) == 0)
            llvm::copy(prefetchIfShort(ArrayRef(next).drop_front(numAccs)),
                       next.begin() + numAccs);
          groups[i].load(k + step, std::nullopt,
                         [&](int64_t row, int64_t column, Value vector) {
                           Value &acc = next[(i * width + column) / lanes];
                           acc =
                               dot.multiplyAdd(e, loadLhs(zero, k + step + row),
                                               rhs.widen(e, vector), acc);
                           dot.pinOrder(e, acc);
                         });
        }
      }
      return next;
    };
    if (rhs.getElementBits() >= 32)
      return e.loop(span.begin, span.end, line, state, multiplyInRegisters);
    return e.loop(span.begin, span.end, line, state, multiplyLine);
  }

  SmallVector<Value> multiplyEdge(Index column, Span span, ValueRange accs) {
    return e.loop(
        span.begin, span.end, height, accs, [&](Index k, ValueRange outer) {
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
  const GemmOperand &rhs = problem.rhs;
  int64_t stageColumns = getStageColumns(problem);
  /// The size of a transposed block, and the elements of a cache line.
  int64_t height = TransposedColumns::getHeight(rhs);
  int64_t width = TransposedColumns::getWidth(rhs, lanes);
  int64_t line = rhs.getLine(problem.k);
  Index zero = e.index(0), linesEnd = unset(e);
};

} // namespace

void Gemv::emitAlongK(Value stage) const { AlongK(*this, stage).emit(); }
