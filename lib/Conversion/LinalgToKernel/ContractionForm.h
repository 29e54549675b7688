// Recognises the body of a linalg contraction.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_CONTRACTIONFORM_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_CONTRACTIONFORM_H

#include "mp/Support/Linalg.h"

namespace mlir::mp {

/// `ext(element of input) - zeroPoint`.
struct Term {
  OpOperand *input;
  bool isUnsigned = false;
  /// Null, or a value that the body computes alike at every step of the sum.
  Value zeroPoint = nullptr;
};

/// If `op` is `init += x * y`, whatever x and y are, returns the product.
Operation *matchSummedProduct(linalg::LinalgOp op);

/// If `op` is `init += a * b` over one loop, and is no sum for a row program,
/// returns a and b.
std::optional<std::array<Term, 2>> matchSumOfProducts(linalg::LinalgOp op,
                                                      bool fixedOrders);

/// Whether the float sum of `op` says that it may take any order.
bool mayReassociate(linalg::LinalgOp op);

/// Whether a row program should take a sum of products in which no factor is
/// reused. With `fixedOrders` a batch of float sums goes where one alone would.
bool isRowSum(linalg::LinalgOp op, bool fixedOrders);

/// Gives `to` the hints that the contraction `from` has for a back end.
void copyContractionHints(Operation *from, Operation *to);

/// `value` before any `arith.extf`.
Value stripFloatExtensions(Value value);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_CONTRACTIONFORM_H
