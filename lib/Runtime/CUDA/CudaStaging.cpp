#include "CudaStaging.h"

#include "CudaDriver.h"
#include "mp-c/Cuda.h"

using namespace mp::runtime;
using namespace mp::runtime::cuda;

constexpr uintptr_t kKeptAlignment = 16;

static char *getHostData(Extent extent) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<char *>(extent.begin);
}

bool Staging::hasCopy(int64_t position) const {
  const MpTensor &tensor = call.isResult(position)
                               ? results[position - call.kernel.num_args]
                               : args[position];
  return tensor.device.type == MP_DEVICE_CUDA_STAGED &&
         extents[position].begin != extents[position].end;
}

Staging::~Staging() {
  if (numUploaded > 0)
    check(call, &Driver::synchronizeStream, call.context.cuda_stream);
  for (int64_t i = 0; i < numUploaded; ++i)
    if (hasCopy(i))
      check(call, &Driver::free,
            static_cast<char *>(call.views[i].data) -
                extents[i].begin % kKeptAlignment);
}

MpStatus Staging::upload() {
  for (int64_t i = 0; i < call.kernel.num_args + call.kernel.num_results; ++i) {
    if (!hasCopy(i))
      continue;
    // The call waits anyway, and must not copy back what a failure skipped.
    call.context.cuda_warnings = nullptr;
    call.context.cuda_failure = nullptr;
    size_t skipped = extents[i].begin % kKeptAlignment;
    size_t bytes = extents[i].end - extents[i].begin;
    void *block;
    if (MpStatus status =
            check(call, &Driver::allocate, &block, skipped + bytes))
      return status;
    call.views[i].data = static_cast<char *>(block) + skipped;
    numUploaded = i + 1;
    if (call.isResult(i))
      continue;
    if (MpStatus status =
            check(call, &Driver::copyToDevice, call.views[i].data,
                  getHostData(extents[i]), bytes, call.context.cuda_stream))
      return status;
  }
  return MP_OK;
}

/// The gaps between rows are not the call's to write.
MpStatus Staging::downloadFrom(int64_t position, int32_t dim, int64_t offset) {
  const MpTensorSpec &spec = call.getSpec(position);
  const MpView &view = call.views[position];
  int64_t elementBytes = (spec.dtype.bits + 7) / 8, elements = 1;
  int32_t dense = spec.ndim;
  while (dense > dim &&
         (view.shape[dense - 1] == 1 || view.strides[dense - 1] == elements))
    elements *= view.shape[--dense];
  if (dense == dim)
    return check(call, &Driver::copyToHost,
                 getHostData(extents[position]) + offset,
                 static_cast<char *>(view.data) + offset,
                 elements * elementBytes, call.context.cuda_stream);
  for (int64_t i = 0; i < view.shape[dim]; ++i)
    if (MpStatus status = downloadFrom(
            position, dim + 1, offset + i * view.strides[dim] * elementBytes))
      return status;
  return MP_OK;
}

MpStatus Staging::download() {
  if (numUploaded == 0)
    return MP_OK;
  Handle stream = call.context.cuda_stream;
  // A kernel that fails on the device must leave the caller's memory alone.
  if (MpStatus status = check(call, &Driver::synchronizeStream, stream))
    return status;
  for (int64_t i = 0; i < numUploaded; ++i)
    if (hasCopy(i) && call.isWritten(i))
      if (MpStatus status = downloadFrom(i, 0, 0))
        return status;
  return check(call, &Driver::synchronizeStream, stream);
}
