#include "Machine/Request.h"

#include "Machine/Fault.h"

#include <algorithm>

namespace ptxsim {

static void checkBounds(const char *space, uint64_t offset, size_t size,
                        size_t end) {
  if (offset > end || size > end - offset)
    fail(Status::IllegalAddress, "out-of-bounds access to ", space,
         " memory: ", size, " bytes at byte ", offset, ", and it ends at ",
         end);
}

void Request::checkAlignment(uint64_t address) const {
  if (address & (width - 1))
    fail(Status::MisalignedAddress, "misaligned access: the address of ", width,
         " bytes is ", address % width, " past a multiple of ", width);
}

std::byte *Request::touch(int lane, uint64_t address, size_t size,
                          const void *stored) {
  warp.lane = lane;
  Launch &launch = warp.launch;
  int thread = warp.getThread(lane);
  Space actual = space;
  if (space == Space::Generic) {
    actual = Space::Global;
    for (Space window : {Space::Shared, Space::Local, Space::Parameter})
      if (address >> 32 == getWindow(window) >> 32)
        actual = window;
    address -= getWindow(actual);
  }
  checkAlignment(address);

  switch (actual) {
  case Space::Parameter:
    checkBounds("parameter", address, size, launch.parameters.size());
    if (access != Access::Load)
      fail(Status::IllegalAddress, "parameters are read-only");
    return launch.parameters.data() + address;
  case Space::Shared:
    checkBounds("shared", address, size, warp.shared.size);
    sharedLanes |= 1u << lane;
    sharedOffsets[lane] = address;
    return warp.shared.access(access, address, size, thread, launch.clock,
                              stored);
  case Space::Local: {
    size_t frame =
        warp.local.size / (launch.block[0] * launch.block[1] * launch.block[2]);
    checkBounds("local", address, size, frame);
    isLocal = true;
    return warp.local.access(access, frame * thread + address, size, thread,
                             launch.clock, stored);
  }
  default:
    auto [memory, offset] = launch.heap.resolve(address, size);
    ranges[rangeCount++] = {address, size};
    return memory->access(access, offset, size, thread, launch.clock, stored);
  }
}

/// Shared memory serves 128 bytes at a time, so wide accesses go by half or
/// quarter warps. Within one, each further word of a bank costs a turn.
void Request::countBankConflicts(Counters &counters) const {
  int lanesAtOnce = std::min<int>(32, 128 / width);
  for (int first = 0; first < 32; first += lanesAtOnce) {
    // Aligned accesses of one width collide in all their banks or in none.
    std::array<std::array<uint32_t, 32>, 32> words;
    std::array<int, 32> depths{};
    int deepest = 1;
    for (int lane = first; lane < first + lanesAtOnce; ++lane) {
      if (!(sharedLanes >> lane & 1))
        continue;
      uint32_t word = sharedOffsets[lane] / 4, *seen = words[word % 32].data();
      int &depth = depths[word % 32];
      if (std::find(seen, seen + depth, word) == seen + depth)
        seen[depth++] = word;
      deepest = std::max(deepest, depth);
    }
    counters.bankConflicts += deepest - 1;
  }
}

void Request::countSectors(Counters &counters) {
  std::sort(ranges.begin(), ranges.begin() + rangeCount);
  uint64_t end = 0;
  for (int i = 0; i < rangeCount; ++i) {
    auto [address, size] = ranges[i];
    // No aligned access crosses a sector of 32 bytes.
    counters.globalSectors += i == 0 || address / 32 != (end - 1) / 32;
    counters.globalBytes += address + size - std::max(address, end);
    end = address + size;
  }
}

void Request::count() {
  Counters &counters = warp.instruction->counters;
  counters.width = width;
  counters.localRequests += isLocal;
  if (sharedLanes) {
    ++counters.sharedRequests;
    countBankConflicts(counters);
  }
  if (rangeCount) {
    ++counters.globalRequests;
    countSectors(counters);
  }
}

} // namespace ptxsim
