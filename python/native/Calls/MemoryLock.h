// Prevents races between calls on memory that one of them updates in place,
// such as embedding tables.

#ifndef MP_PYTHON_MEMORYLOCK_H
#define MP_PYTHON_MEMORYLOCK_H

#include "Operands/Operand.h"

#include <optional>
#include <thread>

namespace mp::python {

/// A FIFO reader-writer lock on the memory of some operands. State is written,
/// and the rest is read. The GIL guards the queue, so an uncontended lock costs
/// a few instructions.
class MemoryLock {
public:
  /// Makes a fork wait for updates, so that its child sees none half done.
  static void watchForks();

  /// Waits without the GIL. `operands` must outlive it; null reads all memory.
  explicit MemoryLock(const Operands *operands);
  MemoryLock(const MemoryLock &) = delete;
  MemoryLock &operator=(const MemoryLock &) = delete;
  ~MemoryLock();

private:
  bool conflictsWith(const MemoryLock &other) const;
  bool mustWait() const;

  const Operands *operands;
  bool writes;
  std::thread::id thread = std::this_thread::get_id();
  /// The one that arrived before.
  MemoryLock *earlier = nullptr;
};

/// A lock for Python's `with`.
class MemoryLockOnArrays {
public:
  MemoryLockOnArrays(const nb::list &arrays, bool writes);

  void enter() { lock.emplace(&operands); }
  void exit(const nb::args &) { lock.reset(); }

private:
  Arena arena;
  Operands operands;
  std::optional<MemoryLock> lock;
};

} // namespace mp::python

#endif // MP_PYTHON_MEMORYLOCK_H
