// Copies on the device, of the tensors that say MP_DEVICE_CUDA_STAGED.

#ifndef MP_LIB_RUNTIME_CUDA_CUDASTAGING_H
#define MP_LIB_RUNTIME_CUDA_CUDASTAGING_H

#include "../Core/Descriptors.h"

#pragma GCC visibility push(hidden)
namespace mp::runtime::cuda {

/// A copy keeps the strides of its tensor, and its place within 16 bytes.
class Staging {
public:
  Staging(MpCall &call, const MpTensor *args, const MpTensor *results,
          const Extent *extents)
      : call(call), args(args), results(results), extents(extents) {}
  ~Staging();
  Staging(const Staging &) = delete;
  Staging &operator=(const Staging &) = delete;

  /// Points the call's views at copies.
  MpStatus upload();
  /// If there are copies, waits for the stream, and copies back the elements of
  /// results and state.
  MpStatus download();

private:
  bool hasCopy(int64_t position) const;
  MpStatus downloadFrom(int64_t position, int32_t dim, int64_t offset);

  MpCall &call;
  const MpTensor *args, *results;
  const Extent *extents;
  int64_t numUploaded = 0;
};

} // namespace mp::runtime::cuda
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_CUDA_CUDASTAGING_H
