// Kernels under the caller's pool, threads, forks and floating-point mode.

// RUN: mp-test-threads

#include "Harness.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

// Flushes subnormals in and out, rounds toward zero, and traps on underflow.
static const unsigned kOddFloatMode = 0xF7C0;

static const MpKernel *matmul;
static MpTensor args[2], expected;

static void checkCall(const MpKernel *kernel, const MpContext *context) {
  MpTensor result = makeTensor(kF32, 2, expected.shape);
  REQUIRE(kernel->call(context, args, &result) == MP_OK);
  REQUIRE(haveSameElements(&result, &expected));
}

// A pool whose one thread is in an odd mode. It records the largest count.
static void runInReverse(void *pool, int64_t count, MpTask task,
                         void *closure) {
  int64_t *largest = pool;
  if (count > *largest)
    *largest = count;
  unsigned saved = _mm_getcsr();
  _mm_setcsr(kOddFloatMode);
  while (count--) {
    task(closure, count);
    REQUIRE(_mm_getcsr() == kOddFloatMode);
  }
  _mm_setcsr(saved);
}

static void testCustomPool(void) {
  int64_t largest = 0;
  MpContext context = makeContext(NULL);
  context.parallel_for = runInReverse;
  context.pool = &largest;
  context.num_threads = 5;
  checkCall(matmul, &context);
  REQUIRE(largest > 1 && largest <= 5);

  largest = 0;
  context.num_threads = 0;
  mpSetNumThreads(2);
  checkCall(matmul, &context);
  REQUIRE(largest == 2);
}

static void testFloatMode(int64_t numThreads) {
  mpSetNumThreads(numThreads);
  MpTensor result = makeTensor(kF32, 2, expected.shape);
  unsigned saved = _mm_getcsr();
  _mm_setcsr(kOddFloatMode);
  MpStatus status = matmul->call(NULL, args, &result);
  unsigned after = _mm_getcsr();
  _mm_setcsr(saved);
  REQUIRE(status == MP_OK && after == kOddFloatMode);
  REQUIRE(haveSameElements(&result, &expected));
}

static void *compileAndCall(void *unused) {
  const MpKernel *own = compileKernel(kMatmulSource);
  for (int i = 0; i < 4; ++i)
    checkCall(i % 2 ? own : matmul, NULL);
  return NULL;
}

static void testConcurrentCalls(void) {
  mpSetNumThreads(2);
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i)
    REQUIRE(pthread_create(&threads[i], NULL, compileAndCall, NULL) == 0);
  for (int i = 0; i < 3; ++i)
    REQUIRE(pthread_join(threads[i], NULL) == 0);
}

static void testFork(void) {
  mpSetNumThreads(2);
  checkCall(matmul, NULL);
  pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(120);
    compileAndCall(NULL);
    exit(0);
  }
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  checkCall(matmul, NULL);
}

static void forkAndCompile(void *user, MpSeverity severity, const char *text) {
  testFork();
  ++*(int *)user;
}

// A fork waits for compilations, but not for one that waits for the host.
static void testForkInDiagnostic(void) {
  int count = 0;
  MpCompileOptions options = {
      .size = sizeof(options), .diagnose = forkAndCompile, .user = &count};
  MpModule *module;
  REQUIRE(mpCompile("?", 1, &options, &module) == MP_ERROR_COMPILE &&
          count == 1);
}

int main(void) {
  matmul = compileKernel(kMatmulSource);
  args[0] = makeMatrix(200, 300);
  args[1] = makeMatrix(300, 200);
  // A column of subnormal results in every panel, which a flush would zero.
  for (int64_t k = 0; k < 300; ++k)
    for (int64_t n = 0; n < 200; n += 16)
      *getElement(&args[1], k, n) = k == 0 ? 0x1p-140f : 0;
  expected = multiply(&args[0], &args[1]);

  testFloatMode(3);
  testFloatMode(1);
  testCustomPool();
  testConcurrentCalls();
  testForkInDiagnostic();
  return 0;
}
