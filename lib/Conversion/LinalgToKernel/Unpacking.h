// Recognises the unpacking of integer weights from panels of words.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_UNPACKING_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_UNPACKING_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {

/// The element at `(n, k)`, with `P = 32 / bits`, is
///
///   word  = words[n / 16, k / P, n % 16]
///   field = trunci(word >> k % P * bits)
///
/// or, with scales, `sitofp(field) * scales[n / 16, k / scaleGroup, n % 16]`.
struct PackedFields {
  static constexpr int64_t kPanelWidth = 16;

  Value words;
  int64_t bits;
  /// The loops of the op that unpacks.
  unsigned n, k;
  Value scales = nullptr;
  /// Absent if a column has one scale.
  std::optional<int64_t> scaleGroup = std::nullopt;

  /// Where panels hold `(n, k)`, if `run` consecutive k share an element.
  static SmallVector<AffineExpr> locate(AffineExpr n, AffineExpr k,
                                        std::optional<int64_t> run);
};

/// Matches `element`, which the body of `op` computes.
std::optional<PackedFields> matchPackedFields(linalg::LinalgOp op,
                                              Value element);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_UNPACKING_H
