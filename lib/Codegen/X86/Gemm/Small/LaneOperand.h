// Reads an operand of a product so that each lane has another matrix of the
// batch, or another block of K.
//
// A line is a row of the left operand, or a column of the right one.

#ifndef MP_LIB_CODEGEN_X86_GEMM_SMALL_LANEOPERAND_H
#define MP_LIB_CODEGEN_X86_GEMM_SMALL_LANEOPERAND_H

#include "../../Generic/Layout.h"
#include "../Problem.h"

namespace mlir::mp {

/// Their chains overlap, and their cache lines stay in L1 until all is read.
inline constexpr int64_t kLinesAtOnce = 2;

/// What the lanes multiply at once.
struct LaneBlocks {
  /// Where the first lane starts.
  Point origin;
  Index lanes, stepsK;
  /// Whether the lanes are blocks of one matrix.
  Value areOfOneMatrix;
  /// Whether the lanes are known to be whole blocks without gaps.
  bool isDense = false;
};

/// An operand whose elements lie at fixed distances along each loop.
class LaneOperand {
  const Problem &problem;
  Emitter &e;
  DotInstruction::Side side;
  const GemmOperand &operand;
  Layout layout;

public:
  using Use = function_ref<void(int64_t number, Value vector)>;

  LaneOperand(const Problem &problem, DotInstruction::Side side,
              unsigned batchLoop);

  Index getLaneStride(Value areOfOneMatrix) const;

  /// Calls `use` for `height` steps of a line from `k` on, of which only
  /// `count` may exist. The steps must be contiguous.
  void loadSteps(const LaneBlocks &blocks, Index line, Index k,
                 std::optional<Index> count, Use use);
  /// The same for `height` contiguous lines from `line` on, at one step.
  void loadLines(const LaneBlocks &blocks, Index line, Index k, Use use);

  /// Prefetches as much as `steps` from `k` on read of a line, from what is
  /// read later. It does so in the order of memory, if the lanes lie without
  /// gaps.
  static void prefetch(ArrayRef<LaneOperand *> operands,
                       const LaneBlocks &blocks, Index line, Index k,
                       int64_t steps);

  Index lines = unset(e), batchStride = unset(e);
  Index lineStride = unset(e), stepStride = unset(e);
  /// How many vectors one transposition gives.
  int64_t height;

private:
  void transpose(const LaneBlocks &blocks, Index line, Index k, unsigned inner,
                 std::optional<Index> count, Use use);
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_SMALL_LANEOPERAND_H
