// Recognises a linalg op that sums products, by its structure alone.

#ifndef MP_ANALYSIS_SUMS_SUMOFPRODUCTS_H
#define MP_ANALYSIS_SUMS_SUMOFPRODUCTS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/Support/Error.h"

namespace mlir::mp {

/// `init += lhs * rhs` over all reduction loops. The body may compute the two
/// operands in any way: each user decides which of those ways it can take.
struct SumOfProducts {
  /// The error says what `op` lacks, in words for a remark.
  static llvm::Expected<SumOfProducts> match(linalg::LinalgOp op);

  /// Sorts the loops into batch, M, N and K. `varies` says whether operand 0 or
  /// 1 varies along a loop. A parallel loop along which neither does is left
  /// out, and so is a reduction loop along which either does not.
  linalg::ContractionDimensions
  inferDims(function_ref<bool(unsigned operand, unsigned loop)> varies) const;

  mutable linalg::LinalgOp op;
  std::array<Value, 2> operands;
  /// The op that rounds the product to the accumulator's type, or null.
  Operation *rounding;
};

/// Whether the float sum of `op` says `reassoc`, and so may take any order.
bool mayReassociate(linalg::LinalgOp op);

/// `value` before any `arith.extf`.
Value stripFloatExtensions(Value value);

} // namespace mlir::mp

#endif // MP_ANALYSIS_SUMS_SUMOFPRODUCTS_H
