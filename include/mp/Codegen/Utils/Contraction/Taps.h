// The window of a convolution: where each result and each k read the image.

#ifndef MP_CODEGEN_UTILS_CONTRACTION_TAPS_H
#define MP_CODEGEN_UTILS_CONTRACTION_TAPS_H

#include "mp/Codegen/Utils/Contraction/GemmDims.h"

namespace mlir::mp {

/// One dimension of the image, read at `stride * loop + dilation * tap` from an
/// origin that only the batch moves.
struct WindowDim {
  /// Positions in `GemmDims::rows` and in `Taps::group`.
  std::optional<unsigned> row, tap;
  int64_t stride = 0, dilation = 0;
  /// Whether it is the channel of a depthwise convolution, which N indexes.
  bool isColumn = false;
};

/// The loops that K joins. They follow `k` in the map of the image.
struct Taps {
  explicit Taps(const GemmDims &dims);

  /// `point`, with the taps in the place of what follows its `k`.
  Point split(Point point) const;
  /// Whether `index` lies in dimension `dim` of the image, and not in padding.
  Value isInside(unsigned dim, Index index) const;

  Access image;
  /// Null if all that is read lies inside the image.
  Value padding;
  LoopGroup group;
  SmallVector<WindowDim> dims;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_CONTRACTION_TAPS_H
