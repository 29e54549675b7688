// Not `llvm::pruneCache`, which removes any file whose name starts with "Thin-"
// or "llvmcache-", though the folder may be shared with the user or a linker.

#include "PruneCache.h"

#include "CacheEntry.h"
#include "mp/Driver/Files.h"
#include "mp/Runtime/Weights/PendingFile.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/stat.h>

using namespace llvm;
using namespace mlir::mp;
namespace fs = llvm::sys::fs;

constexpr size_t kMaxEntries = 10000;
constexpr std::chrono::days kMaxIdleTime(30);

static bool isEntry(StringRef name) {
  return name.consume_front(kEntryPrefix) && name.size() == 2 * kDigestBytes &&
         all_of(name, isHexDigit);
}

/// The time of an empty file says when the folder was last pruned.
static bool claimTurn(StringRef directory, sys::TimePoint<> now) {
  std::string path = (directory + "/llvmcache.timestamp").str();
  fs::file_status stamp;
  if (fs::status(path, stamp))
    return !replaceFile(path, "");
  return now - stamp.getLastModificationTime() > std::chrono::minutes(1) &&
         utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0;
}

void mlir::mp::pruneEntries(StringRef directory) {
  sys::TimePoint<> now = std::chrono::system_clock::now();
  if (!claimTurn(directory, now))
    return;
  std::vector<std::tuple<sys::TimePoint<>, uint64_t, std::string>> entries;
  std::error_code error;
  for (fs::directory_iterator file(directory, error), end;
       file != end && !error; file.increment(error)) {
    StringRef name = sys::path::filename(file->path());
    bool isLeftOver = name.starts_with(::mp::runtime::PendingFile::kPrefix);
    if (!isLeftOver && !isEntry(name))
      continue;
    // A file that is still being written takes no share of the limit.
    if (ErrorOr<fs::basic_file_status> status = file->status())
      entries.emplace_back(status->getLastAccessedTime(),
                           isLeftOver ? 0 : status->getSize(), file->path());
  }

  sort(entries, std::greater<>());
  uint64_t bytes = 0;
  size_t count = 0;
  for (const auto &[lastUse, size, path] : entries) {
    bytes += size;
    if (++count > kMaxEntries || bytes > kMaxCacheBytes ||
        now - lastUse > kMaxIdleTime)
      std::ignore = fs::remove(path);
  }
}
