// Strided windows on tensors: memrefs, slices and the operands of linalg.

#ifndef MP_LIB_REFERENCE_VIEW_H
#define MP_LIB_REFERENCE_VIEW_H

#include "mp/Reference/Tensor.h"

namespace mlir::mp::reference {

/// Its element `i` lies at the position `offset + dot(i, strides)` of `base`.
struct View {
  /// Row-major, without gaps.
  static View dense(SharedTensor base, int64_t offset, ArrayRef<int64_t> sizes);
  /// All of `tensor`.
  static View of(SharedTensor tensor) {
    ArrayRef<int64_t> sizes = tensor->getShape();
    return dense(std::move(tensor), 0, sizes);
  }

  /// The base, to be written.
  Tensor &getMemory() const { return const_cast<Tensor &>(*base); }

  bool isEmpty() const { return llvm::is_contained(sizes, 0); }
  /// Whether its elements lie in row-major order without gaps.
  bool isDense() const;
  bool isWhole() const {
    return base->getShape() == ArrayRef(sizes) && isDense();
  }
  /// Whether all of its elements lie in the base.
  bool isInBounds() const;

  /// Calls `visit` with the position of each element, in row-major order.
  void forEach(function_ref<void(int64_t)> visit) const;

  /// Each takes a tensor of the same shape and type.
  void copyTo(Tensor &tensor) const;
  void copyFrom(const Tensor &tensor) const;

  SharedTensor base;
  int64_t offset = 0;
  SmallVector<int64_t, 4> sizes, strides;
};

using Indices = ArrayRef<int64_t>;

/// Calls `visit` with each index into `sizes` and its position, in row-major
/// order, until it fails.
LogicalResult forEachIndex(ArrayRef<int64_t> sizes,
                           function_ref<LogicalResult(Indices, int64_t)> visit);

/// The position in an array of `sizes` that NumPy's broadcasting to `whole`
/// takes to `position`.
int64_t locateBroadcast(ArrayRef<int64_t> sizes, ArrayRef<int64_t> whole,
                        int64_t position);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_VIEW_H
