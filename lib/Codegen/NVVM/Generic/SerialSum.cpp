// The reduction loops stay a nest, since finding a term by its number would
// take a division for each of them:
//
//   for each point of the reduction loops
//     if the block is full: add it to the group
//       if the group is full: merge it into the tree
//     block += term

#include "SerialSum.h"

#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Support/SumTree.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

namespace {
class SerialSum {
public:
  SerialSum(Emitter &e, Type acc, const LoopGroup &reduced,
            function_ref<Value(const Point &)> getTerm)
      : e(e), reduced(reduced), getTerm(getTerm), zero(e.floatConstant(acc, 0)),
        tree{ceilDiv(reduced.size, kGroupTerms)} {}

  Value emit(const Point &point) {
    int64_t mostGroups =
        tree.leaves.getConstant().value_or(INT64_MAX / kGroupTerms);
    // A vector needs no buffer that a thread would have to own.
    Value stack = broadcast(e, zero, llvm::bit_width<uint64_t>(mostGroups | 1));
    SmallVector<Value> state =
        emitLoops(point, 0, ValueRange{zero, zero, stack, e.index(0)});
    return merge(tree.leaves - 1, add(e, state[kGroup], state[kBlock]),
                 state[kStack]);
  }

private:
  /// What the loops carry.
  enum : uint8_t { kBlock, kGroup, kStack, kCount };

  Value merge(Index group, Value sum, Value stack) {
    return tree.merge(group, sum, [&](Index slot, ValueRange right) {
      return SmallVector{add(
          e, vector::ExtractOp::create(e, stack, slot.getFolded()), right[0])};
    })[0];
  }

  /// Runs `close` on the state if its terms have just filled a part of `size`.
  SmallVector<Value> closeIfFull(int64_t size, ValueRange state,
                                 function_ref<SmallVector<Value>()> close) {
    Index count = e.index(state[kCount]);
    Value isFull =
        e.both(reduced.size > size, e.both(equal(count % size, 0), count > 0));
    return e.computeIf(isFull, state, close);
  }

  SmallVector<Value> startTerm(ValueRange before) {
    return closeIfFull(kBlockTerms, before, [&] {
      SmallVector<Value> state(before);
      state[kGroup] = add(e, state[kGroup], std::exchange(state[kBlock], zero));
      return closeIfFull(kGroupTerms, state, [&] {
        SmallVector<Value> after(state);
        Index group = e.index(state[kCount]) / kGroupTerms - 1;
        Value sum =
            merge(group, std::exchange(after[kGroup], zero), state[kStack]);
        after[kStack] = vector::InsertOp::create(
            e, sum, state[kStack], tree.getMergedSlot(group).getFolded());
        return after;
      });
    });
  }

  SmallVector<Value> emitLoops(const Point &point, size_t depth,
                               ValueRange before) {
    if (depth < reduced.loops.size())
      return e.loop(0, reduced.sizes[depth], 1, before,
                    [&](Index i, ValueRange state) {
                      return emitLoops(advance(point, reduced.loops[depth], i),
                                       depth + 1, state);
                    });
    SmallVector<Value> state = startTerm(before);
    state[kBlock] = add(e, state[kBlock], getTerm(point));
    state[kCount] = e.index(state[kCount]) + 1;
    return state;
  }

  Emitter &e;
  const LoopGroup &reduced;
  function_ref<Value(const Point &)> getTerm;
  Value zero;
  SumTree tree;
};
} // namespace

Value nvvm::sumSerially(Emitter &e, Type acc, const LoopGroup &loops,
                        const Point &point,
                        function_ref<Value(const Point &)> getTerm) {
  return SerialSum(e, acc, loops, getTerm).emit(point);
}
