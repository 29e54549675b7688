// How a memref lies in memory.

#ifndef MP_LIB_CODEGEN_X86_GENERIC_LAYOUT_H
#define MP_LIB_CODEGEN_X86_GENERIC_LAYOUT_H

#include "mp/Codegen/Utils/Access.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {

class Layout {
public:
  Layout(Emitter &e, const Access &access);
  /// With a loop for each dimension.
  Layout(Emitter &e, Value memref);

  Value getBase() { return parts.getBaseBuffer(); }
  int64_t getRank() { return std::ssize(parts.getStrides()); }
  Index getStride(int64_t dim) { return e.index(parts.getStrides()[dim]); }
  /// How many elements lie between the base and the one at `point`.
  Index getOffset(const Point &point);
  /// How many lie between that one and the one `steps` further along `loop`.
  Index getDistance(const Point &point, unsigned loop, int64_t steps);

private:
  Emitter &e;
  Access access;
  memref::ExtractStridedMetadataOp parts;
};

/// Allocates memory that starts at a cache line. Its dynamic `sizes` come
/// before the static ones.
Value allocateScratch(Type element, ArrayRef<Index> sizes,
                      ArrayRef<int64_t> staticSizes = {});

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
