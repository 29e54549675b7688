// Where a call gets its scratch memory.

// It brings its own malloc.
// UNSUPPORTED: sanitized
// RUN: mp-test-memory | FileCheck %s --match-full-lines

#include "Harness.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// These take the place of libc's for the whole process, and count.
static long numAllocations;
static void countAllocation(void) { __sync_fetch_and_add(&numAllocations, 1); }

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr)
void *malloc(size_t bytes) {
  countAllocation();
  return __libc_malloc(bytes);
}
void *calloc(size_t count, size_t bytes) {
  countAllocation();
  return __libc_calloc(count, bytes);
}
void *aligned_alloc(size_t alignment, size_t bytes) {
  countAllocation();
  return __libc_memalign(alignment, bytes);
}
void *mmap(void *address, size_t bytes, int protection, int flags, int file,
           off_t offset) {
  countAllocation();
  return (void *)syscall(SYS_mmap, address, bytes, protection, flags, file,
                         offset);
}
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)

static const MpKernel *chain;
static MpReport report;
static MpTensor args[2], expected;

static MpTensor makeResult(void) { return makeTensor(kF32, 2, expected.shape); }

static void checkFails(const MpContext *context) {
  MpTensor result = makeResult(), zeros = makeResult();
  MpStatus status = chain->call(context, args, &result);
  printf("%s: %s\n", getStatusName(status), report.message);
  REQUIRE(haveSameElements(&result, &zeros));
}

static void testWorkspace(int64_t numThreads) {
  MpContext context = makeContext(&report);
  context.num_threads = numThreads;
  size_t bytes = 0;
  REQUIRE(chain->workspace_size(&context, args, &bytes) == MP_OK && bytes > 0);
  char *arena = malloc(bytes + 128);
  context.workspace_size = bytes;
  for (size_t offset = 0; offset < 64; offset += 7) {
    memset(arena, 0xFF, bytes + 128);
    context.workspace = arena + offset;
    MpTensor result = makeResult();
    long before = numAllocations;
    REQUIRE(chain->call(&context, args, &result) == MP_OK);
    // The first threaded call starts OpenMP's threads.
    REQUIRE(numAllocations == before || (numThreads > 1 && offset == 0));
    REQUIRE(haveSameElements(&result, &expected));
    for (size_t i = 0; i < 64; ++i)
      REQUIRE(arena[i < offset ? i : bytes + i] == (char)0xFF);
  }
}

static void testBadWorkspace(void) {
  MpContext context = makeContext(&report);
  context.num_threads = 2;
  size_t bytes;
  REQUIRE(chain->workspace_size(&context, args, &bytes) == MP_OK);
  // CHECK: MEMORY: the workspace must have [[#]] bytes for a thread count of 2, but has [[#]]
  context.workspace = malloc(bytes);
  context.workspace_size = bytes - 1;
  checkFails(&context);
  // CHECK-NEXT: VALUE: the workspace must not overlap argument 'a'
  context.workspace = args[0].data;
  context.workspace_size = bytes;
  checkFails(&context);
}

typedef struct Allocator {
  enum { WORKS, FAILS, MISALIGNS } behavior;
  int allocations, deallocations;
  char *memory;
} Allocator;

static void *allocate(void *data, size_t bytes, size_t alignment) {
  Allocator *allocator = data;
  ++allocator->allocations;
  if (allocator->behavior == FAILS)
    return NULL;
  allocator->memory = __libc_memalign(alignment, bytes + 8);
  allocator->memory += allocator->behavior == MISALIGNS ? 8 : 0;
  return allocator->memory;
}

static void deallocate(void *data, void *memory) {
  Allocator *allocator = data;
  ++allocator->deallocations;
  REQUIRE(memory == allocator->memory);
}

static void testAllocator(void) {
  Allocator allocator = {WORKS, 0, 0, NULL};
  MpContext context = makeContext(&report);
  context.allocate = allocate;
  context.deallocate = deallocate;
  context.allocator = &allocator;
  MpTensor result = makeResult();
  REQUIRE(chain->call(&context, args, &result) == MP_OK);
  REQUIRE(haveSameElements(&result, &expected));
  REQUIRE(allocator.allocations == 1 && allocator.deallocations == 1);

  // CHECK-NEXT: MEMORY: cannot allocate [[#]] bytes of scratch memory
  allocator.behavior = FAILS;
  checkFails(&context);
  REQUIRE(allocator.allocations == 2 && allocator.deallocations == 1);

  // CHECK-NEXT: MEMORY: the allocator's memory must be aligned to 64 bytes, but is off by 8
  allocator.behavior = MISALIGNS;
  checkFails(&context);
  REQUIRE(allocator.allocations == 3 && allocator.deallocations == 2);

  // A workspace comes first.
  REQUIRE(chain->workspace_size(&context, args, &context.workspace_size) ==
          MP_OK);
  context.workspace = malloc(context.workspace_size);
  REQUIRE(chain->call(&context, args, &result) == MP_OK);
  REQUIRE(allocator.allocations == 3 && allocator.deallocations == 2);
}

// Also shows that the count sees the runtime's allocations.
static void testDefaultAllocatesOnce(void) {
  MpContext context = makeContext(NULL);
  context.num_threads = 1;
  MpTensor result = makeResult();
  long before = numAllocations;
  for (int i = 0; i < 3; ++i)
    REQUIRE(chain->call(&context, args, &result) == MP_OK);
  REQUIRE(numAllocations == before + 1);
}

int main(void) {
  chain = compileKernel(kChainSource);
  args[0] = makeMatrix(150, 200);
  args[1] = makeMatrix(200, 200);
  MpTensor product = multiply(&args[0], &args[1]);
  expected = multiply(&product, &args[1]);

  testWorkspace(1);
  testWorkspace(3);
  testBadWorkspace();
  testAllocator();
  testDefaultAllocatesOnce();
  return 0;
}
