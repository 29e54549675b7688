// The one simulated device, which the driver's entry points share.

#ifndef PTXSIM_DEVICE_H
#define PTXSIM_DEVICE_H

#include "Machine/Fault.h"
#include "Parser/Program.h"

#include <mutex>
#include <set>

#define PTXSIM_EXPORT extern "C" [[gnu::visibility("default")]]

namespace ptxsim {

/// A stream, an event or a memory pool. The default streams are 0, 1 and 2.
using Handle = uintptr_t;

/// What happened since ptxsimStartCounting, for ptxsimStopCounting to print.
struct Record {
  uint64_t synchronizations = 0, allocations = 0;
  /// A JSON object for each launch, each followed by a comma.
  std::string launches;
};

struct Device {
  static Device &get();

  size_t getSharedLimit() const;
  void checkContext() const;
  void checkStream(Handle stream) const;
  void checkHandle(Handle handle) const;
  Handle createHandle();
  /// Finishes what a stream has pending, or all streams.
  void synchronize(std::optional<Handle> stream);

  std::mutex mutex;
  bool initialized = false;
  int capability = 90, multiprocessors = 4;
  bool reversed = false;
  Heap heap;
  Clock clock;
  std::map<const void *, std::unique_ptr<Module>> modules;
  std::set<Handle> handles, capturing;
  Handle nextHandle = 0x1000;
  /// The stream that each event was recorded on.
  std::map<Handle, Handle> events;

  /// A copy to pinned memory, which arrives when its stream is synchronized.
  struct PendingCopy {
    Handle stream;
    uint64_t to;
    std::vector<std::byte> bytes;
  };
  std::vector<PendingCopy> pendingCopies;
  std::optional<Record> record;
};

/// What an entry point needs to have been set up.
enum class Needs { Nothing, Initialization, Context };

/// Runs an entry point under the lock, and turns a fault into its status.
Status enter(Needs needs, const std::function<void(Device &)> &body);

inline Status enter(const std::function<void(Device &)> &body) {
  return enter(Needs::Context, body);
}

} // namespace ptxsim

#endif // PTXSIM_DEVICE_H
