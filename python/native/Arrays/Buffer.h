// Memory for results, copies and packed weights.

#ifndef MP_PYTHON_BUFFER_H
#define MP_PYTHON_BUFFER_H

#include <cstddef>
#include <memory>

namespace mp::python {

/// How long a buffer is expected to live.
enum class Lifetime {
  /// From the heap, so that the next call reuses pages that are already mapped.
  Short,
  /// If large, on huge pages of its own, to spare TLB misses on every read.
  Long
};

/// Uninitialised memory, aligned to 64 bytes. Freeing it needs no GIL.
class Buffer {
public:
  Buffer() = default;
  /// Raises MemoryError if there is none.
  Buffer(size_t bytes, Lifetime lifetime);

  std::byte *getData() const { return data; }

private:
  struct Release {
    /// The length of a mapping, or 0 for a block of the heap.
    size_t mappedBytes;
    void operator()(void *block) const;
  };
  std::unique_ptr<void, Release> block{nullptr, Release{0}};
  std::byte *data = nullptr;
};

} // namespace mp::python

#endif // MP_PYTHON_BUFFER_H
