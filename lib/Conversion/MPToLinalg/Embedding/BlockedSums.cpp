#include "BlockedSums.h"

#include "mp/Analysis/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;

static Float addItems(Emitter &e, Value start, Index begin, Index end,
                      int64_t step, AddItem add) {
  auto body = [&](Index i, Value before) { return add(Float(e, before), i); };
  return {e, e.carry(begin, end, step, start, body)};
}

Float mp::sumChain(Emitter &e, Type acc, Index begin, Index end, AddItem add) {
  return addItems(e, e.floatConstant(acc, 0), begin, end, 1, add);
}

Float mp::sumBlocks(Emitter &e, Type acc, Index begin, Index end, AddItem add) {
  return addItems(e, e.floatConstant(acc, 0), begin, end, kBlockTerms,
                  [&](Float sum, Index first) {
                    return sum + sumChain(e, acc, first,
                                          min(first + kBlockTerms, end), add);
                  });
}

Float GroupTree::addWaiting(Index group, Index column, Float sum) const {
  Emitter &e = group.getEmitter();
  auto add = [&](Index slot, ValueRange right) -> SmallVector<Value> {
    return {Float(e, e.load(buffer, {firstRow + slot, column})) + right[0]};
  };
  return {e, merge(group, Value(sum), add).front()};
}

void GroupTree::addGroups(Index count, Index width,
                          function_ref<Float(Index, Index)> sumGroup) const {
  Emitter &e = count.getEmitter();
  e.loop(0, count, 1, [&](Index group) {
    Value row = buildRow(e, buffer,
                         {firstRow + getMergedSlot(group), e.index(0)}, width);
    fillRow(e, row,
            [&](Index d) { return addWaiting(group, d, sumGroup(group, d)); });
  });
}
