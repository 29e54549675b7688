// Compiled objects on disk. Nothing here fails: a problem is a miss.

#ifndef MP_DRIVER_CACHE_CACHE_H
#define MP_DRIVER_CACHE_CACHE_H

#include "mp/Driver/Lower.h"
#include "mp/Driver/Options.h"
#include "mp/Driver/Target.h"

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace mlir::mp {

/// All that a successful compilation yields.
struct CompiledObject {
  struct Message {
    MpSeverity severity;
    std::string text;
  };
  std::string bytes, contracts;
  PathSet paths = 0;
  std::vector<Message> messages;
};

/// A hexadecimal digest of everything that a `CompiledObject` depends on, the
/// builds of this library, MLIR and LLVM included.
std::string getCacheKey(llvm::StringRef source, const CompileOptions &options,
                        const Target &target);

/// The bytes that `readCacheEntry` would read.
size_t getCacheEntrySize(llvm::StringRef directory, llvm::StringRef key);

std::optional<CompiledObject> readCacheEntry(llvm::StringRef directory,
                                             llvm::StringRef key);

/// Replaces the entry atomically, and now and then removes old ones.
void writeCacheEntry(llvm::StringRef directory, llvm::StringRef key,
                     CompiledObject object);

} // namespace mlir::mp

#endif // MP_DRIVER_CACHE_CACHE_H
