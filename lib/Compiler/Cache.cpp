#include "mp/Compiler/Cache.h"

#include "BuildId.h"
#include "CacheEntry.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fcntl.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::mp;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

constexpr uint64_t kMaxCacheBytes = uint64_t{1} << 30;

std::string mp::getCacheKey(StringRef source, const CompileOptions &options,
                            const Target &target) {
  return llvm::toHex(digest({getCompilerBuildId(), target.getFingerprint(),
                             options.checkRanges ? "check-ranges" : "",
                             options.sourceName, source}),
                     /*LowerCase=*/true);
}

/// `pruneCache` considers only files with this prefix.
static std::string getEntryPath(StringRef directory, StringRef key) {
  return (directory + "/llvmcache-" + key).str();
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

static void prune(StringRef directory) {
  // `pruneCache` ends the process where it cannot learn the free space.
  if (!fs::disk_space(directory))
    return;
  llvm::CachePruningPolicy policy;
  policy.Interval = std::chrono::minutes(1);
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizeBytes = kMaxCacheBytes;
  policy.MaxSizeFiles = 10000;
  llvm::pruneCache(directory, policy);
}

void mp::writeCacheEntry(StringRef directory, StringRef key,
                         const CompiledObject &object) {
  if (fs::create_directories(directory, /*IgnoreExisting=*/true, fs::owner_all))
    return;

  // Not fs::TempFile, which installs signal handlers in the host process. What
  // a killed writer leaves behind is pruned as an entry is.
  std::string path = getEntryPath(directory, key);
  std::string temporary = path + ".XXXXXX";
  int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0)
    return;
  llvm::raw_fd_ostream os(file, /*shouldClose=*/true);
  os << encodeEntry(key, object);
  os.close();
  if (os.has_error() || fs::rename(temporary, path))
    unlink(temporary.c_str());
  os.clear_error();
  prune(directory);
}
