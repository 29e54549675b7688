#include "mp/Driver/Memory.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Signals.h"

#include <cstdio>
#include <mutex>

[[noreturn]] static void exitWithError(void *tool, const char *, bool) {
  // Another thread that fails waits here for the end.
  static std::mutex first;
  first.lock();
  std::fprintf(stderr, "%s: error: out of memory\n", static_cast<char *>(tool));
  llvm::sys::RunInterruptHandlers();
  std::_Exit(EXIT_FAILURE);
}

/// MLIR does not check the allocation of an op, and LLVM aborts if there is no
/// room for the stack of a thread.
static void explainCrash(void *tool) {
  constexpr size_t kTwoStacks = 16 << 20;
  if (!mlir::mp::hasMemoryFor(kTwoStacks))
    exitWithError(tool, "", false);
}

void mlir::mp::exitWhenOutOfMemory(const char *tool) {
  void *name = const_cast<char *>(tool);
  llvm::install_bad_alloc_error_handler(exitWithError, name);
  llvm::install_out_of_memory_new_handler();
  // `InitLLVM` can set this only before the first handler.
  llvm::sys::SetOneShotPipeSignalFunction(
      llvm::sys::DefaultOneShotPipeSignalHandler);
  llvm::sys::AddSignalHandler(explainCrash, name);
}
