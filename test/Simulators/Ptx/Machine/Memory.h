// Memory that knows which of its bytes are valid and who last touched them.

#ifndef PTXSIM_MEMORY_H
#define PTXSIM_MEMORY_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace ptxsim {

/// Zeroed pages that cost nothing until they are touched.
class Pages {
public:
  explicit Pages(size_t size, bool accessible = true);
  Pages(const Pages &) = delete;
  ~Pages();
  template <typename T>
  T *as() const {
    return static_cast<T *>(start);
  }

private:
  void *start;
  size_t size;
};

/// Which accesses of a launch the barriers have ordered. Time advances at each
/// barrier, block and launch, and blocks run one after another.
struct Clock {
  void startLaunch();
  void startBlock();
  void synchronizeBlock() { blockBarrier = ++now; }
  void synchronizeWarp(int warp, uint32_t lanes);

  uint32_t now = 0, launchStart = 0, blockStart = 0, blockBarrier = 0;
  /// By thread and lane of its warp: when the two last met in bar.warp.sync.
  std::vector<std::array<uint32_t, 32>> met{1024};
  /// Set by a fence. Flags then may order accesses, which is not modelled, so
  /// the launch's further accesses to global memory go unchecked for races.
  bool fenced = false;
};

enum class Access {
  Load,
  /// ld.global.nc, which may see stale data if the launch writes there.
  CachedLoad,
  /// ldmatrix, which the whole warp has finished once one lane goes on.
  WarpLoad,
  Store,
  /// The start of cp.async.
  AsyncStore,
  Atomic,
};

class Memory {
public:
  enum Kind { Global, Pinned, Shared, Local };
  enum State : uint8_t { Unwritten, Written, Gap };

  Memory(Kind kind, size_t size);

  /// Checks and records an access by a thread, and returns the bytes. `stored`
  /// is what a store is about to write. The caller has checked the bounds.
  std::byte *access(Access access, size_t offset, size_t count, int thread,
                    const Clock &clock, const void *stored = nullptr);
  /// Ends an AsyncStore.
  void land(size_t offset, size_t count, int thread, const Clock &clock);

  std::byte *getData() const { return data.as<std::byte>(); }
  State *getStates() const { return states.as<State>(); }

  const Kind kind;
  const size_t size;

private:
  Pages data, states, histories;
};

/// The device's address space. Its pointers are pages that the host cannot
/// touch, except for pinned memory.
class Heap {
public:
  struct Place {
    Memory *memory = nullptr;
    size_t offset = 0;
  };

  uint64_t allocate(Memory::Kind kind, size_t size);
  void free(Memory::Kind kind, uint64_t address);
  /// Null unless the address lies in an allocation or at its end.
  Place find(uint64_t address);
  /// Fails unless one allocation holds all the bytes.
  Place resolve(uint64_t address, size_t count);
  size_t getAllocationCount() const { return allocations.size(); }

private:
  /// Addresses are never reused, so that a use after free always fails.
  static constexpr size_t kAddressSpace = size_t(1) << 40;
  Pages addresses{kAddressSpace, /*accessible=*/false};
  size_t used = 0;
  std::map<uint64_t, std::unique_ptr<Memory>> allocations;
  uint64_t lastAddress = 0;
  Memory *last = nullptr;
};

} // namespace ptxsim

#endif // PTXSIM_MEMORY_H
