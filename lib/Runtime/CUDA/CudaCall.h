// The device on which a CUDA kernel runs, for the length of one call.

#ifndef MP_LIB_RUNTIME_CUDA_CUDACALL_H
#define MP_LIB_RUNTIME_CUDA_CUDACALL_H

#include "../Core/Call.h"
#include "mp/Runtime/CUDA/Cuda.h"

#pragma GCC visibility push(hidden)
namespace mp::runtime::cuda {

class DeviceScope {
public:
  explicit DeviceScope(MpCall &call) : call(call) {}
  ~DeviceScope() {
    if (call.deviceModule)
      leave();
  }
  DeviceScope(const DeviceScope &) = delete;
  DeviceScope &operator=(const DeviceScope &) = delete;

  /// Makes the device's primary context current, with `code` loaded in it, and
  /// makes its memory pool the default allocator. Refuses a capture that
  /// would lose an update.
  MpStatus enter(const MpDeviceCode &code);

private:
  void leave();

  MpCall &call;
};

} // namespace mp::runtime::cuda
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_CUDA_CUDACALL_H
