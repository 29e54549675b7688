// One warp's access to memory: where it goes, and what it costs.

#ifndef PTXSIM_REQUEST_H
#define PTXSIM_REQUEST_H

#include "Machine/Warp.h"

namespace ptxsim {

enum class Space { Generic, Global, Shared, Local, Parameter };

/// Where a space starts among generic addresses.
constexpr uint64_t getWindow(Space space) {
  return space <= Space::Global ? 0 : uint64_t(space) << 56;
}

class Request {
public:
  /// Each lane's address must be aligned to the width.
  Request(Warp &warp, Space space, Access access, size_t width)
      : warp(warp), space(space), access(access), width(width) {}

  void checkAlignment(uint64_t address) const;
  /// Checks a lane's access to `size` bytes, and returns them.
  std::byte *touch(int lane, uint64_t address, size_t size,
                   const void *stored = nullptr);
  /// Adds the lanes' accesses to the instruction's counters.
  void count();

private:
  void countBankConflicts(Counters &counters) const;
  void countSectors(Counters &counters);

  Warp &warp;
  Space space;
  Access access;
  size_t width;
  Mask sharedLanes = 0;
  bool isLocal = false;
  std::array<uint32_t, 32> sharedOffsets;
  /// The address and size of each access to global memory.
  std::array<std::pair<uint64_t, uint64_t>, 32> ranges;
  int rangeCount = 0;
};

} // namespace ptxsim

#endif // PTXSIM_REQUEST_H
