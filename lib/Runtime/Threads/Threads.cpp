#include "Threads.h"

#include "../Core/Call.h"
#include "../Core/FloatMode.h"
#include "OpenMP.h"

#include <algorithm>

using namespace mp;
using namespace mp::runtime;

/// Keeps per-thread scratch, and arithmetic on the count, within reason.
constexpr int64_t kMaxThreads = 1024;
/// libgomp ends the process if it cannot start a thread.
constexpr int64_t kMaxThreadsPerProcessor = 4;

static std::atomic<int64_t> defaultNumThreads;

int64_t runtime::resolveNumThreads(int64_t requested) {
  int64_t count = requested > 0 ? requested : defaultNumThreads.load();
  if (count <= 0) {
    const OpenMP *openMP = getOpenMP();
    count =
        openMP ? std::min(openMP->getMaxThreads(), openMP->defaultLimit) : 1;
  }
  return std::min(count, kMaxThreads);
}

void mpSetNumThreads(int64_t count) { defaultNumThreads = count; }
int64_t mpGetNumThreads() { return resolveNumThreads(0); }

namespace {
struct Step {
  int64_t count;
  MpTask task;
  void *closure;
  const OpenMP *openMP;
};
} // namespace

static void runPoolTask(void *data, int64_t index) {
  const Step &step = *static_cast<Step *>(data);
  DefaultFloatMode floatMode;
  step.task(step.closure, index);
}

/// Task i goes to thread i, whose cache may hold its data from the last step.
/// The team may be smaller than was asked for.
static void runTeamMember(void *data) {
  const Step &step = *static_cast<Step *>(data);
  DefaultFloatMode floatMode;
  int64_t teamSize = step.openMP->getNumThreads();
  for (int64_t i = step.openMP->getThreadNum(); i < step.count; i += teamSize)
    step.task(step.closure, i);
}

MpStatus mp_rt_parallel_for(MpCall *call, int64_t count, MpTask task,
                            void *closure) {
  const MpContext &context = call->context;
  if (count > 1) {
    Step step{count, task, closure, nullptr};
    if (context.parallel_for) {
      context.parallel_for(context.pool, count, runPoolTask, &step);
      return call->taskStatus;
    }
    step.openMP = getOpenMPForTeam();
    if (step.openMP) {
      // Not `count`: libgomp ends the threads that a smaller team leaves out,
      // and has to start new ones for the next larger team.
      int64_t teamSize =
          std::min(context.num_threads,
                   kMaxThreadsPerProcessor * step.openMP->numProcessors);
      step.openMP->parallel(runTeamMember, &step, teamSize, /*flags=*/0);
      return call->taskStatus;
    }
  }
  for (int64_t i = 0; i < count; ++i)
    task(closure, i);
  return call->taskStatus;
}
