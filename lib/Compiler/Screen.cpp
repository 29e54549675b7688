// MLIR trusts the counts and indices in bytecode, and some upstream ops trust
// their text: `tensor.concat dim(-1)` crashes its verifier. So such a source is
// first read by another process. Where that cannot be started, it passes.

#include "mp/Compiler/Files.h"

#include "ScreenText.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

/// It lies beside this library, in a build and in an install.
static std::string findReader() {
  Dl_info library;
  if (!dladdr(reinterpret_cast<void *>(findReader), &library))
    return "";
  return (sys::path::parent_path(library.dli_fname) + "/mp-try-source").str();
}

/// Not a fork, which would run the handlers of every library in the host, and
/// not `ExecuteAndWait`, which needs its input in a named file.
static bool crashesReader(int input) {
  posix_spawn_file_actions_t files;
  if (posix_spawn_file_actions_init(&files) != 0)
    return false;
  scope_exit destroy([&] { posix_spawn_file_actions_destroy(&files); });
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY,
                                   0);
  std::string reader = findReader();
  char *arguments[] = {reader.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, reader.c_str(), &files, nullptr, arguments,
                     environ) == 0 &&
         sys::RetryAfterSignal(-1, waitpid, child, &status, 0) == child &&
         WIFSIGNALED(status) &&
         is_contained(
             {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU},
             WTERMSIG(status));
}

static Error tryReading(StringRef source, StringRef verdict) {
  int input = memfd_create("mp-source", MFD_CLOEXEC);
  if (input < 0)
    return Error::success();
  raw_fd_ostream os(input, /*shouldClose=*/true);
  os << source;
  os.seek(0);
  bool crashes = !os.has_error() && crashesReader(input);
  os.clear_error();
  return crashes ? createStringError(verdict) : Error::success();
}

Error mlir::mp::screenSource(StringRef source) {
  if (isBytecode(MemoryBufferRef(source, "")))
    return tryReading(source, "its bytecode is damaged: write it again");
  Expected<bool> hasUpstreamOps = screenText(source);
  if (!hasUpstreamOps || !*hasUpstreamOps)
    return hasUpstreamOps.takeError();
  return tryReading(
      source, "it is invalid in a way that crashes MLIR's parser or verifier, "
              "as a negative dimension of 'tensor.concat' does");
}
