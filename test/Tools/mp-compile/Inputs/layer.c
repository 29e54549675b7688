/* Usage: layer pack|run FILE
 *
 * Calls the kernels of layer.mlir. It counts every use of the heap and of mmap,
 * so link it with --wrap=mmap. */

#include "layer.h"

#include "Check.h"

#include <string.h>
#include <sys/types.h>

enum { kM = 70, kN = 200, kK = 300 };
static float x[kM][kK], w[kN][kK], y[kM][kN];

static int numSystemCalls;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t), *__libc_memalign(size_t, size_t);
void *__real_mmap(void *, size_t, int, int, int, off_t);

void *malloc(size_t n) { return ++numSystemCalls, __libc_malloc(n); }
void *calloc(size_t n, size_t size) {
  return ++numSystemCalls, __libc_calloc(n, size);
}
void *realloc(void *old, size_t n) {
  return ++numSystemCalls, __libc_realloc(old, n);
}
void *aligned_alloc(size_t alignment, size_t n) {
  return ++numSystemCalls, __libc_memalign(alignment, n);
}
void *__wrap_mmap(void *at, size_t n, int access, int flags, int fd,
                  off_t from) {
  return ++numSystemCalls, __real_mmap(at, n, access, flags, fd, from);
}

static MpReport report;
static MpContext context = {.size = sizeof(MpContext), .report = &report};

static MpTensor describe(void *data, int64_t *shape) {
  MpTensor matrix = {
      data, {MP_DEVICE_CPU, 0}, 2, {MP_TYPE_FLOAT, 32, 1}, shape, NULL, 0};
  return matrix;
}
static int64_t xShape[] = {kM, kK}, wShape[] = {kN, kK}, yShape[2];

/* Each group holds a 7, so its scale is 1 and every sum is exact. */
static void fill(void) {
  for (int k = 0; k < kK; ++k) {
    for (int m = 0; m < kM; ++m)
      x[m][k] = (m * 3 + k) % 5 - 2;
    for (int n = 0; n < kN; ++n)
      w[n][k] = k % 32 ? (n * 7 + k * k) % 15 - 7 : 7;
  }
}

static void requireProduct(void) {
  for (int m = 0; m < kM; ++m)
    for (int n = 0; n < kN; ++n) {
      int sum = 0;
      for (int k = 0; k < kK; ++k)
        sum += (int)x[m][k] * (int)w[n][k];
      REQUIRE(y[m][n] == sum);
    }
  memset(y, 0xFF, sizeof(y));
}

static void runBackwards(void *pool, int64_t count, MpTask task,
                         void *closure) {
  *(int64_t *)pool += count;
  while (count-- > 0)
    task(closure, count);
}

static char arena[8 << 20];
static void *allocate(void *live, size_t bytes, size_t alignment) {
  REQUIRE(bytes + alignment <= sizeof(arena) && (*(int *)live)++ == 0);
  return arena + (-(uintptr_t)arena & (alignment - 1));
}
static void deallocate(void *live, void *memory) { *(int *)live += 10; }

static void checkMemoryAndThreads(const MpPackedWeights *weights) {
  MpTensor input = describe(x, xShape), result = describe(y, yShape);
  int64_t numTasks = 0;
  MpContext own = context;
  own.parallel_for = runBackwards;
  own.pool = &numTasks;
  own.num_threads = 3;

  /* These are the program's first calls, so nothing has been set up for them,
   * unless code for AVX-512 has to check itself. */
  if (__builtin_cpu_supports("avx512f"))
    REQUIRE(layer_mp_target());
  numSystemCalls = 0;
  REQUIRE(!layer_linear_result_shapes(&own, &input, weights, yShape));
  REQUIRE(yShape[0] == kM && yShape[1] == kN);
  size_t bytes;
  REQUIRE(!layer_linear_workspace_size(&own, &input, weights, &bytes));
  REQUIRE(bytes > 0 && bytes < sizeof(arena));
  own.workspace = arena + 1;
  own.workspace_size = bytes;
  REQUIRE(!layer_linear(&own, &input, weights, &result));
  REQUIRE(numSystemCalls == 0 && numTasks > 1);
  requireProduct();
  --own.workspace_size;
  REQUIRE(layer_linear(&own, &input, weights, &result) == MP_ERROR_MEMORY);

  int live = 0;
  own.workspace = NULL;
  own.workspace_size = 0;
  own.allocate = allocate;
  own.deallocate = deallocate;
  own.allocator = &live;
  REQUIRE(!layer_linear(&own, &input, weights, &result));
  REQUIRE(numSystemCalls == 0 && live == 11);
  requireProduct();

  REQUIRE(!layer_linear(NULL, &input, weights, &result));
  REQUIRE(numSystemCalls > 0);
  requireProduct();
}

static void printRefusals(const MpPackedWeights *weights) {
  MpTensor input = describe(x, xShape), result = describe(y, yShape);
  MpPackedWeights *other, partial = *weights;
  REQUIRE(!mpWeightsCreate("i4, word16_v1, group 64", kN, kK, &other, NULL));
  REQUIRE(layer_linear(&context, &input, other, &result) == MP_ERROR_TYPE);
  puts(report.message);
  mpWeightsDestroy(other);
  --partial.num_parts;
  REQUIRE(layer_linear(&context, &input, &partial, &result) == MP_ERROR_VALUE);
  puts(report.message);
  REQUIRE(layer_linear(&context, &input, weights, NULL) == MP_ERROR_VALUE);
  puts(report.message);
  input.shape = (int64_t[]){kM, 5};
  REQUIRE(layer_linear(&context, &input, weights, &result) == MP_ERROR_VALUE);
  puts(report.message);
}

int main(int argc, char **argv) {
  fill();
  const char *name = "w";
  if (strcmp(argv[1], "pack") == 0) {
    MpTensor matrix = describe(w, wShape);
    MpPackedWeights *packed;
    REQUIRE(!mpWeightsCreate("i4, word16_v1, group 32", kN, kK, &packed, NULL));
    MpStatus status = layer_pack(&context, &matrix, packed);
    if (status != MP_OK) {
      REQUIRE(status == MP_ERROR_UNSUPPORTED && !layer_mp_target());
      REQUIRE(layer_pack_kernel.call(NULL, NULL, NULL) == status);
      puts(report.message);
      return 0;
    }
    const MpPackedWeights *weights = packed;
    REQUIRE(!mpWeightsSave(argv[2], 1, &name, &weights, NULL));
  } else {
    MpWeightsFile *file;
    REQUIRE(!mpWeightsFileOpen(argv[2], &file, NULL));
    checkMemoryAndThreads(mpWeightsFileFind(file, name));
    printRefusals(mpWeightsFileFind(file, name));
  }
  printf("ran %s.\n", layer_mp_target());
  return 0;
}
