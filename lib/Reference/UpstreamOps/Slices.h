// Strided slices of tensors and memrefs.

#ifndef MP_LIB_REFERENCE_UPSTREAMOPS_SLICES_H
#define MP_LIB_REFERENCE_UPSTREAMOPS_SLICES_H

#include "../Frame.h"

#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlir::mp::reference {

/// The part of `whole` that `op` names, without the dimensions that it drops.
/// An empty part may lie anywhere.
template <typename Op>
FailureOr<View> getSlice(Op op, const View &whole, Frame &frame) {
  auto offsets = frame.getIndices(op.getStaticOffsets(), op.getOffsets());
  auto sizes = frame.getIndices(op.getStaticSizes(), op.getSizes());
  auto steps = frame.getIndices(op.getStaticStrides(), op.getStrides());
  llvm::SmallBitVector dropped = op.getDroppedDims();
  bool isEmpty = llvm::is_contained(sizes, 0);
  View slice{whole.base, whole.offset, {}, {}};
  for (auto [dim, first, size, step] : llvm::enumerate(offsets, sizes, steps)) {
    auto last = first + static_cast<__int128>(size - 1) * step;
    if (size < 0 || (size > 0 && (first < 0 || first >= whole.sizes[dim] ||
                                  last < 0 || last >= whole.sizes[dim])))
      return frame.fail(op)
             << "the slice is out of bounds in dimension " << dim;
    if (!isEmpty)
      slice.offset += first * whole.strides[dim];
    if (dropped[dim])
      continue;
    slice.sizes.push_back(size);
    slice.strides.push_back((size > 1 ? step : 1) * whole.strides[dim]);
  }
  return slice;
}

/// Copies `source` to the part of `whole` that `op` names.
template <typename Op>
LogicalResult writeSlice(Op op, const Tensor &source, const View &whole,
                         Frame &frame) {
  FailureOr<View> slice = getSlice(op, whole, frame);
  if (failed(slice) ||
      failed(frame.checkShape(op, "source", source, slice->sizes)))
    return failure();
  slice->copyFrom(source);
  return success();
}

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_UPSTREAMOPS_SLICES_H
