// The one block of memory that holds a call's temporary buffers.

#ifndef MP_LIB_RUNTIME_CORE_SCRATCH_H
#define MP_LIB_RUNTIME_CORE_SCRATCH_H

#include "Call.h"

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// The size of a workspace that holds `bytes` of scratch wherever it starts.
inline size_t getWorkspaceSize(size_t bytes) {
  return bytes ? bytes + kMpBufferAlignment - 1 : 0;
}

/// Takes memory from the workspace, else from the caller's allocator, else from
/// a block that the thread keeps between calls.
class Scratch {
public:
  explicit Scratch(MpCall &call) : call(call) {}
  ~Scratch() {
    if (memory)
      release();
  }
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;

  MpStatus acquire(size_t bytes);

  /// Aligned to `kMpBufferAlignment`.
  char *getMemory() const { return memory; }

private:
  void release();

  MpCall &call;
  char *memory = nullptr;
};

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_CORE_SCRATCH_H
