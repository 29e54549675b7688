// How elements lie in memory.

#ifndef MP_CODEGEN_UTILS_STORAGE_H
#define MP_CODEGEN_UTILS_STORAGE_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// The descriptor's type for elements of `type`, if the ABI has one.
std::optional<MpDataType> getAbiType(Type type);

/// The distance between two elements of a memref, on every target: a power of
/// two of whole bytes. `DataLayout::getTypeSize` leaves out the padding, and
/// says 6 for an i48.
int64_t getByteSize(Type element);

/// The values of type `element` that lie in `stored`, wider integers that fill
/// their room. Every byte but 0 is a true i1.
Value fromStorage(Emitter &e, Value stored, Type element);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_STORAGE_H
