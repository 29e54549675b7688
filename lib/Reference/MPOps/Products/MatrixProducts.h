// Matmuls and convolutions, seen as a batch of matrix products.

#ifndef MP_LIB_REFERENCE_MPOPS_PRODUCTS_MATRIXPRODUCTS_H
#define MP_LIB_REFERENCE_MPOPS_PRODUCTS_MATRIXPRODUCTS_H

#include "../../Frame.h"
#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp::reference {

/// The position in a tensor of element `j` of line `i` of one of its matrices.
using Locator = std::function<int64_t(int64_t matrix, int64_t i, int64_t j)>;

/// The rows of a left operand, or the columns of a right one.
struct Lines {
  const Tensor *tensor;
  SmallVector<int64_t> batch;
  /// The lines of one matrix, and K.
  int64_t count, depth;
  /// The shape of a parameter that has a value for each line of each matrix.
  SmallVector<int64_t> parameterShape;
  /// Negative in the padding of a convolution.
  Locator locate;
};

struct MatrixProducts {
  /// Those that have elements.
  int64_t countMatrices(const Tensor &result) const {
    int64_t elements = result.getNumElements();
    return elements == 0 ? 0 : elements / (rows.count * columns.count);
  }

  Lines rows, columns;
  /// What the batches of the operands broadcast to.
  SmallVector<int64_t> batch;
  SmallVector<int64_t> resultShape;
  Locator locateResult;
};

struct MatmulOperand {
  StringRef name;
  Value value;
  bool depthIsLast;
};

/// Checks (C3) to (C5) of `mp.matmul`. `Frame::set` checks (C6).
FailureOr<MatrixProducts> viewMatmul(Operation *op, Frame &frame,
                                     MatmulOperand lhs, MatmulOperand rhs,
                                     Value bias);

/// Each evaluates `op` for one kind of accumulator. There is a matrix for each
/// image and group, whose rows are windows and whose columns are filters.
LogicalResult convolveFloats(ConvOp op, const MatrixProducts &products,
                             Frame &frame);
LogicalResult convolveIntegers(ConvOp op, const MatrixProducts &products,
                               Frame &frame);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_MPOPS_PRODUCTS_MATRIXPRODUCTS_H
