// An entry is a checksum and then a payload. The payload is a list of records,
// each a little-endian 64-bit length and that many bytes: the object, the
// contracts, the paths as 32 bits, and then each message behind one byte of
// severity. The checksum covers the key too, so an entry under the wrong name
// is as invalid as a damaged one.

#include "mp/Compiler/Cache.h"

#include "BuildId.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fcntl.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::mp;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

constexpr size_t kDigestBytes = 16;
constexpr uint64_t kMaxCacheBytes = uint64_t{1} << 30;

static std::string digest(std::initializer_list<StringRef> fields) {
  llvm::BLAKE3 hash;
  for (StringRef field : fields) {
    hash.update(std::to_string(field.size()) + ":");
    hash.update(field);
  }
  return llvm::toStringRef(hash.final<kDigestBytes>()).str();
}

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

static std::string encode(const CompiledObject &object) {
  std::string payload;
  llvm::raw_string_ostream os(payload);
  auto append = [&](StringRef record) {
    llvm::support::endian::write<uint64_t>(os, record.size(),
                                           llvm::endianness::little);
    os << record;
  };
  append(object.bytes);
  append(object.contracts);
  llvm::support::endian::write(os, object.paths, llvm::endianness::little);
  for (const CompiledObject::Message &message : object.messages)
    append(static_cast<char>(message.severity) + message.text);
  return payload;
}

static std::optional<CompiledObject> decode(StringRef payload) {
  llvm::DataExtractor data(payload, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  llvm::DataExtractor::Cursor cursor(0);
  auto next = [&] { return data.getBytes(cursor, data.getU64(cursor)); };
  CompiledObject object{next().str(), next().str(), data.getU32(cursor), {}};
  while (cursor && !data.eof(cursor))
    if (StringRef record = next(); !record.empty())
      object.messages.push_back({record.front(), record.drop_front().str()});
  if (llvm::errorToBool(cursor.takeError()))
    return std::nullopt;
  return object;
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
  StringRef entry = (*buffer)->getBuffer();
  StringRef payload = entry.substr(kDigestBytes);
  if (entry.take_front(kDigestBytes) != digest({key, payload}))
    return std::nullopt;
  return decode(payload);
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
  std::string payload = encode(object);
  llvm::raw_fd_ostream os(file, /*shouldClose=*/true);
  os << digest({key, payload}) << payload;
  os.close();
  if (os.has_error() || fs::rename(temporary, path))
    unlink(temporary.c_str());
  os.clear_error();
  prune(directory);
}
