// The blocked order in a tiled kernel. A thread keeps the accumulators of the
// block and of the group in registers. Finished groups wait in scratch.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_BLOCKEDORDER_H
#define MP_LIB_CODEGEN_NVVM_GEMM_BLOCKEDORDER_H

#include "../Utils/Launch.h"
#include "Problem.h"
#include "Schedule.h"
#include "mp/Support/SumTree.h"

namespace mlir::mp::nvvm {

/// Leaves one chain for tensor cores, and for an accumulator that does not take
/// that order.
class BlockedOrder {
public:
  /// Adds the products from `begin` up to `end` to the accumulators at the
  /// front of `start`. The values after those are a state that it passes on.
  using Chain = function_ref<SmallVector<Value>(Index begin, Index end,
                                                ValueRange start)>;

  BlockedOrder(Emitter &e, const Problem &problem, const Schedule &schedule);

  /// Runs `body` with the number of each thread block of `grid`, in as many
  /// launches as keep the scratch small.
  void launch(const Grid &grid, function_ref<void(const Thread &, Index)> body);

  /// In that body: the thread's sums over all of K.
  SmallVector<Value> sum(const Thread &thread, ValueRange zeros,
                         ValueRange state, Chain chain) const;

private:
  Emitter &e;
  const Problem &problem;
  bool isBlocked;
  /// The accumulators of a thread block, which fill one slot of its tree.
  int64_t slotSize;
  /// Those of K, and the slots in which they wait.
  SumTree groups;
  Index numSlots;
  /// Null if there is only one group.
  Value scratch;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_BLOCKEDORDER_H
