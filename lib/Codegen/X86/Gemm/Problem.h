// A contraction's dimensions, with its operands as x86 vectors read them.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PROBLEM_H
#define MP_LIB_CODEGEN_X86_GEMM_PROBLEM_H

#include "Operand.h"
#include "mp/Codegen/Utils/Contraction/GemmDims.h"

namespace mlir::mp {

/// An operand or a result of more elements is taken to come from memory.
inline constexpr int64_t kCachedElements = 2 << 20;
/// One of more is taken to come from beyond L2.
inline constexpr int64_t kNearElements = 1 << 17;

struct Problem : GemmDims {
  Problem(Emitter &e, ContractOp op, const DotInstruction &dot);

  /// Whether the accumulators differ from the result, in value or in layout.
  bool needsEpilogue() const;

  const DotInstruction &dot;
  int64_t lanes;
  GemmOperand lhs, rhs;
  Access dest;
  SmallVector<Access> extras;
  /// K, counted in steps of the dot instruction.
  Index stepsK;
  /// What packing subtracts, and whether the epilogue needs each operand's
  /// sums; see OperandSums.h.
  Value lhsZeroPoint;
  bool sumsLhs, sumsRhs;
};

/// A small matrix is over before the hardware has seen a stream in it. So this
/// prefetches those after `matrix`, as if the batch lay without gaps. It does
/// nothing unless vectors have 512 bits.
void prefetchLaterMatrices(const Problem &problem, const Point &matrix);

/// A rectangle of accumulators that are ready for the epilogue.
struct FinishedAccs {
  /// `[row, column]`, and the first column of the rectangle.
  Value accs;
  IndexLike accColumn = 0;
  Index rows, columns;
  /// `[row]`, if the problem has them.
  Value lhsSums = nullptr;
  function_ref<Point(Index row)> getRowStart;
  /// The loop that the columns run along.
  unsigned loop;
  /// Whether the code should be short rather than fast.
  bool isBrief = false;
  /// If set, gives a vector of an operand's sums, wherever they are.
  function_ref<Value(ContractOp::InputPosition, Index row, Index column,
                     int64_t width)>
      getSums = nullptr;
};

/// Runs the epilogue on `block`, and writes the result.
void emitEpilogue(Emitter &e, const Problem &problem,
                  const FinishedAccs &block);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_PROBLEM_H
