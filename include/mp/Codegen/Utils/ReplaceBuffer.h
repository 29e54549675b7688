// Moves a buffer into memory of another layout.

#ifndef MP_CODEGEN_UTILS_REPLACEBUFFER_H
#define MP_CODEGEN_UTILS_REPLACEBUFFER_H

#include "mlir/IR/Value.h"

namespace mlir::mp {

/// Whether all that uses `memref`, or a view of it, works with any offset and
/// outer strides.
bool acceptsAnyLayout(Value memref);

/// Replaces such a `memref`, and adjusts the types of its views.
void replaceBuffer(Value memref, Value replacement);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_REPLACEBUFFER_H
