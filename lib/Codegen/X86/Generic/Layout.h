// How a memref lies in memory.

#ifndef MP_LIB_CODEGEN_X86_GENERIC_LAYOUT_H
#define MP_LIB_CODEGEN_X86_GENERIC_LAYOUT_H

#include "mp/Codegen/Utils/Access.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {

class Layout {
public:
  Layout(Emitter &e, Value memref)
      : e(e), parts(memref::ExtractStridedMetadataOp::create(e, memref)) {}

  Value getBase() { return parts.getBaseBuffer(); }
  int64_t getRank() { return std::ssize(parts.getStrides()); }
  Index getStride(int64_t dim) { return e.index(parts.getStrides()[dim]); }

  /// How many elements lie between the base and `position`.
  Index getOffset(ValueRange position);
  /// How many lie between those that `access` has at two points.
  Index getDistance(const Access &access, const Point &from, const Point &to);

private:
  Emitter &e;
  memref::ExtractStridedMetadataOp parts;
};

/// Allocates `size` elements that start at a cache line.
Value allocateScratch(Index size, Type type);

/// A view of `base` whose innermost stride is 1. The offset is always dynamic,
/// and a size or stride is static only if it is given as a number, so that
/// contractions of different sizes share their microkernels.
Value buildView(Emitter &e, Value base, Index offset, ArrayRef<IndexLike> sizes,
                ArrayRef<IndexLike> strides);
Index asDynamic(Index size);

/// One slot of `[slot, row, column]`.
Value viewSlot(Emitter &e, Value stack, Index slot);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GENERIC_LAYOUT_H
