// The shapes of float and integer products.

#ifndef MP_LIB_REFERENCE_MPOPS_MATMULOPERAND_H
#define MP_LIB_REFERENCE_MPOPS_MATMULOPERAND_H

#include "../Frame.h"
#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp::reference {

/// An operand, seen as a batch of matrices whose lines each have K elements.
/// The lines are the rows of a left operand and the columns of a right one.
struct MatmulOperand {
  MatmulOperand(StringRef name, const Tensor &tensor, bool depthIsLast)
      : name(name), tensor(tensor), depthIsLast(depthIsLast) {
    ArrayRef<int64_t> shape = tensor.getShape();
    if (isVector()) {
      depth = shape[0];
      return;
    }
    batch = shape.drop_back(2);
    numLines = shape[batch.size() + (depthIsLast ? 0 : 1)];
    depth = shape[batch.size() + (depthIsLast ? 1 : 0)];
  }

  bool isVector() const { return tensor.getRank() == 1; }

  /// The batch size at `back` dimensions from the right, as NumPy aligns them.
  int64_t getBatchSize(size_t back) const {
    return back < batch.size() ? batch[batch.size() - 1 - back] : 1;
  }

  /// The position of a line's first element, and the distance to its next.
  int64_t getStart(int64_t matrix, int64_t line) const {
    return matrix * numLines * depth + (depthIsLast ? line * depth : line);
  }
  int64_t getStep() const { return depthIsLast ? 1 : numLines; }

  std::string describe() const {
    return (name + " has shape " + formatShape(tensor.getShape())).str();
  }

  StringRef name;
  const Tensor &tensor;
  bool depthIsLast;
  ArrayRef<int64_t> batch;
  int64_t numLines = 1;
  int64_t depth = 0;
};

/// Checks (C3) to (C5) of `mp.matmul`, and returns the batch sizes of the
/// result. `Frame::set` checks (C6).
FailureOr<SmallVector<int64_t>> checkMatmulSizes(Operation *op, Frame &frame,
                                                 const MatmulOperand &lhs,
                                                 const MatmulOperand &rhs,
                                                 const Tensor *bias);

SmallVector<int64_t> getMatmulShape(ArrayRef<int64_t> batch,
                                    const MatmulOperand &lhs,
                                    const MatmulOperand &rhs);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_MPOPS_MATMULOPERAND_H
