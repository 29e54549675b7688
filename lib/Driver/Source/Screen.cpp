// MLIR trusts the counts and indices in bytecode, and some upstream ops trust
// their text: `tensor.concat dim(-1)` crashes its verifier. So such a source is
// first read by another process. Where that cannot be started, it passes.

#include "mp/Driver/Files.h"

#include "../Cache/CacheEntry.h"
#include "ScreenText.h"
#include "mp/Driver/Memory.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/raw_ostream.h"

#include <climits>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

/// It lies beside this library, in a build and in an install.
static std::string findReader() {
  Dl_info symbol;
  void *library = nullptr;
  // Unlike the library's name, this does not depend on the working directory.
  std::array<char, PATH_MAX> folder;
  if (!dladdr1(reinterpret_cast<void *>(findReader), &symbol, &library,
               RTLD_DL_LINKMAP) ||
      dlinfo(library, RTLD_DI_ORIGIN, folder.data()) != 0)
    return "";
  return folder.data() + std::string("/mp-try-source");
}

/// Not a fork, which would run the handlers of every library in the host, and
/// not `ExecuteAndWait`, which needs its input in a named file.
static bool crashesReader(int input, std::string splitMarker) {
  int progress[2];
  if (pipe2(progress, O_CLOEXEC | O_NONBLOCK) != 0)
    return false;
  scope_exit closePipe([&] { for_each(progress, close); });
  posix_spawn_file_actions_t files;
  if (posix_spawn_file_actions_init(&files) != 0)
    return false;
  scope_exit destroy([&] { posix_spawn_file_actions_destroy(&files); });
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, progress[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY,
                                   0);
  std::string reader = findReader();
  char *arguments[] = {reader.data(), splitMarker.data(), nullptr};
  pid_t child = 0;
  if (posix_spawn(&child, reader.c_str(), &files, nullptr, arguments,
                  environ) != 0)
    return false;
  // A host that ignores SIGCHLD, or reaps children itself, leaves no status.
  sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  char marks[2];
  return read(progress[0], marks, sizeof(marks)) == 1;
}

static Error tryReading(StringRef source, StringRef splitMarker,
                        StringRef verdict) {
  // Each checked call of a function reads its source again.
  static thread_local std::string lastPassed;
  std::string hash = mlir::mp::digest({splitMarker, source});
  if (hash == lastPassed)
    return Error::success();
  int input = memfd_create("mp-source", MFD_CLOEXEC);
  if (input < 0)
    return Error::success();
  raw_fd_ostream os(input, /*shouldClose=*/true);
  os << source;
  os.seek(0);
  bool crashes = !os.has_error() && crashesReader(input, splitMarker.str());
  os.clear_error();
  if (!crashes) {
    lastPassed = hash;
    return Error::success();
  }
  // The reader has the limits of this process.
  constexpr size_t kReaderBytes = 1 << 28;
  return createStringError(
      Twine(mlir::mp::hasMemoryFor(kReaderBytes + 256 * source.size())
                ? ""
                : "either the process is out of memory, or ") +
      verdict);
}

Error mlir::mp::screenSource(StringRef source, StringRef splitMarker) {
  if (isBytecode(MemoryBufferRef(source, "")))
    return tryReading(source, "", "its bytecode is damaged: write it again");
  SmallVector<StringRef, 1> texts = {source};
  if (!splitMarker.empty())
    texts.assign(to_vector(split(source, splitMarker)));
  bool needsReader = false;
  for (StringRef text : texts) {
    Expected<bool> hasUpstreamOps = screenText(text);
    if (!hasUpstreamOps)
      return hasUpstreamOps.takeError();
    needsReader |= *hasUpstreamOps;
  }
  if (!needsReader)
    return Error::success();
  return tryReading(
      source, splitMarker,
      "it is invalid in a way that crashes MLIR's parser or verifier, "
      "as a negative dimension of 'tensor.concat' does");
}
