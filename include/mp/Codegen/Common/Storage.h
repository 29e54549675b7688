// How much room an element takes in memory.

#ifndef MP_CODEGEN_COMMON_STORAGE_H
#define MP_CODEGEN_COMMON_STORAGE_H

#include "mlir/IR/Types.h"

namespace mlir::mp {

/// The distance between two elements of a memref, on every target: a power of
/// two of whole bytes. `DataLayout::getTypeSize` leaves out the padding, and
/// says 6 for an i48.
int64_t getByteSize(Type element);

} // namespace mlir::mp

#endif // MP_CODEGEN_COMMON_STORAGE_H
