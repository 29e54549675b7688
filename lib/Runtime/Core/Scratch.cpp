#include "Scratch.h"

#include "Message.h"

#include <algorithm>
#include <bit>
#include <pthread.h>
#include <sys/mman.h>

using namespace mp::runtime;

namespace {
/// The header of a mapping, whose other bytes are scratch.
struct alignas(kMpBufferAlignment) Block {
  size_t mappedBytes;
};
} // namespace

constexpr size_t kSmallestBlock = 64 << 10;
constexpr size_t kHugePage = 2 << 20;
/// A call that needs more does enough work to hide its page faults.
constexpr size_t kLargestKeptBlock = 64 << 20;

static size_t getPadding(const void *address, size_t alignment) {
  return -reinterpret_cast<uintptr_t>(address) & (alignment - 1);
}

static Block *mapBlock(size_t scratchBytes) {
  size_t bytes = scratchBytes + sizeof(Block);
  bool isHuge = bytes > kHugePage / 2;
  bytes = isHuge ? (bytes + kHugePage - 1) & ~(kHugePage - 1)
                 : std::bit_ceil(std::max(bytes, kSmallestBlock));
  // Only an aligned range can be backed by huge pages.
  size_t slack = isHuge ? kHugePage : 0;
  void *mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  char *start = static_cast<char *>(mapping);
  if (isHuge) {
    size_t padding = getPadding(mapping, kHugePage);
    if (padding)
      munmap(mapping, padding);
    start += padding;
    munmap(start + bytes, slack - padding);
    madvise(start, bytes, MADV_HUGEPAGE);
  }
  auto *block = reinterpret_cast<Block *>(start);
  block->mappedBytes = bytes;
  return block;
}

static void unmapBlock(void *block) {
  if (block)
    munmap(block, static_cast<Block *>(block)->mappedBytes);
}

// Each thread's idle block. A `thread_local` with a destructor would need the
// C++ runtime.
static pthread_key_t idleBlockKey;
static std::atomic<bool> hasIdleBlockKey;

static bool canKeepBlocks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!hasIdleBlockKey)
    pthread_once(&once, [] {
      hasIdleBlockKey = pthread_key_create(&idleBlockKey, unmapBlock) == 0;
    });
  return hasIdleBlockKey;
}

/// A thread that ends after this library is unloaded must not call into it.
[[gnu::destructor]] static void deleteIdleBlockKey() {
  if (!hasIdleBlockKey.exchange(false))
    return;
  unmapBlock(pthread_getspecific(idleBlockKey));
  pthread_key_delete(idleBlockKey);
}

/// Leaves the thread without an idle block, because a pool that steals work may
/// start a second call on a thread that waits in the first.
static Block *takeIdleBlock() {
  if (!canKeepBlocks())
    return nullptr;
  auto *block = static_cast<Block *>(pthread_getspecific(idleBlockKey));
  pthread_setspecific(idleBlockKey, nullptr);
  return block;
}

static char *allocateDefault(size_t bytes) {
  Block *block = bytes < kLargestKeptBlock ? takeIdleBlock() : nullptr;
  if (!block || block->mappedBytes - sizeof(Block) < bytes) {
    unmapBlock(block);
    block = mapBlock(bytes);
  }
  return block ? reinterpret_cast<char *>(block + 1) : nullptr;
}

static void deallocateDefault(char *memory) {
  Block *block = reinterpret_cast<Block *>(memory) - 1;
  if (block->mappedBytes > kLargestKeptBlock || !canKeepBlocks() ||
      pthread_getspecific(idleBlockKey) ||
      pthread_setspecific(idleBlockKey, block) != 0)
    unmapBlock(block);
}

MpStatus Scratch::acquire(size_t bytes) {
  const MpContext &context = call.context;
  if (bytes == 0)
    return MP_OK;
  if (context.workspace) {
    // The same bound at every alignment, so that a short one always fails.
    if (context.workspace_size < getWorkspaceSize(bytes))
      return Failure(call, MP_ERROR_MEMORY)
             << "the workspace must have " << getWorkspaceSize(bytes)
             << " bytes for a thread count of " << context.num_threads
             << ", but has " << context.workspace_size;
    memory = static_cast<char *>(context.workspace) +
             getPadding(context.workspace, kMpBufferAlignment);
    return MP_OK;
  }
  memory = context.allocate ? static_cast<char *>(context.allocate(
                                  context.allocator, bytes, kMpBufferAlignment))
                            : allocateDefault(bytes);
  if (!memory)
    return Failure(call, MP_ERROR_MEMORY)
           << "cannot allocate " << bytes << " bytes of scratch memory";
  if (size_t padding = getPadding(memory, kMpBufferAlignment))
    return Failure(call, MP_ERROR_MEMORY)
           << "the allocator's memory must be aligned to " << kMpBufferAlignment
           << " bytes, but is off by " << kMpBufferAlignment - padding;
  return MP_OK;
}

void Scratch::release() {
  const MpContext &context = call.context;
  if (context.workspace)
    return;
  if (context.deallocate)
    context.deallocate(context.allocator, memory);
  else
    deallocateDefault(memory);
}
