// What happens when a compilation runs short of memory. LLVM cannot recover
// from a failed allocation, so a tool exits, and the library looks ahead.

#ifndef MP_DRIVER_MEMORY_H
#define MP_DRIVER_MEMORY_H

#include "mp/Driver/Options.h"

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// For a tool, which owns its process: after a failed allocation it prints an
/// error, removes the files that it was writing, and exits with 1.
/// Call it before `InitLLVM`, whose report of a crash would come first.
void exitWhenOutOfMemory(const char *tool);

/// Whether RLIMIT_AS, RLIMIT_DATA or strict overcommit can make a small
/// allocation fail. Without them, Linux kills a process instead.
bool isMemoryLimited();

/// Whether those limits leave room for `bytes` more.
bool hasMemoryFor(size_t bytes);

/// Refuses, with an error, each step of a compilation that may take more memory
/// than is left.
class MemoryCheck {
public:
  explicit MemoryCheck(const CompileOptions &options) : options(options) {}

  LogicalResult beforeParsing(StringRef source);
  /// Before `root` is transformed, written out or turned into object code.
  LogicalResult beforeUsing(Operation *root);
  LogicalResult beforeLoading(size_t objectBytes);

  /// What a failure of any step means.
  MpStatus getStatus() const {
    return hasRefused ? MP_ERROR_MEMORY : MP_ERROR_COMPILE;
  }

private:
  LogicalResult require(double bytes);

  const CompileOptions &options;
  bool isLimited = isMemoryLimited();
  bool hasRefused = false;
};

} // namespace mlir::mp

#endif // MP_DRIVER_MEMORY_H
