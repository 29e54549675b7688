#include "mp/Driver/Cache/Cache.h"

#include "BuildId.h"
#include "CacheEntry.h"
#include "PruneCache.h"
#include "mp/Driver/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fcntl.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::mp;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

std::string mp::getCacheKey(StringRef source, const CompileOptions &options,
                            const Target &target) {
  return llvm::toHex(digest({getCompilerBuildId(), target.getFingerprint(),
                             options.checkRanges ? "check-ranges" : "",
                             options.sourceName, source}),
                     /*LowerCase=*/true);
}

static std::string getEntryPath(StringRef directory, StringRef key) {
  return (directory + "/" + kEntryPrefix + key).str();
}

size_t mp::getCacheEntrySize(StringRef directory, StringRef key) {
  uint64_t size = 0;
  return fs::file_size(getEntryPath(directory, key), size) ||
                 size > kMaxCacheBytes
             ? 0
             : size;
}

std::optional<CompiledObject> mp::readCacheEntry(StringRef directory,
                                                 StringRef key) {
  // Without O_NONBLOCK, a FIFO of this name would hang the caller.
  std::string path = getEntryPath(directory, key);
  int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0)
    return std::nullopt;
  llvm::scope_exit closeFile([file] { close(file); });

  // An entry is code that we will run, so another user's does not count.
  fs::file_status status;
  if (fs::status(file, status) || !fs::is_regular_file(status) ||
      (status.getUser() != geteuid() && status.getUser() != 0) ||
      status.getSize() > kMaxCacheBytes)
    return std::nullopt;

  // Volatile, so not mapped: a mapping faults if the file is truncated.
  auto buffer = llvm::MemoryBuffer::getOpenFile(file, path, status.getSize(),
                                                /*RequiresNullTerminator=*/true,
                                                /*IsVolatile=*/true);
  if (!buffer)
    return std::nullopt;
  return decodeEntry(key, (*buffer)->getBuffer());
}

void mp::writeCacheEntry(StringRef directory, StringRef key,
                         CompiledObject object) {
  if (fs::create_directories(directory, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  // An entry that cannot be written costs a recompile.
  std::ignore = replaceFile(getEntryPath(directory, key),
                            encodeEntry(key, std::move(object)), /*mode=*/0600);
  pruneEntries(directory);
}
