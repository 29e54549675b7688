#include "Machine/Memory.h"

#include "Machine/Fault.h"

#include <algorithm>
#include <cstring>
#include <sys/mman.h>

namespace ptxsim {

Pages::Pages(size_t size, bool accessible) : size(std::max<size_t>(size, 1)) {
  start =
      mmap(nullptr, this->size, accessible ? PROT_READ | PROT_WRITE : PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    fail(Status::OutOfMemory, "cannot map ", size, " bytes");
}

Pages::~Pages() { munmap(start, size); }

void Clock::startLaunch() {
  launchStart = ++now;
  fenced = false;
}

void Clock::startBlock() { blockStart = blockBarrier = ++now; }

void Clock::synchronizeWarp(int warp, uint32_t lanes) {
  ++now;
  for (int lane = 0; lane < 32; ++lane)
    if (lanes >> lane & 1)
      for (int other = 0; other < 32; ++other)
        if (lanes >> other & 1)
          met[warp * 32 + lane][other] = now;
}

namespace {
/// Who touched a byte last, and when.
struct History {
  enum : uint16_t {
    kThread = 1023,
    // Flags of the reader.
    kWholeWarp = 1 << 10,
    kSeveralLanes = 1 << 11,
    kSeveralWarps = 1 << 12,
    kEarlierBlock = 1 << 13,
    // Flags of the writer.
    kInFlight = 1 << 14,
    kAtomic = 1 << 15,
  };
  uint32_t writeTime, readTime;
  uint16_t writer, reader;
};

/// Checks one thread's access against the history of a byte.
struct RaceCheck {
  History apply(History history) const;

  const Clock &clock;
  Access access;
  int thread;
  /// Earlier accesses were to another launch's or block's memory.
  uint32_t since;
  const char *space;
  /// Threads may store one value together, as compilers make them do.
  bool changesNothing;

private:
  bool isOrdered(uint32_t time, uint16_t who) const;
  [[noreturn]] void report(uint32_t time, uint16_t who, const char *did) const;
};
} // namespace

bool RaceCheck::isOrdered(uint32_t time, uint16_t who) const {
  if (time < since)
    return true;
  if (time < clock.blockStart || who & History::kEarlierBlock)
    return false;
  if (time < clock.blockBarrier)
    return true;
  int other = who & History::kThread;
  if (who & History::kSeveralWarps || other / 32 != thread / 32)
    return false;
  if (who & History::kWholeWarp ||
      (other == thread && !(who & History::kSeveralLanes)))
    return true;
  return time < clock.met[thread][other % 32];
}

void RaceCheck::report(uint32_t time, uint16_t who, const char *did) const {
  if (time < clock.blockStart || who & History::kEarlierBlock)
    fail(Status::LaunchFailed, "race in ", space,
         " memory: another block of this launch ", did, " these bytes");
  fail(Status::LaunchFailed, "race in ", space, " memory: ",
       who & (History::kSeveralLanes | History::kSeveralWarps)
           ? "other threads"
           : concat("thread ", who & History::kThread),
       " ", did, " these bytes, and no barrier came between");
}

History RaceCheck::apply(History history) const {
  auto &[writeTime, readTime, writer, reader] = history;
  bool atomic = access == Access::Atomic, async = access == Access::AsyncStore;
  if (writeTime >= since) {
    if (writer & History::kInFlight && !(async && changesNothing))
      fail(Status::LaunchFailed, "thread ", writer & History::kThread,
           " has not waited for its cp.async to these bytes");
    if (access == Access::CachedLoad)
      fail(Status::LaunchFailed,
           "ld.global.nc reads bytes that this launch wrote");
    if (!changesNothing && !(atomic && writer & History::kAtomic) &&
        !isOrdered(writeTime, writer))
      report(writeTime, writer, "wrote");
  }

  if (atomic || async || access == Access::Store) {
    if (!isOrdered(readTime, reader))
      report(readTime, reader, "read");
    writeTime = clock.now;
    writer = thread | (atomic ? History::kAtomic : 0) |
             (async ? History::kInFlight : 0);
    return history;
  }

  uint16_t flags = access == Access::WarpLoad ? History::kWholeWarp : 0;
  if (!isOrdered(readTime, reader)) {
    // One record stands for all the reads that a write must still wait for.
    if (readTime < clock.blockStart || reader & History::kEarlierBlock)
      flags |= History::kEarlierBlock;
    else if (reader & History::kSeveralWarps ||
             (reader & History::kThread) / 32 != thread / 32)
      flags |= History::kSeveralWarps;
    else
      flags |= History::kSeveralLanes;
  }
  readTime = clock.now;
  reader = thread | flags;
  return history;
}

Memory::Memory(Kind kind, size_t size)
    : kind(kind), size(size), data(size), states(size),
      histories(kind == Local ? 0 : size * sizeof(History)) {}

std::byte *Memory::access(Access access, size_t offset, size_t count,
                          int thread, const Clock &clock, const void *stored) {
  const char *space = kind == Shared  ? "shared"
                      : kind == Local ? "local"
                                      : "global";
  std::byte *bytes = getData() + offset;
  State *state = getStates() + offset;
  bool written = true;
  // The host writes pinned memory unseen.
  for (size_t i = 0; i < count && kind != Pinned; ++i) {
    if (state[i] == Written)
      continue;
    if (state[i] == Gap)
      fail(Status::IllegalAddress, "out-of-bounds access to ", space,
           " memory: no variable holds byte ", offset + i);
    if (!stored)
      fail(Status::LaunchFailed, "read of uninitialised ", space,
           " memory at byte ", offset + i, " of ", size);
    state[i] = Written;
    written = false;
  }
  if (kind == Local || (kind != Shared && clock.fenced))
    return bytes;

  RaceCheck check{
      clock,  access,
      thread, kind == Shared ? clock.blockStart : clock.launchStart,
      space,  stored && written && std::memcmp(bytes, stored, count) == 0};
  // Neighbours mostly have one history, which then needs one check.
  History *history = histories.as<History>() + offset;
  History before{}, after{};
  for (size_t i = 0; i < count; ++i) {
    if (i == 0 || std::memcmp(&history[i], &before, sizeof(History)) != 0) {
      before = history[i];
      after = check.apply(before);
    }
    history[i] = after;
  }
  return bytes;
}

void Memory::land(size_t offset, size_t count, int thread, const Clock &clock) {
  History *history = histories.as<History>() + offset;
  for (size_t i = 0; i < count; ++i) {
    history[i].writeTime = clock.now;
    history[i].writer = thread;
  }
}

uint64_t Heap::allocate(Memory::Kind kind, size_t size) {
  constexpr size_t kCapacity = size_t(40) << 30, kGap = 1 << 16;
  if (size == 0)
    fail(Status::InvalidValue, "cannot allocate 0 bytes");
  if (size > kCapacity || used + size + 2 * kGap > kAddressSpace)
    fail(Status::OutOfMemory, "cannot allocate ", size, " bytes");
  auto memory = std::make_unique<Memory>(kind, size);
  auto address = reinterpret_cast<uint64_t>(memory->getData());
  if (kind != Memory::Pinned) {
    // Aligned to the 256 bytes that CUDA promises, and no further.
    address = reinterpret_cast<uint64_t>(addresses.as<char>()) + used + 256;
    used += (size / kGap + 2) * kGap;
  }
  allocations[address] = std::move(memory);
  return address;
}

void Heap::free(Memory::Kind kind, uint64_t address) {
  auto found = allocations.find(address);
  if (found == allocations.end() || found->second->kind != kind)
    fail(Status::InvalidValue, "the pointer to free is not an allocation's");
  allocations.erase(found);
  last = nullptr;
}

Heap::Place Heap::find(uint64_t address) {
  if (!last || address - lastAddress >= last->size) {
    auto next = allocations.upper_bound(address);
    if (next == allocations.begin())
      return {};
    --next;
    lastAddress = next->first;
    last = next->second.get();
    if (address - lastAddress > last->size)
      return {};
  }
  return {last, address - lastAddress};
}

Heap::Place Heap::resolve(uint64_t address, size_t count) {
  Place place = find(address);
  if (place.memory && count <= place.memory->size - place.offset)
    return place;
  if (last && address - lastAddress < last->size + (1 << 15))
    fail(Status::IllegalAddress,
         "out-of-bounds access to global memory: ", count, " bytes at byte ",
         address - lastAddress, " of an allocation of ", last->size);
  fail(Status::IllegalAddress,
       "out-of-bounds access to global memory: no allocation holds address ",
       address);
}

} // namespace ptxsim
