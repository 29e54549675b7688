// An mp op seen as a nest of loops, which is all that tiling knows of it.

#ifndef MP_LIB_DIALECT_MP_TRANSFORMS_LOOPNEST_H
#define MP_LIB_DIALECT_MP_TRANSFORMS_LOOPNEST_H

#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp {

/// How one dimension of an operand follows the loops.
struct Subscript {
  /// Absent if every tile reads the whole dimension.
  std::optional<int64_t> loop = std::nullopt;
  /// Whether a size that turns out to be 1 stands for every position.
  bool mayBroadcast = false;
};

/// The loops are the dimensions of the first result, and then K if there is
/// one. Every other result has the first few of them.
struct LoopNest {
  explicit LoopNest(Operation *op);

  /// For each loop, why no tile may split it, or an empty string.
  SmallVector<StringRef> obstacles;
  /// For each operand, a subscript for each dimension, or none if it is read
  /// whole.
  SmallVector<SmallVector<Subscript>> operands;
  /// The dimension of the first operand that is K.
  std::optional<int64_t> dimOfK;
};

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_TRANSFORMS_LOOPNEST_H
