// The state of one call.

#ifndef MP_LIB_RUNTIME_CORE_CALL_H
#define MP_LIB_RUNTIME_CORE_CALL_H

#include "mp/Runtime/Core/Interface.h"

#include <atomic>

struct MpDeviceModule;

struct MpCall {
  const MpKernel &kernel;
  /// The caller's context at this version's size, with `num_threads` resolved.
  MpContext context = {};
  /// The arguments and then the results, as far as they have been checked.
  MpView *views = nullptr;
  /// Set by the first failure, which alone writes the report.
  std::atomic<bool> failed = false;
  /// The first task that has failed a guard, and its status. Tasks change them
  /// and the report under `taskLock`.
  int64_t failedTask = INT64_MAX;
  MpStatus taskStatus = MP_OK;
  std::atomic<bool> taskLock = false;
  /// The CUDA device of the tensors that have been checked, if any.
  int32_t deviceId = -1;
  /// Set while a CUDA kernel runs.
  MpDeviceModule *deviceModule = nullptr;

  /// Descriptors are numbered as `views` is.
  bool isResult(int64_t position) const { return position >= kernel.num_args; }
  const MpTensorSpec &getSpec(int64_t position) const {
    return isResult(position) ? kernel.results[position - kernel.num_args]
                              : kernel.args[position];
  }
  bool isWritten(int64_t position) const {
    return isResult(position) || (kernel.args[position].flags & MP_SPEC_STATE);
  }
};

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// Checks the caller's context, copies it into `call` and clears its report.
MpStatus readContext(MpCall &call, const MpContext *given);

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_CORE_CALL_H
