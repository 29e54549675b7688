#include "MemoryLock.h"

#include "Support/Gil.h"

#include <atomic>
#include <functional>
#include <utility>

namespace mp::python {

/// The locks that are held or waited for, from the newest on.
static MemoryLock *newest = nullptr;
/// Counts the locks that were released while others were in the queue.
static std::atomic<int> departures;

bool MemoryLock::conflictsWith(const MemoryLock &other) const {
  if (!writes && !other.writes)
    return false;
  return !operands || !other.operands ||
         anyArray(*operands, [&](const Array &a) {
           return anyArray(*other.operands, [&](const Array &b) {
             return (a.isState || b.isState) && a.mayOverlap(b);
           });
         });
}

bool MemoryLock::mustWait() const {
  // Threads that were stopped for good may hold locks.
  if (!earlier || isFinalizing())
    return false;
  bool isBlocked = false;
  for (const MemoryLock *other = earlier; other; other = other->earlier) {
    // Reentrant: the locks in between may be waiting for this thread's first.
    if (other->thread == thread)
      return false;
    isBlocked = isBlocked || conflictsWith(*other);
  }
  return isBlocked;
}

MemoryLock::MemoryLock(const Operands *operands)
    : operands(operands),
      writes(operands && anyArray(*operands, std::mem_fn(&Array::isState))),
      earlier(std::exchange(newest, this)) {
  while (mustWait()) {
    int seen = departures;
    WithoutGil released;
    departures.wait(seen);
  }
}

MemoryLock::~MemoryLock() {
  // A thread that is being ended no longer has the GIL.
  parkIfEnded();
  MemoryLock **link = &newest;
  while (*link && *link != this)
    link = &(*link)->earlier;
  // A forked child has forgotten those of other threads.
  if (!*link)
    return;
  *link = earlier;
  if (link != &newest) {
    ++departures;
    departures.notify_all();
  }
}

void MemoryLock::watchForks() {
  static thread_local std::optional<MemoryLock> fork;
  auto forgetOtherThreads = [] {
    for (MemoryLock **link = &newest; *link;)
      if ((*link)->thread == std::this_thread::get_id())
        link = &(*link)->earlier;
      else
        *link = (*link)->earlier;
    fork.reset();
  };
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function([] { fork.emplace(nullptr); }),
      nb::arg("after_in_parent") = nb::cpp_function([] { fork.reset(); }),
      nb::arg("after_in_child") = nb::cpp_function(forgetOtherThreads));
}

MemoryLockOnArrays::MemoryLockOnArrays(const nb::list &arrays, bool writes) {
  for (nb::handle object : arrays) {
    Array array = importFromAnywhere(object, "state", Access::Read, arena);
    array.isState = writes;
    operands.emplace_back(std::move(array));
  }
}

} // namespace mp::python
