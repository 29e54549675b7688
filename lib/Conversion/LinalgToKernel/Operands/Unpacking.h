// Recognises the unpacking of integer weights from panels of packed i32s.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_UNPACKING_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_UNPACKING_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {

/// Each i32 holds `P = 32 / bits` elements. The one at `(n, k)` is
///
///   code = trunci(packed[n / 16, k / P, n % 16] >> k % P * bits)
///
/// or, with scales, `sitofp(code) * scales[n / 16, k / scaleGroup, n % 16]`.
struct Unpacking {
  Value packed;
  int64_t bits;
  /// The loops of the op that unpacks.
  unsigned n, k;
  Value scales = nullptr;
  /// Absent if a column has one scale.
  std::optional<int64_t> scaleGroup = std::nullopt;

  /// The position of `(n, k)` in panels that have one entry for each `run`
  /// consecutive k. Without `run`, they have one for all k.
  static SmallVector<AffineExpr> locate(AffineExpr n, AffineExpr k,
                                        std::optional<int64_t> run);
};

/// Matches `element`, which the body of `op` computes.
std::optional<Unpacking> matchUnpacking(linalg::LinalgOp op, Value element);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_UNPACKING_H
