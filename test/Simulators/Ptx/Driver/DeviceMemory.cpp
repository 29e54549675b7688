// The driver's entry points that allocate, copy and fill memory.

#include "Driver/Device.h"

#include <algorithm>
#include <cstring>

using namespace ptxsim;

static Status allocate(Memory::Kind kind, uint64_t *address, size_t size,
                       Handle stream = 0) {
  return enter([&](Device &device) {
    device.checkStream(stream);
    *address = device.heap.allocate(kind, size);
    if (device.record)
      ++device.record->allocations;
  });
}

static Status release(Memory::Kind kind, uint64_t address,
                      std::optional<Handle> stream) {
  return enter([&](Device &device) {
    if (stream)
      device.checkStream(*stream);
    else
      device.synchronize(std::nullopt);
    if (address)
      device.heap.free(kind, address);
  });
}

PTXSIM_EXPORT Status cuMemAlloc_v2(uint64_t *address, size_t size) {
  return allocate(Memory::Global, address, size);
}

PTXSIM_EXPORT Status cuMemAllocAsync(uint64_t *address, size_t size,
                                     Handle stream) {
  return allocate(Memory::Global, address, size, stream);
}

PTXSIM_EXPORT Status cuMemAllocFromPoolAsync(uint64_t *address, size_t size,
                                             Handle, Handle stream) {
  return allocate(Memory::Global, address, size, stream);
}

PTXSIM_EXPORT Status cuMemAllocHost_v2(uint64_t *address, size_t size) {
  return allocate(Memory::Pinned, address, size);
}

PTXSIM_EXPORT Status cuMemHostAlloc(uint64_t *address, size_t size, unsigned) {
  return allocate(Memory::Pinned, address, size);
}

PTXSIM_EXPORT Status cuMemFree_v2(uint64_t address) {
  return release(Memory::Global, address, std::nullopt);
}

PTXSIM_EXPORT Status cuMemFreeAsync(uint64_t address, Handle stream) {
  return release(Memory::Global, address, stream);
}

PTXSIM_EXPORT Status cuMemFreeHost(uint64_t address) {
  return release(Memory::Pinned, address, std::nullopt);
}

PTXSIM_EXPORT Status cuMemHostGetDevicePointer_v2(uint64_t *result,
                                                  uint64_t address, unsigned) {
  return enter([&](Device &device) {
    Memory *memory = device.heap.find(address).memory;
    if (!memory || memory->kind != Memory::Pinned)
      fail(Status::InvalidValue, "the pointer is not to pinned memory");
    *result = address;
  });
}

PTXSIM_EXPORT Status cuPointerGetAttribute(void *value, int attribute,
                                           uint64_t address) {
  enum { kContext = 1, kMemoryType = 2, kDeviceOrdinal = 9 };
  return enter(Needs::Initialization, [&](Device &device) {
    Memory *memory = device.heap.find(address).memory;
    if (!memory)
      fail(Status::InvalidValue, "the pointer is not to device memory");
    if (attribute == kContext)
      *static_cast<void **>(value) = &device;
    else if (attribute == kMemoryType)
      *static_cast<int *>(value) = memory->kind == Memory::Pinned ? 1 : 2;
    else if (attribute == kDeviceOrdinal)
      *static_cast<int *>(value) = 0;
    else
      fail(Status::InvalidValue, "unknown pointer attribute ", attribute);
  });
}

/// Checks that `host` is no device pointer, and says whether it is pinned.
static bool checkHostPointer(Device &device, const void *host) {
  Memory *memory = device.heap.find(reinterpret_cast<uint64_t>(host)).memory;
  if (memory && memory->kind != Memory::Pinned)
    fail(Status::InvalidValue, "the host pointer is to device memory");
  return memory;
}

static void upload(Device &device, uint64_t to, const void *from, size_t size) {
  checkHostPointer(device, from);
  auto [memory, offset] = device.heap.resolve(to, size);
  std::memcpy(memory->getData() + offset, from, size);
  std::fill_n(memory->getStates() + offset, size, Memory::Written);
}

static void download(Device &device, void *to, uint64_t from, size_t size,
                     std::optional<Handle> stream) {
  bool isPinned = checkHostPointer(device, to);
  auto [memory, offset] = device.heap.resolve(from, size);
  Memory::State *states = memory->getStates() + offset;
  size_t written = std::find(states, states + size, Memory::Unwritten) - states;
  if (written < size && memory->kind != Memory::Pinned)
    fail(Status::InvalidValue, "copy of uninitialised global memory at byte ",
         offset + written, " of ", memory->size);
  std::byte *bytes = memory->getData() + offset;
  if (stream && isPinned)
    return device.pendingCopies.push_back(
        {*stream, reinterpret_cast<uint64_t>(to), {bytes, bytes + size}});
  // A copy to pageable memory waits for its stream.
  device.synchronize(stream.value_or(0));
  std::memcpy(to, bytes, size);
}

/// Unwritten bytes stay so in their copy.
static void copy(Device &device, uint64_t to, uint64_t from, size_t size) {
  auto [source, start] = device.heap.resolve(from, size);
  auto [target, offset] = device.heap.resolve(to, size);
  std::memmove(target->getData() + offset, source->getData() + start, size);
  if (source->kind == Memory::Pinned)
    std::fill_n(target->getStates() + offset, size, Memory::Written);
  else
    std::memmove(target->getStates() + offset, source->getStates() + start,
                 size);
}

static Status transfer(size_t size, Handle stream,
                       const std::function<void(Device &)> &body) {
  return enter([&](Device &device) {
    device.checkStream(stream);
    if (size)
      body(device);
  });
}

PTXSIM_EXPORT Status cuMemcpyHtoDAsync_v2(uint64_t to, const void *from,
                                          size_t size, Handle stream) {
  return transfer(size, stream,
                  [&](Device &device) { upload(device, to, from, size); });
}

PTXSIM_EXPORT Status cuMemcpyHtoD_v2(uint64_t to, const void *from,
                                     size_t size) {
  return transfer(size, 0, [&](Device &device) {
    device.synchronize(0);
    upload(device, to, from, size);
  });
}

PTXSIM_EXPORT Status cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size,
                                          Handle stream) {
  return transfer(size, stream, [&](Device &device) {
    download(device, to, from, size, stream);
  });
}

PTXSIM_EXPORT Status cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) {
  return transfer(size, 0, [&](Device &device) {
    download(device, to, from, size, std::nullopt);
  });
}

PTXSIM_EXPORT Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from,
                                          size_t size, Handle stream) {
  return transfer(size, stream,
                  [&](Device &device) { copy(device, to, from, size); });
}

PTXSIM_EXPORT Status cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t size) {
  return transfer(size, 0,
                  [&](Device &device) { copy(device, to, from, size); });
}

template <typename T>
static Status fill(uint64_t to, T value, size_t count, Handle stream) {
  return transfer(count, stream, [&](Device &device) {
    if (to % sizeof(T))
      fail(Status::InvalidValue, "the pointer to fill is misaligned");
    std::vector<T> values(count, value);
    upload(device, to, values.data(), count * sizeof(T));
  });
}

#define PTXSIM_DEFINE_MEMSET(BITS)                                             \
  PTXSIM_EXPORT Status cuMemsetD##BITS##_v2(uint64_t to, uint##BITS##_t value, \
                                            size_t count) {                    \
    return fill(to, value, count, 0);                                          \
  }                                                                            \
  PTXSIM_EXPORT Status cuMemsetD##BITS##Async(                                 \
      uint64_t to, uint##BITS##_t value, size_t count, Handle stream) {        \
    return fill(to, value, count, stream);                                     \
  }
PTXSIM_DEFINE_MEMSET(8)
PTXSIM_DEFINE_MEMSET(16)
PTXSIM_DEFINE_MEMSET(32)

/// Copies bytes and, unchecked, whether each has been written.
PTXSIM_EXPORT Status ptxsimInspect(void *bytes, void *written, uint64_t from,
                                   size_t size) {
  return enter(Needs::Initialization, [&](Device &device) {
    auto [memory, offset] = device.heap.resolve(from, size);
    std::memcpy(bytes, memory->getData() + offset, size);
    std::memcpy(written, memory->getStates() + offset, size);
  });
}

PTXSIM_EXPORT Status ptxsimCountAllocations(size_t *count) {
  return enter(Needs::Nothing, [&](Device &device) {
    *count = device.heap.getAllocationCount();
  });
}
