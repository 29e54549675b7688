// The mp-lower-nvvm-sort pass: a radix sort from the lowest digit up, with
// three launches for each digit and no atomics.
//
//   count     each warp counts the digits in its segment of the words
//   offsets   for each digit, a warp turns those counts into running sums
//   scatter   each warp counts again from there, which gives each word's place

#include "mp/Codegen/NVVM/Passes.h"

#include "../Utils/Dialects.h"
#include "Segments.h"
#include "mp/Support/Bits.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERNVVMSORTPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

constexpr int64_t kDigitBits = 8, kDigits = 1 << kDigitBits;
constexpr int64_t kCounterBytes = 8;

namespace {
class SortEmitter {
public:
  explicit SortEmitter(SortOp op)
      : op(op), e(op), size(e.dim(op.getWords(), 0)), segments(size) {}

  void emit() {
    // Its last row has each digit's total.
    counts = e.allocate(e.getIndexType(), segments.getCount() + 1, kDigits);
    Index low = e.index(op.getLow()), high = e.index(op.getHigh());
    Index rounds =
        e.select(size > 1, ceilDiv(max(high - low, 0), kDigitBits), 0);
    e.loop(0, rounds, 1, [&](Index round) {
      Index shift = low + round * kDigitBits;
      Round current = {equal(round % 2, 0), shift,
                       min(high - shift, kDigitBits)};
      emitCount(current);
      emitOffsets();
      emitScatter(current);
    });
    launchEach(e, "sort_copy", rounds % 2 * size, [&](Index i) {
      e.store(e.load(op.getSpare(), i), op.getWords(), i);
    });
  }

private:
  struct Round {
    /// The words go back and forth between the two buffers.
    Value readsWords;
    Index shift, bits;
  };

  Value add(Value a, Value b) { return e.index(a) + e.index(b); }

  Grid getGrid(StringRef name) const {
    // Lanes past the end count a further digit.
    return {name, segments.getCount(), kWarpSize,
            (kDigits + 1) * kCounterBytes};
  }

  /// Gives each word the value of its digit's counter, and adds one to that.
  void countInOrder(const Thread &thread, const Round &round,
                    function_ref<void(Value, Index)> visit) {
    Shared counters(e);
    counters.store(e.index(0), e.index(kDigits * kCounterBytes));
    syncWarp(e);
    segments.walk(thread, {}, [&](Index i, Value isInside, ValueRange) {
      auto readFrom = [&](Value memref) {
        return e.load(memref, min(i, size - 1));
      };
      Bits word(e, e.choose(
                       round.readsWords, e.getI64Type(),
                       [&] { return readFrom(op.getWords()); },
                       [&] { return readFrom(op.getSpare()); }));
      Bits one = word.constant(1);
      Bits digit =
          (word >> Bits(round.shift, 64) & (one << Bits(round.bits, 64)) - 1)
              .where(isInside, kDigits)
              .truncate(32);
      Bits peers(e, matchLanes(e, digit));
      Bits lowerLanes = (peers.constant(1) << Bits(thread.id, 32)) - 1;
      Index rank = e.toIndex(math::CtPopOp::create(e, peers & lowerLanes));
      Index at = e.toIndex(digit) * kCounterBytes;
      Index before = e.index(counters.load(e.getIndexType(), at));
      syncWarp(e);
      e.when(equal(rank, 0), [&] {
        counters.store(before + e.toIndex(math::CtPopOp::create(e, peers)), at);
      });
      syncWarp(e);
      if (visit)
        e.when(isInside, [&] { visit(word, before + rank); });
      return SmallVector<Value>();
    });
  }

  void emitCount(const Round &round) {
    launch(e, getGrid("sort_count"), [&](const Thread &thread) {
      Shared counters(e);
      e.loop(thread.id, kDigits, kWarpSize, [&](Index digit) {
        counters.store(e.index(0), digit * kCounterBytes);
      });
      countInOrder(thread, round, nullptr);
      e.loop(thread.id, kDigits, kWarpSize, [&](Index digit) {
        e.store(counters.load(e.getIndexType(), digit * kCounterBytes), counts,
                {thread.block, digit});
      });
    });
  }

  /// Gives `write` the sum of the terms before each of `count`, and returns
  /// that of all. A lane takes several neighbours, whose loads overlap.
  Index emitRunningSums(Index lane, Index count,
                        function_ref<Value(Index)> read,
                        function_ref<void(Index, Value)> write) {
    constexpr int64_t kPerLane = kDigits / kWarpSize;
    Value zero = e.index(0);
    auto step = [&](Index first, Value carry) {
      Index own = first + lane * kPerLane;
      SmallVector<Value> sums = {zero};
      for (int64_t i = 0; i < kPerLane; ++i)
        sums.push_back(
            e.computeIf(own + i < count, zero, [&] { return read(own + i); }));
      for (int64_t i = 1; i <= kPerLane; ++i)
        sums[i] = add(sums[i - 1], sums[i]);
      auto [before, total] = scanOverLanes(
          lane, sums.back(), zero, [&](Value a, Value b) { return add(a, b); });
      Value start = add(carry, before);
      for (int64_t i = 0; i < kPerLane; ++i)
        e.when(own + i < count, [&] { write(own + i, add(start, sums[i])); });
      return add(carry, total);
    };
    return e.index(e.carry(0, count, kWarpSize * kPerLane, zero, step));
  }

  void emitOffsets() {
    launch(e, {"sort_offsets", kDigits, kWarpSize}, [&](const Thread &thread) {
      Index last = segments.getCount();
      Index total = emitRunningSums(
          thread.id, last,
          [&](Index i) { return e.load(counts, {i, thread.block}); },
          [&](Index i, Value sum) { e.store(sum, counts, {i, thread.block}); });
      e.when(equal(thread.id, 0),
             [&] { e.store(total, counts, {last, thread.block}); });
    });
  }

  void emitScatter(const Round &round) {
    launch(e, getGrid("sort_scatter"), [&](const Thread &thread) {
      Shared counters(e);
      emitRunningSums(
          thread.id, e.index(kDigits),
          [&](Index digit) {
            return e.load(counts, {segments.getCount(), digit});
          },
          [&](Index digit, Value lower) {
            counters.store(add(lower, e.load(counts, {thread.block, digit})),
                           digit * kCounterBytes);
          });
      countInOrder(thread, round, [&](Value word, Index place) {
        e.when(
            round.readsWords, [&] { e.store(word, op.getSpare(), place); },
            [&] { e.store(word, op.getWords(), place); });
      });
    });
  }

  SortOp op;
  Emitter e;
  Index size;
  Segments segments;
  /// By segment and digit.
  Value counts;
};

struct LowerNVVMSortPass
    : Launching<mp::impl::LowerNVVMSortPassBase<LowerNVVMSortPass>> {
  void runOnOperation() override {
    getOperation().walk([](SortOp op) {
      SortEmitter(op).emit();
      // Those of the CPU's sort are not needed.
      Operation *counters = op.getCounters().getDefiningOp();
      op.erase();
      if (counters && counters->use_empty())
        counters->erase();
    });
  }
};
} // namespace
