// Recognises a convolution by its indexing maps, and reads its image in place.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_WINDOWS_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_WINDOWS_H

#include "../ContractionForm.h"
#include "Inputs.h"

namespace mlir::mp {

/// The loops of a convolution, as those of an implicit GEMM. Most loops of size
/// 1 are left out.
struct Window {
  /// For a sum that `hasWindow`. With `hasGemv`, the back end would sooner take
  /// a few filters as the rows of a GEMV. The error is a reason for a remark;
  /// it has no text if the op is as fast without a window.
  static llvm::Expected<Window> match(linalg::LinalgOp op,
                                      ArrayRef<ContractionOperand> operands,
                                      bool hasGemv);

  /// The number of the result's loops. Without a `column`, N has the size 1.
  unsigned getRank() const { return batch.size() + rows.size() + 1; }
  /// Each loop of `op` in the loops of the `mpk.contract`.
  Position getLoops(linalg::LinalgOp op) const;

  struct Image {
    Input input;
    /// Null unless a `tensor.pad` has been folded.
    Value padding = nullptr;
  };
  Image readImage(InputReader &reader, Input input) const;

  /// Which of the two operands it is.
  unsigned image;
  SmallVector<unsigned> batch, rows, taps;
  std::optional<unsigned> column;
  bool isDepthwise = false;

private:
  bool slidesOver(ArrayRef<AffineExpr> position) const;
};

/// The reduction loops whose size may differ from 1; at least one.
SmallVector<unsigned> getTapLoops(linalg::LinalgOp op);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_WINDOWS_H
