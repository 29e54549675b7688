#include "BlockedOrder.h"

#include "Tile.h"
#include "mp/Analysis/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// The most thread blocks in a launch that needs scratch: dozens for each
/// multiprocessor. Local memory is no alternative, as the driver would reserve
/// the tallest tree for every thread that the chip can hold.
constexpr int64_t kBlocksWithScratch = 4096;

BlockedOrder::BlockedOrder(Emitter &e, const Problem &problem,
                           const Schedule &schedule)
    : e(e), problem(problem),
      isBlocked(!getTraits(schedule.tile).usesTensorCores &&
                sumsInBlocks(problem.accType)),
      slotSize(schedule.blockM * schedule.blockN), groups{e.index(1)},
      numSlots(unset(e)) {
  if (isBlocked)
    groups.leaves = max(ceilDiv(problem.sizeK, kGroupTerms), 1);
  numSlots = groups.countSlots() - 1;
}

void BlockedOrder::launch(const Grid &grid,
                          function_ref<void(const Thread &, Index)> body) {
  auto launchFrom = [&](Index first, Index count) {
    Grid part = grid;
    part.blocks = count;
    nvvm::launch(e, part, [&](const Thread &thread) {
      body(thread, first + thread.block);
    });
  };
  Index blocks = grid.blocks.resolve(e);
  if (groups.leaves.getConstant() == 1)
    return launchFrom(e.index(0), blocks);
  Index most = min(blocks, kBlocksWithScratch);
  scratch = e.allocate(problem.accType, most * numSlots, slotSize);
  Index atOnce = max(e.select(numSlots > 0, most, blocks), 1);
  e.loop(0, blocks, atOnce,
         [&](Index first) { launchFrom(first, min(blocks - first, atOnce)); });
}

SmallVector<Value> BlockedOrder::sum(const Thread &thread, ValueRange zeros,
                                     ValueRange state, Chain chain) const {
  size_t count = zeros.size();
  auto restart = [&](ValueRange rest) {
    return llvm::to_vector(llvm::concat<Value>(zeros, rest));
  };
  auto sumGroup = [&](Index begin, Index end, ValueRange start) {
    return e.loop(
        begin, end, kBlockTerms, start, [&](Index k, ValueRange before) {
          SmallVector<Value> after = chain(k, min(k + kBlockTerms, end),
                                           restart(before.drop_front(count)));
          for (size_t i = 0; i < count; ++i)
            after[i] = add(e, before[i], after[i]);
          return after;
        });
  };
  auto addGroup = [&](Index group, ValueRange before) {
    Index begin = group * kGroupTerms;
    SmallVector<Value> after =
        sumGroup(begin, min(begin + kGroupTerms, problem.sizeK),
                 restart(before.drop_front(count)));

    GlobalAccess waiting(scratch, e.getMultiDimIdentityMap(2));
    Lanes lanes = {1, countLanes(zeros[0])};
    auto locate = [&](Index slot, int64_t i) -> Point {
      return {thread.block * numSlots + slot,
              (thread.numThreads * i + thread.id) * lanes.width};
    };
    SmallVector<Value> merged =
        groups.merge(group, ValueRange(after).take_front(count),
                     [&](Index slot, ValueRange right) {
                       SmallVector<Value> accs;
                       for (auto [i, own] : llvm::enumerate(right))
                         accs.push_back(add(
                             e, waiting.load(e, locate(slot, i), lanes), own));
                       return accs;
                     });
    e.when(group + 1 < groups.leaves, [&] {
      Index slot = groups.getMergedSlot(group);
      for (auto [i, own] : llvm::enumerate(merged))
        waiting.store(e, own, locate(slot, i), lanes);
    });
    llvm::copy(merged, after.begin());
    return after;
  };

  SmallVector<Value> result = restart(state);
  if (scratch)
    result = e.loop(0, groups.leaves, 1, result, addGroup);
  else if (isBlocked)
    result = sumGroup(e.index(0), problem.sizeK, result);
  else
    result = chain(e.index(0), problem.sizeK, result);
  result.truncate(count);
  return result;
}
