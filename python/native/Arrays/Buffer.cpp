#include "Buffer.h"

#include "Support/Errors.h"

#include <cstdint>
#include <cstdlib>
#include <sys/mman.h>

namespace mp::python {

constexpr size_t kCacheLineBytes = 64;
constexpr size_t kHugePageBytes = size_t{2} << 20;

static std::byte *alignUp(void *pointer, size_t alignment) {
  return static_cast<std::byte *>(pointer) +
         -reinterpret_cast<uintptr_t>(pointer) % alignment;
}

Buffer::Buffer(size_t bytes, Lifetime lifetime) {
  // Aligning by hand keeps a freed block whole, which memalign does not, so the
  // next request of the same size fits in it.
  bool map = lifetime == Lifetime::Long && bytes >= kHugePageBytes;
  size_t alignment = map ? kHugePageBytes : kCacheLineBytes;
  size_t total = bytes + alignment;
  if (!map)
    block.reset(std::malloc(total));
  else if (void *mapping = mmap(nullptr, total, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
           mapping != MAP_FAILED)
    block = {mapping, Release{total}};
  if (!block)
    raise(PyExc_MemoryError, "cannot allocate ", bytes, " bytes");
  data = alignUp(block.get(), alignment);

  if (map || bytes >= 2 * kHugePageBytes) {
    std::byte *first = alignUp(data, kHugePageBytes);
    size_t length = static_cast<size_t>(data + bytes - first);
    // Only advice: without huge pages the memory works all the same.
    madvise(first, length - length % kHugePageBytes, MADV_HUGEPAGE);
  }
}

void Buffer::Release::operator()(void *block) const {
  if (mappedBytes != 0)
    munmap(block, mappedBytes);
  else
    std::free(block);
}

} // namespace mp::python
