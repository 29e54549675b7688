// What generated code and the runtime know of each other. Users' programs see
// only mp-c/Kernel.h.

#ifndef MP_RUNTIME_CORE_INTERFACE_H
#define MP_RUNTIME_CORE_INTERFACE_H

#include "mp-c/Kernel.h"

extern "C" {

/// The state of one call, which generated code hands back to the runtime.
struct MpCall;
struct MpDeviceCode;

/// A checked descriptor, reduced to what generated code reads. The byte offset
/// is applied and `strides` is never null. A dimension of size 1, and any of a
/// tensor without elements, has its row-major stride.
struct MpView {
  void *data;
  const int64_t *shape;
  const int64_t *strides;
};

/// A kernel as the compiler emits it. The three entry points of `kernel` pass
/// this record on to the `mp_rt_*` function of the same name.
struct MpKernelImpl {
  MpKernel kernel;

  /// Runs the guards that need only sizes and scalars. Then writes the sizes of
  /// all results to `plan`, followed by the bytes of each scratch buffer, which
  /// saturate at 2^64 - 1.
  MpStatus (*plan)(MpCall *call, const MpView *args, int64_t numThreads,
                   int64_t *plan);
  /// Does the work. `views` holds the arguments and then the results, and each
  /// of `buffers` is aligned to `kMpBufferAlignment`.
  MpStatus (*run)(MpCall *call, const MpView *views, int64_t numThreads,
                  void *const *buffers);
  int64_t numBuffers;
  /// Null for a kernel that runs on the CPU.
  const MpDeviceCode *deviceCode = nullptr;
  /// Not zero if `run` can neither fail, nor warn, nor change state. A call
  /// whose results are all empty then needs neither it nor its buffers.
  int64_t onlyWritesResults = 0;
};

inline constexpr size_t kMpBufferAlignment = 64;

MpStatus mp_rt_call(const MpKernelImpl *kernel, const MpContext *context,
                    const MpTensor *args, const MpTensor *results);
MpStatus mp_rt_result_shapes(const MpKernelImpl *kernel,
                             const MpContext *context, const MpTensor *args,
                             int64_t *sizes);
MpStatus mp_rt_workspace_size(const MpKernelImpl *kernel,
                              const MpContext *context, const MpTensor *args,
                              size_t *bytes);

/// Runs `count` tasks, at most as many as the call has threads. Returns the
/// status that one of them has given to `mp_rt_fail_task`, if any.
MpStatus mp_rt_parallel_for(MpCall *call, int64_t count, MpTask task,
                            void *closure);

/// Records a failed guard and returns `status`. `texts` holds `numValues + 1`
/// strings, one after another. The report gets them with `values` in between,
/// and then the shape, or for a scalar the value, of each of the `numArgs`
/// arguments whose positions `args` lists.
MpStatus mp_rt_fail(MpCall *call, MpStatus status, const char *texts,
                    const int64_t *values, int64_t numValues,
                    const int64_t *args, int64_t numArgs);

/// The same for a guard in the task `index`. Of several tasks that fail, the
/// first in their order is reported, so the message does not depend on timing.
void mp_rt_fail_task(MpCall *call, int64_t index, MpStatus status,
                     const char *texts, const int64_t *values,
                     int64_t numValues);

/// Adds `count` to the warnings of kind `kind`. Not for use inside a task.
void mp_rt_warn(MpCall *call, int64_t kind, int64_t count);

/// The counters that `mp_rt_sort` needs for each thread of the call.
inline constexpr int64_t kMpSortCounters = 2048;

/// Sorts `count` words by their bits from `low` up to `high`, and keeps the
/// order of those that agree there. `spare` has room for as many words. Not for
/// use inside a task.
void mp_rt_sort(MpCall *call, uint64_t *words, uint64_t *spare, int64_t count,
                int64_t low, int64_t high, int64_t *counters);

} // extern "C"

#endif // MP_RUNTIME_CORE_INTERFACE_H
