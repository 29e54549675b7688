#include "mp/Support/SumTree.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::mp;

template <typename CountOp>
static Index countBits(Index value) {
  Emitter &e = value.getEmitter();
  Value count =
      e.createOrFold<CountOp>(e.convertInteger(value, e.getI64Type()));
  return e.index(getAsOpFoldResult(
      e.createOrFold<arith::IndexCastOp>(e.getIndexType(), count)));
}

// The minimum changes nothing, but shows a bound to the planner of scratch.
Index SumTree::countSlots() const {
  Index zeros = countBits<math::CountLeadingZerosOp>(leaves);
  return min(leaves, leaves.getEmitter().index(64) - zeros);
}

// Each set bit of the leaf's number is a full subtree that waits.
Index SumTree::getSlot(Index leaf) { return countBits<math::CtPopOp>(leaf); }

Index SumTree::countMerges(Index leaf) const {
  Emitter &e = leaf.getEmitter();
  if (leaves.getConstant() == 1)
    return e.index(0);
  Index bottom = e.select(leaf + 1 < leaves, getSlot(leaf + 1) - 1, 0);
  return getSlot(leaf) - bottom;
}

void SumTree::merge(Index leaf, function_ref<void(Index)> add) const {
  if (leaves.getConstant() == 1)
    return;
  Emitter &e = leaf.getEmitter();
  Index top = getSlot(leaf);
  e.loop(0, countMerges(leaf), 1, [&](Index done) { add(top - done); });
}

SmallVector<Value>
SumTree::merge(Index leaf, ValueRange sums,
               function_ref<SmallVector<Value>(Index, ValueRange)> add) const {
  Index top = getSlot(leaf);
  return leaf.getEmitter().loop(
      0, countMerges(leaf), 1, sums,
      [&](Index done, ValueRange right) { return add(top - 1 - done, right); });
}

Index mp::floorToPowerOfTwo(Index x) {
  Index one = x.getEmitter().index(1);
  return one << (SumTree{max(x, 1)}.countSlots() - 1);
}
