// Lets threads share the K of a product that has few results.
//
// A split is an aligned run of 2^p leaves of the `SumTree`, and so a subtree.
// The result is therefore deterministic, whatever the number of threads.

#ifndef MP_LIB_CODEGEN_X86_GEMM_SPLITK_H
#define MP_LIB_CODEGEN_X86_GEMM_SPLITK_H

#include "../Threading/Partition.h"

namespace mlir::mp {

/// In `stack`, which is `[slot, row, column]`, adds a rectangle of `slot` to
/// the slot below. Its columns are padded to whole vectors.
void addToSlotBelow(Value stack, Index slot, Index rows, Span columns,
                    int64_t lanes);

class SplitK {
public:
  /// The sum over K has `leaves`, of which `workers` could each take some.
  SplitK(const Problem &problem, Index leaves, Index workers);

  /// 1 unless K is split.
  Index getCount() const { return count; }
  Span getLeaves(Index split) const;

  /// Stores a split's accumulators, a vector or a scalar, from `column` on.
  void store(Value accs, Index split, Index matrix, Index row,
             Index column) const;
  /// After the workers: adds up the splits, and runs the epilogue.
  void finish() const;

private:
  const Problem &problem;
  Emitter &e = problem.e;
  Index leaves, leavesEach, count;
  /// `[split, matrix * rows + row, column]`.
  Value partials;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_SPLITK_H
