// Which OpenMP library runs the tasks, and on which threads. Each case needs a
// process of its own.

// RUN: mp-test-openmp stable-team
// RUN: mp-test-openmp float-mode
// RUN: mp-test-openmp nested
// RUN: mp-test-openmp many-threads
// RUN: env OMP_NUM_THREADS=5 OMP_THREAD_LIMIT=2 mp-test-openmp small-team
// RUN: mp-test-openmp loaded-globally
// The variable keeps a CPU quota from capping the mock's count.
// RUN: env OMP_NUM_THREADS=37 mp-test-openmp loaded-before
// RUN: env OMP_NUM_THREADS=37 mp-test-openmp loaded-after

#include "Check.h"
#include "mp/Runtime/Core/Interface.h"

#include <cstring>
#include <dlfcn.h>
#include <initializer_list>
#include <unistd.h>
#include <xmmintrin.h>

namespace {
/// What each task of one parallel step saw.
struct Step {
  int64_t count;
  int runs[1024];
  pid_t threads[1024];
  unsigned floatModes[1024];
};
} // namespace

static thread_local Step *currentStep;

static void recordTask(void *closure, int64_t index) {
  auto &step = *static_cast<Step *>(closure);
  ++step.runs[index];
  step.threads[index] = gettid();
  step.floatModes[index] = _mm_getcsr();
}

/// Runs `count` tasks in a call of `numThreads` threads.
static Step runStep(int64_t count, int64_t numThreads) {
  MpKernelImpl kernel = {};
  kernel.plan = [](MpCall *, const MpView *, int64_t, int64_t *) {
    return MpStatus{MP_OK};
  };
  kernel.run = [](MpCall *call, const MpView *, int64_t, void *const *) {
    mp_rt_parallel_for(call, currentStep->count, recordTask, currentStep);
    return MpStatus{MP_OK};
  };
  MpContext context = {};
  context.size = sizeof(context);
  context.num_threads = numThreads;
  Step step = {};
  step.count = count;
  currentStep = &step;
  REQUIRE(mp_rt_call(&kernel, &context, nullptr, nullptr) == MP_OK);
  currentStep = nullptr;
  for (int64_t i = 0; i < 1024; ++i)
    REQUIRE(step.runs[i] == (i < count));
  return step;
}

/// Runs `body` on a team of the host program's own.
static void runOnHostTeam(unsigned threads, void (*body)(void *)) {
  void *libgomp = dlopen("libgomp.so.1", RTLD_NOW);
  REQUIRE(libgomp);
  using Parallel = void(void (*)(void *), void *, unsigned, unsigned);
  reinterpret_cast<Parallel *>(dlsym(libgomp, "GOMP_parallel"))(body, nullptr,
                                                                threads, 0);
}

/// Returns the mock's count of teams.
static const int &loadMock(int scope) {
  void *mock = dlopen(MOCK_OPENMP, RTLD_NOW | scope);
  REQUIRE(mock);
  return *static_cast<int *>(dlsym(mock, "numTeams"));
}

static void testStableTeam() {
  Step first = runStep(4, 4);
  REQUIRE(first.threads[0] == gettid());
  for (int i = 1; i < 4; ++i)
    REQUIRE(first.threads[i] != first.threads[i - 1]);
  for (int64_t count : {2, 4, 1, 0, 3, 4}) {
    Step step = runStep(count, 4);
    REQUIRE(memcmp(step.threads, first.threads, count * sizeof(pid_t)) == 0);
  }
}

static void testFloatMode() {
  constexpr unsigned kOddMode = 0xFFC0; // FTZ, DAZ, rounding toward zero.
  runOnHostTeam(3, [](void *) { _mm_setcsr(kOddMode); });
  Step step = runStep(3, 3);
  for (int i = 0; i < 3; ++i)
    REQUIRE(step.floatModes[i] == _MM_MASK_MASK);
  runOnHostTeam(3, [](void *) { REQUIRE(_mm_getcsr() == kOddMode); });
}

static void testNested() {
  runOnHostTeam(2, [](void *) {
    Step step = runStep(3, 3);
    for (int i = 0; i < 3; ++i)
      REQUIRE(step.threads[i] == gettid());
  });
}

static void testManyThreads() {
  mpSetNumThreads(INT64_MAX);
  REQUIRE(mpGetNumThreads() == 1024);
  runStep(1024, 0);
}

static void testSmallTeam() {
  REQUIRE(mpGetNumThreads() == 5);
  mpSetNumThreads(3);
  REQUIRE(mpGetNumThreads() == 3);
  mpSetNumThreads(0);
  REQUIRE(mpGetNumThreads() == 5);
  Step step = runStep(5, 0);
  for (int i = 2; i < 5; ++i)
    REQUIRE(step.threads[i] == step.threads[i - 2]);
}

static void testLoadedBefore() {
  const int &numTeams = loadMock(RTLD_LOCAL);
  REQUIRE(mpGetNumThreads() == 37);
  runStep(1, 3);
  REQUIRE(numTeams == 0);
  runStep(3, 3);
  REQUIRE(numTeams == 1);
  REQUIRE(!dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD));
}

static void testLoadedAfter() {
  REQUIRE(runStep(2, 2).threads[1] != gettid());
  const int &numTeams = loadMock(RTLD_LOCAL);
  runStep(2, 2);
  REQUIRE(numTeams == 1 && mpGetNumThreads() == 37);
}

static void testLoadedGlobally() {
  runOnHostTeam(2, [](void *) {});
  REQUIRE(runStep(2, 2).threads[1] != gettid());
  const int &numTeams = loadMock(RTLD_GLOBAL);
  runStep(2, 2);
  REQUIRE(numTeams == 1);
}

int main(int argc, char **argv) {
  struct {
    const char *name;
    void (*run)();
  } tests[] = {{"stable-team", testStableTeam},
               {"float-mode", testFloatMode},
               {"nested", testNested},
               {"many-threads", testManyThreads},
               {"small-team", testSmallTeam},
               {"loaded-before", testLoadedBefore},
               {"loaded-after", testLoadedAfter},
               {"loaded-globally", testLoadedGlobally}};
  for (auto [name, run] : tests) {
    if (argc == 2 && strcmp(argv[1], name) == 0) {
      run();
      return 0;
    }
  }
  return 1;
}
