// The sums over K of each operand of an integer contraction, for zero points.
//
// The microkernels compute those of the right operand: a row of ones below each
// block of the left operand leaves them in one more row of accumulators. Those
// of the left operand come from its packed block.
//
// The row of ones doubles the work of a GEMV. So where bytes are widened to 16
// bits, and that row would only correct for the left operand's zero point, the
// zero point is subtracted from the packed block instead.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PACKING_OPERANDSUMS_H
#define MP_LIB_CODEGEN_X86_GEMM_PACKING_OPERANDSUMS_H

#include "../../Threading/Partition.h"

namespace mlir::mp {

/// The zero point to subtract, as a value of the epilogue; or null.
Value findLhsZeroPoint(ContractOp op, const DotInstruction &dot, unsigned n);

/// A block of the left operand, packed as `[row, step]`.
struct PackedLhs {
  const Problem &problem;
  Value memref;
  Index rows;
  Span steps;

  void appendOnes(Emitter &e) const;
  /// Adds the sum of each row to `totals`, which the first block of K sets, and
  /// then subtracts the zero point; each if the problem asks for it.
  void sumAndCenter(Emitter &e, Value totals,
                    function_ref<Point(Index row)> getRowStart) const;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_PACKING_OPERANDSUMS_H
