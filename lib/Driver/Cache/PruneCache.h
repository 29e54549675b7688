// Keeps the cache's folder within its limits.

#ifndef MP_LIB_DRIVER_CACHE_PRUNECACHE_H
#define MP_LIB_DRIVER_CACHE_PRUNECACHE_H

#include "llvm/ADT/StringRef.h"

namespace mlir::mp {

/// An entry's name is this and its key.
inline constexpr llvm::StringLiteral kEntryPrefix = "llvmcache-";
inline constexpr uint64_t kMaxCacheBytes = uint64_t{1} << 30;

/// Removes the entries that have gone unused for longest, at most once a
/// minute. It touches no other file.
void pruneEntries(llvm::StringRef directory);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_CACHE_PRUNECACHE_H
