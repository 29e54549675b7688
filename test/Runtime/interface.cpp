// What the runtime promises to generated code, seen from a stand-in kernel.

// RUN: mp-test-interface | FileCheck %s --match-full-lines

#include "mp/Runtime/Core/Interface.h"
#include "Check.h"

#include <cstring>
#include <initializer_list>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

constexpr MpDataType kF32 = {MP_TYPE_FLOAT, 32, 1};
constexpr MpDevice kCpu = {MP_DEVICE_CPU, 0};
constexpr int64_t kAnyShape[] = {MP_DYNAMIC, MP_DYNAMIC, MP_DYNAMIC};

static MpReport report;

static MpStatus call(const MpKernelImpl &kernel, const MpTensor *args,
                     const MpTensor *results = nullptr) {
  MpContext context = {};
  context.size = sizeof(context);
  context.report = &report;
  return mp_rt_call(&kernel, &context, args, results);
}

static MpStatus planNothing(MpCall *, const MpView *, int64_t, int64_t *) {
  return MP_OK;
}

static void testViews() {
  MpTensorSpec spec = {"x", kAnyShape, 3, kF32, nullptr, 0, 0};
  MpKernelImpl kernel = {};
  kernel.kernel.num_args = 1;
  kernel.kernel.args = &spec;
  kernel.plan = planNothing;
  kernel.run = [](MpCall *, const MpView *views, int64_t, void *const *) {
    const int64_t *strides = views[0].strides;
    printf("strides %ld %ld %ld\n", strides[0], strides[1], strides[2]);
    return MpStatus{MP_OK};
  };
  float data[64];
  int64_t shape[] = {2, 1, 3}, strides[] = {7, -5, 1};
  MpTensor tensor = {data, kCpu, 3, kF32, shape, nullptr, 0};
  // CHECK: strides 3 3 1
  REQUIRE(call(kernel, &tensor) == MP_OK);
  // CHECK-NEXT: strides 7 3 1
  tensor.strides = strides;
  REQUIRE(call(kernel, &tensor) == MP_OK);
  // CHECK-NEXT: strides 3 3 1
  shape[0] = 0;
  REQUIRE(call(kernel, &tensor) == MP_OK);
}

static void testTwoResults() {
  MpTensorSpec specs[] = {{"", kAnyShape, 1, kF32, nullptr, 0, 0},
                          {"y", kAnyShape, 1, kF32, nullptr, 0, 0}};
  static int64_t size;
  MpKernelImpl kernel = {};
  kernel.kernel.num_results = 2;
  kernel.kernel.results = specs;
  kernel.plan = [](MpCall *, const MpView *, int64_t, int64_t *plan) {
    plan[0] = plan[1] = size;
    return MpStatus{MP_OK};
  };
  kernel.run = [](MpCall *, const MpView *, int64_t, void *const *) {
    return MpStatus{MP_OK};
  };
  float data[8];
  MpTensor results[] = {{data, kCpu, 1, kF32, &size, nullptr, 0},
                        {data, kCpu, 1, kF32, &size, nullptr, 12}};
  size = 3;
  REQUIRE(call(kernel, nullptr, results) == MP_OK);
  // CHECK-NEXT: result 'y' must not overlap result 0
  size = 4;
  REQUIRE(call(kernel, nullptr, results) == MP_ERROR_VALUE);
  puts(report.message);
  // CHECK-NEXT: result 0 must have no negative size, but dimension 0 has size -1
  size = -1;
  REQUIRE(call(kernel, nullptr, results) == MP_ERROR_VALUE);
  puts(report.message);
}

/// Fails a guard that lists one scalar.
static void failGuard(const char *text, MpDataType type, uint64_t bits) {
  static const char *message;
  message = text;
  MpTensorSpec spec = {"s", nullptr, 0, type, nullptr, 0, MP_SPEC_SCALAR};
  MpKernelImpl kernel = {};
  kernel.kernel.num_args = 1;
  kernel.kernel.args = &spec;
  kernel.plan = [](MpCall *call, const MpView *, int64_t, int64_t *) {
    int64_t position = 0;
    return mp_rt_fail(call, MP_ERROR_VALUE, message, nullptr, 0, &position, 1);
  };
  MpTensor scalar = {&bits, kCpu, 0, type, nullptr, nullptr, 0};
  REQUIRE(call(kernel, &scalar) == MP_ERROR_VALUE);
}

static void testGuardMessages() {
  // CHECK-NEXT: bad; 's' is -2
  // CHECK-NEXT: bad; 's' is 254
  // CHECK-NEXT: bad; 's' is -1.5
  // CHECK-NEXT: bad; 's' is 5.96046e-08
  // CHECK-NEXT: bad; 's' is inf
  // CHECK-NEXT: bad; 's' is 2.5
  // CHECK-NEXT: bad; 's' is -448
  // CHECK-NEXT: bad; 's' is nan
  // CHECK-NEXT: bad; 's' is 57344
  // CHECK-NEXT: bad; 's' is 0.25
  // CHECK-NEXT: bad; 's' is 3
  struct {
    MpDataType type;
    uint64_t bits;
  } scalars[] = {{{MP_TYPE_INT, 8, 1}, 0xFE},
                 {{MP_TYPE_UINT, 8, 1}, 0xFE},
                 {{MP_TYPE_FLOAT, 16, 1}, 0xBE00},
                 {{MP_TYPE_FLOAT, 16, 1}, 0x0001},
                 {{MP_TYPE_FLOAT, 16, 1}, 0x7C00},
                 {{MP_TYPE_BFLOAT, 16, 1}, 0x4020},
                 {{MP_TYPE_FLOAT8_E4M3FN, 8, 1}, 0xFE},
                 {{MP_TYPE_FLOAT8_E4M3FN, 8, 1}, 0x7F},
                 {{MP_TYPE_FLOAT8_E5M2, 8, 1}, 0x7B},
                 {kF32, 0x3E800000},
                 {{MP_TYPE_FLOAT, 64, 1}, 0x4008000000000000}};
  for (auto [type, bits] : scalars) {
    failGuard("bad", type, bits);
    puts(report.message);
  }

  // A long message is cut between characters, here of two bytes each.
  char text[4000] = "x";
  for (size_t i = 1; i + 3 < sizeof(text); i += 2)
    memcpy(text + i, "\xC3\xA9", 3);
  failGuard(text, kF32, 0);
  REQUIRE(strcmp(report.message + 1017, "\xC3\xA9...") == 0);
}

static uint64_t bufferBytes;
static char *lastBuffer;
static bool callsAgain;

/// Calls a kernel that fills two buffers, of 1 byte and of `bufferBytes`.
static MpStatus useScratch() {
  MpKernelImpl kernel = {};
  kernel.numBuffers = 2;
  kernel.plan = [](MpCall *, const MpView *, int64_t, int64_t *plan) {
    plan[0] = 1;
    plan[1] = static_cast<int64_t>(bufferBytes);
    return MpStatus{MP_OK};
  };
  kernel.run = [](MpCall *, const MpView *, int64_t, void *const *buffers) {
    char *first = static_cast<char *>(buffers[0]);
    REQUIRE(reinterpret_cast<uintptr_t>(first) % kMpBufferAlignment == 0);
    REQUIRE(buffers[1] == first + kMpBufferAlignment);
    memset(buffers[1], 1, bufferBytes);
    if (callsAgain) {
      callsAgain = false;
      REQUIRE(useScratch() == MP_OK && lastBuffer != first);
    }
    lastBuffer = first;
    return MpStatus{MP_OK};
  };
  return call(kernel, nullptr);
}

static long countPageFaults() {
  rusage usage;
  REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
  return usage.ru_minflt;
}

static bool isMapped(char *address) {
  char *page = address - reinterpret_cast<uintptr_t>(address) % 4096;
  return msync(page, 4096, MS_ASYNC) == 0;
}

static void testDefaultScratch() {
  for (uint64_t bytes : {100, 1 << 20, 20 << 20, 100}) {
    bufferBytes = bytes;
    REQUIRE(useScratch() == MP_OK);
    char *buffer = lastBuffer;
    long faults = countPageFaults();
    for (int i = 0; i < 10; ++i)
      REQUIRE(useScratch() == MP_OK && lastBuffer == buffer);
    REQUIRE(countPageFaults() - faults < 10);
  }

  callsAgain = true;
  REQUIRE(useScratch() == MP_OK && !callsAgain);

  // A thread keeps no huge block, and none past its end.
  pthread_t thread;
  auto body = [](void *) -> void * {
    REQUIRE(useScratch() == MP_OK && isMapped(lastBuffer));
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, nullptr, body, nullptr) == 0);
  REQUIRE(pthread_join(thread, nullptr) == 0 && !isMapped(lastBuffer));
  bufferBytes = 65 << 20;
  REQUIRE(useScratch() == MP_OK && !isMapped(lastBuffer));

  // CHECK-NEXT: cannot allocate 1152921504606847040 bytes of scratch memory
  bufferBytes = uint64_t{1} << 60;
  REQUIRE(useScratch() == MP_ERROR_MEMORY);
  puts(report.message);
  // CHECK-NEXT: the scratch memory for these sizes is too large to address
  bufferBytes = UINT64_MAX;
  REQUIRE(useScratch() == MP_ERROR_OVERFLOW);
  puts(report.message);
}

int main() {
  testViews();
  testTwoResults();
  testGuardMessages();
  testDefaultScratch();
}
