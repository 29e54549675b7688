// The CUDA driver, which is opened at first use. The declarations follow the
// driver API's reference, so that building needs no part of CUDA.

#ifndef MP_LIB_RUNTIME_CUDA_CUDADRIVER_H
#define MP_LIB_RUNTIME_CUDA_CUDADRIVER_H

#include "../Core/Call.h"

#pragma GCC visibility push(hidden)
namespace mp::runtime::cuda {

using Result = int;
inline constexpr Result kSuccess = 0, kOutOfMemory = 2;
/// A context, a module, a function or a stream.
using Handle = void *;

template <typename Signature>
struct Entry;

template <typename... Arguments>
struct Entry<Result(Arguments...)> {
  const char *name;
  Result (*function)(Arguments...) = nullptr;
};

struct Driver {
  Entry<Result(unsigned)> init{"cuInit"};
  Entry<Result(Result, const char **)> getErrorString{"cuGetErrorString"};
  Entry<Result(int *, int)> getDevice{"cuDeviceGet"};
  Entry<Result(int *, int, int)> getAttribute{"cuDeviceGetAttribute"};
  Entry<Result(Handle *, int)> retainContext{"cuDevicePrimaryCtxRetain"};
  Entry<Result(Handle)> pushContext{"cuCtxPushCurrent_v2"};
  Entry<Result(Handle *)> popContext{"cuCtxPopCurrent_v2"};
  Entry<Result()> synchronizeContext{"cuCtxSynchronize"};
  Entry<Result(Handle)> synchronizeStream{"cuStreamSynchronize"};
  Entry<Result(Handle, int *)> isCapturing{"cuStreamIsCapturing"};
  Entry<Result(Handle *, const void *)> loadModule{"cuModuleLoadData"};
  Entry<Result(Handle)> unloadModule{"cuModuleUnload"};
  Entry<Result(Handle *, Handle, const char *)> getFunction{
      "cuModuleGetFunction"};
  Entry<Result(Handle, int, int)> setFunctionAttribute{"cuFuncSetAttribute"};
  Entry<Result(Handle, unsigned, unsigned, unsigned, unsigned, unsigned,
               unsigned, unsigned, Handle, void **, void **)>
      launch{"cuLaunchKernel"};
  Entry<Result(void **, size_t)> allocate{"cuMemAlloc_v2"};
  Entry<Result(void *)> free{"cuMemFree_v2"};
  Entry<Result(void **, size_t, Handle)> allocateOnStream{"cuMemAllocAsync"};
  Entry<Result(void *, Handle)> freeOnStream{"cuMemFreeAsync"};
  Entry<Result(void *, const void *, size_t, Handle)> copyToDevice{
      "cuMemcpyHtoDAsync_v2"};
  Entry<Result(void *, const void *, size_t, Handle)> copyToHost{
      "cuMemcpyDtoHAsync_v2"};
};

/// Opens the driver, or fails the call with the reason why there is none.
MpStatus openDriver(MpCall &call);

/// After `openDriver` has succeeded.
const Driver &getDriver();

[[gnu::cold]] MpStatus failInDriver(MpCall &call, const char *name,
                                    Result result);

/// Calls the driver, and fails `call` if that fails.
template <typename Signature, typename... Arguments>
MpStatus check(MpCall &call, Entry<Signature> Driver::*member,
               Arguments... arguments) {
  const Entry<Signature> &entry = getDriver().*member;
  Result result = entry.function(arguments...);
  return result == kSuccess ? MP_OK : failInDriver(call, entry.name, result);
}

/// Gives the driver's name for device `id`, and its compute capability.
MpStatus findDevice(MpCall &call, int32_t id, int &device, int64_t &capability);

} // namespace mp::runtime::cuda
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_CUDA_CUDADRIVER_H
