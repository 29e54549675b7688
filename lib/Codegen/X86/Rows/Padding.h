// Pads in one pass over the result.

#ifndef MP_LIB_CODEGEN_X86_ROWS_PADDING_H
#define MP_LIB_CODEGEN_X86_ROWS_PADDING_H

#include "mp/Codegen/X86/Target.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {

/// Bufferization makes of a padding a fill, and a `copy` into the middle of
/// that. If `copy` is such, this replaces both.
void lowerPadding(memref::CopyOp copy, const X86Target &target);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_ROWS_PADDING_H
