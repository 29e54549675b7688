// How a memref lies in memory.

#ifndef MP_LIB_CODEGEN_X86_LAYOUT_H
#define MP_LIB_CODEGEN_X86_LAYOUT_H

#include "mp/Support/Emitter.h"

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
  Index getOffset(ValueRange position) {
    Index offset = e.index(parts.getOffset());
    for (auto [i, stride] : llvm::zip_equal(position, parts.getStrides()))
      offset = offset + e.index(i) * e.index(stride);
    return offset;
  }

private:
  Emitter &e;
  memref::ExtractStridedMetadataOp parts;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_LAYOUT_H
