// What the generated code of a CUDA kernel and the runtime know of each other.

#ifndef MP_RUNTIME_CUDA_CUDA_H
#define MP_RUNTIME_CUDA_CUDA_H

#include "mp/Runtime/Core/Interface.h"

extern "C" {

struct MpDeviceFunction {
  const char *name;
  int64_t sharedBytes;
};

struct MpDeviceConstant {
  const void *data;
  int64_t bytes;
};

/// All that the kernels of one module need on a device.
struct MpDeviceCode {
  const char *ptx;
  /// May be null.
  const char *cubin;
  /// The least compute capability, as 80 is for sm_80.
  int64_t capability;
  int64_t numFunctions;
  const MpDeviceFunction *functions;
  int64_t numConstants;
  const MpDeviceConstant *constants;
  /// A variable that starts as null, for the runtime's use.
  void **loaded;
};

/// What a CUDA kernel calls in place of `mp_rt_call`.
MpStatus mp_rt_cuda_call(const MpKernelImpl *kernel, const MpContext *context,
                         const MpTensor *args, const MpTensor *results);

/// Queues a function on the call's stream, unless `blocks` is 0. `parameters`
/// points to each of its arguments.
MpStatus mp_rt_cuda_launch(MpCall *call, int64_t function, int64_t blocks,
                           int64_t threads, void **parameters);

/// Waits for the call's stream, and copies from the device.
MpStatus mp_rt_cuda_read(MpCall *call, void *host, const void *device,
                         int64_t bytes);

/// Queues a copy to the device.
MpStatus mp_rt_cuda_write(MpCall *call, void *device, const void *host,
                          int64_t bytes);

/// The word at byte `offset` of the call's context.
int64_t mp_rt_cuda_context_field(MpCall *call, int64_t offset);

/// Where a constant lies on the call's device.
void *mp_rt_cuda_constant(MpCall *call, int64_t constant);

} // extern "C"

namespace mp::runtime {
/// The compute capability of a device, or 0 without a driver or that device.
int64_t getCudaCapability(int32_t deviceId);

/// Waits for the devices on which these kernels have run, and frees their code
/// and constants there. The table must have been linked to this runtime.
void unloadDeviceCode(const MpKernelTable &kernels);
} // namespace mp::runtime

#endif // MP_RUNTIME_CUDA_CUDA_H
