// The bytes of a file in the cache.
//
// An entry is a checksum and then a payload. The payload is a list of records,
// each a little-endian 64-bit length and that many bytes: the object, the
// contracts, the paths as 32 bits, and then each message behind one byte of
// severity. The checksum covers the key too, so an entry under the wrong name
// is as invalid as a damaged one.

#ifndef MP_LIB_DRIVER_CACHE_CACHEENTRY_H
#define MP_LIB_DRIVER_CACHE_CACHEENTRY_H

#include "mp/Driver/Cache/Cache.h"

namespace mlir::mp {

constexpr size_t kDigestBytes = 16;

/// The checksum of an entry is the digest of its key and its payload.
std::string digest(std::initializer_list<llvm::StringRef> fields);

std::string encodeEntry(llvm::StringRef key, CompiledObject object);

/// Takes only what `encodeEntry` gives for this key.
std::optional<CompiledObject> decodeEntry(llvm::StringRef key,
                                          llvm::StringRef entry);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_CACHE_CACHEENTRY_H
