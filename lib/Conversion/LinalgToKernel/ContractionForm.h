// Decides which sums of products a contraction kernel takes as they are.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_CONTRACTIONFORM_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_CONTRACTIONFORM_H

#include "mp/Analysis/Sums/SumOfProducts.h"
#include "mp/Support/Linalg.h"

namespace mlir::mp {

/// An operand of a contraction: `ext(element of input) - zeroPoint`.
struct ContractionOperand {
  OpOperand *input;
  bool isUnsigned = false;
  /// Null, or a value that the body computes alike at every step of the sum.
  Value zeroPoint = nullptr;
};

/// Matches a sum on tensors whose products have the type of the accumulator.
std::optional<SumOfProducts> matchUnroundedSum(linalg::LinalgOp op);

/// Whether an index of `input` joins a parallel loop and a reduction loop.
bool hasWindow(linalg::LinalgOp op, OpOperand *input);

/// Whether each index of `op` is 0, or a loop that its operand uses only there.
bool hasPlainMaps(linalg::LinalgOp op);

/// Returns the operands of `op` if it is in contraction form: it reads both
/// from its inputs, and with plain maps it sums along one loop, K. Leaves out
/// the sums that belong to row programs.
std::optional<std::array<ContractionOperand, 2>>
matchContractionForm(linalg::LinalgOp op, bool fixedOrders);

/// If `op` is like a matrix product or a convolution, and yet not in that form,
/// says why in a remark.
void remarkOnMissedContraction(linalg::LinalgOp op);

/// For a sum that reuses neither operand, as a dot product: whether a row
/// program should take it. With `fixedOrders`, a batch of float sums goes where
/// a single one would, so that results are batch-invariant.
bool isRowSum(linalg::LinalgOp op, bool fixedOrders);

/// Gives `to` the hints that the contraction `from` has for a back end.
void copyContractionHints(Operation *from, Operation *to);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_CONTRACTIONFORM_H
