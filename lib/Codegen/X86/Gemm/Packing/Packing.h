// Packs a block of an operand into scratch memory, for the dot instruction.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PACKING_PACKING_H
#define MP_LIB_CODEGEN_X86_GEMM_PACKING_PACKING_H

#include "../Operand.h"

namespace mlir::mp {

/// A block of `source` that becomes `height` rows of `width` elements.
struct BlockCopy {
  const GemmOperand &source;
  /// The loops that advance from row to row, and along a row.
  unsigned down, across;
  Index height, width;
  /// Rows are filled with harmless values up to here, rounded up to a vector.
  Index paddedWidth;
  /// The point at which a row starts.
  function_ref<Point(Index row)> getRowStart;

  int64_t lanes;
  /// Writes one vector. It may be asked for rows and columns up to the next
  /// multiple of `kBlockMultiple`.
  function_ref<void(Index row, Index column, Value vector)> store;
  /// Whether the source may be read up to such a multiple too.
  bool isPadded = false;

  /// Whether the source is contiguous from row to row.
  static bool transposes(const GemmOperand &source, unsigned down) {
    return source.isInnermost(down);
  }

  /// Returns the least exponent that it has met, if the dot instruction needs a
  /// proof; see Subnormals.h.
  std::optional<Index> emit(Emitter &e) const;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_PACKING_PACKING_H
