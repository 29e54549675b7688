#include "Descriptors.h"

#include "Message.h"
#include "mp-c/Cuda.h"

#include <bit>

using namespace mp;
using namespace mp::runtime;

static int64_t getElementBytes(MpDataType type) { return (type.bits + 7) / 8; }

static MpStatus checkCudaDevice(MpCall &call, int64_t position,
                                MpDevice device) {
  Operand operand{position};
  if (device.type != MP_DEVICE_CUDA && device.type != MP_DEVICE_CUDA_MANAGED &&
      device.type != MP_DEVICE_CUDA_STAGED)
    return Failure(call, MP_ERROR_VALUE)
           << operand << " must be on a CUDA device (device type 2), but has "
           << "device type " << device.type;
  if (device.id < 0)
    return Failure(call, MP_ERROR_VALUE)
           << operand << " has the negative device id " << device.id;
  if (call.deviceId >= 0 && device.id != call.deviceId)
    return Failure(call, MP_ERROR_VALUE)
           << operand << " must be on CUDA device " << call.deviceId
           << " with the tensors before it, but is on device " << device.id;
  call.deviceId = device.id;
  return MP_OK;
}

static MpStatus checkType(MpCall &call, int64_t position,
                          const MpTensor &tensor) {
  const MpTensorSpec &spec = call.getSpec(position);
  Operand operand{position};
  if (spec.flags & MP_SPEC_CUDA) {
    if (MpStatus status = checkCudaDevice(call, position, tensor.device))
      return status;
  } else if (tensor.device.type != MP_DEVICE_CPU) {
    return Failure(call, MP_ERROR_VALUE)
           << operand << " must be on the CPU (device type 1), but has device "
           << "type " << tensor.device.type;
  }
  if (std::bit_cast<uint32_t>(tensor.dtype) !=
      std::bit_cast<uint32_t>(spec.dtype))
    return Failure(call, MP_ERROR_TYPE)
           << operand << " must have element type " << spec.dtype
           << ", but has " << tensor.dtype;
  if (tensor.ndim != spec.ndim)
    return Failure(call, MP_ERROR_VALUE)
           << operand << " must have rank " << spec.ndim << ", but has rank "
           << tensor.ndim;
  if (spec.ndim > 0 && !tensor.shape)
    return Failure(call, MP_ERROR_VALUE) << operand << " has a null shape";
  return MP_OK;
}

MpStatus runtime::checkSizes(MpCall &call, int64_t position,
                             const int64_t *sizes) {
  const MpTensorSpec &spec = call.getSpec(position);
  int64_t bytes = getElementBytes(spec.dtype);
  bool overflows = false;
  for (int32_t d = 0; d < spec.ndim; ++d) {
    if (sizes[d] < 0)
      return Failure(call, MP_ERROR_VALUE)
             << Operand{position} << " must have no negative size, but "
             << "dimension " << d << " has size " << sizes[d];
    // An empty tensor's other sizes still go into strides and loop bounds.
    if (sizes[d] != 0)
      overflows |= __builtin_mul_overflow(bytes, sizes[d], &bytes);
  }
  if (overflows)
    return Failure(call, MP_ERROR_OVERFLOW)
           << Operand{position} << " is too large to address: it has shape "
           << Shape{sizes, spec.ndim};
  return MP_OK;
}

/// Whether each stride steps over all that the smaller ones reach, which proves
/// that no two indices give one address.
static bool hasNestedStrides(const MpView &view, int32_t rank) {
  for (int32_t d = 0; d < rank; ++d) {
    if (view.shape[d] == 1)
      continue;
    int64_t reach = 0;
    for (int32_t other = 0; other < rank; ++other)
      if (other != d && view.strides[other] <= view.strides[d])
        reach += (view.shape[other] - 1) * view.strides[other];
    if (view.strides[d] <= reach)
      return false;
  }
  return true;
}

/// Replaces the row-major `strides` of a tensor that has elements by its own,
/// and sets `bytes` to the length of its extent.
[[gnu::noinline]] static MpStatus applyStrides(MpCall &call, int64_t position,
                                               const MpTensor &tensor,
                                               int64_t *strides,
                                               int64_t &bytes) {
  auto fail = [&](MpStatus status, const char *problem) -> MpStatus {
    return Failure(call, status)
           << Operand{position} << problem << " shape "
           << Shape{tensor.shape, tensor.ndim} << " and strides "
           << Strides{tensor.strides, tensor.ndim};
  };
  int64_t span = 1;
  bool overflows = false;
  for (int32_t d = 0; d < tensor.ndim; ++d) {
    if (tensor.shape[d] == 1)
      continue;
    int64_t stride = tensor.strides[d], reach;
    if (d == tensor.ndim - 1 && stride != 1)
      return fail(MP_ERROR_VALUE, " must have innermost stride 1, but has");
    if (stride < 0)
      return fail(MP_ERROR_VALUE, " must have no negative stride, but has");
    overflows |= __builtin_mul_overflow(tensor.shape[d] - 1, stride, &reach);
    overflows |= __builtin_add_overflow(span, reach, &span);
    strides[d] = stride;
  }
  if (overflows ||
      __builtin_mul_overflow(span, getElementBytes(tensor.dtype), &bytes))
    return fail(MP_ERROR_OVERFLOW, " is too large to address: it has");
  if (call.isWritten(position) &&
      !hasNestedStrides(call.views[position], tensor.ndim))
    return fail(MP_ERROR_VALUE, " must not overlap itself, but has");
  return MP_OK;
}

MpStatus runtime::makeView(MpCall &call, int64_t position,
                           const MpTensor &tensor, const int64_t *expected,
                           bool needsData, int64_t *strides, Extent &extent) {
  if (MpStatus status = checkType(call, position, tensor))
    return status;

  // One pass settles the usual case, a dense tensor with elements.
  int64_t elements = 1, elementBytes = getElementBytes(tensor.dtype), bytes;
  bool isOdd = false, matches = true, isDense = true;
  for (int32_t d = tensor.ndim - 1; d >= 0; --d) {
    int64_t size = tensor.shape[d];
    if (expected[d] != size && expected[d] != MP_DYNAMIC)
      matches = false;
    if (tensor.strides && tensor.strides[d] != elements && size != 1)
      isDense = false;
    strides[d] = elements;
    isOdd |= __builtin_mul_overflow(elements, size, &elements) || size <= 0;
  }
  if (__builtin_mul_overflow(elements, elementBytes, &bytes) || isOdd)
    if (MpStatus status = checkSizes(call, position, tensor.shape))
      return status;
  if (!matches)
    return Failure(call, MP_ERROR_VALUE)
           << Operand{position} << " must have shape "
           << Shape{expected, tensor.ndim} << ", but has "
           << Shape{tensor.shape, tensor.ndim};

  call.views[position] = {tensor.data, tensor.shape, strides};
  extent = {0, 0};
  if (elements == 0)
    return MP_OK;
  if (!isDense)
    if (MpStatus status = applyStrides(call, position, tensor, strides, bytes))
      return status;
  if (!needsData)
    return MP_OK;

  Operand operand{position};
  if (!tensor.data)
    return Failure(call, MP_ERROR_VALUE)
           << operand << " has elements, but its data is null";
  if (__builtin_add_overflow(reinterpret_cast<uintptr_t>(tensor.data),
                             tensor.byte_offset, &extent.begin) ||
      __builtin_add_overflow(extent.begin, bytes, &extent.end))
    return Failure(call, MP_ERROR_OVERFLOW)
           << operand << " runs past the end of the address space: it spans "
           << bytes << " bytes from byte offset " << tensor.byte_offset;
  if (uint64_t excess = extent.begin & (elementBytes - 1))
    return Failure(call, MP_ERROR_VALUE)
           << operand << " must be aligned to " << elementBytes
           << " bytes, but is off by " << excess;
  call.views[position].data =
      static_cast<char *>(tensor.data) + tensor.byte_offset;
  return MP_OK;
}

MpStatus runtime::checkDisjoint(MpCall &call, int64_t position,
                                const Extent *extents) {
  int64_t end = call.isResult(position) ? position : call.kernel.num_args;
  for (int64_t other = 0; other < end; ++other)
    if (other != position && extents[position].overlaps(extents[other]))
      return Failure(call, MP_ERROR_VALUE)
             << Operand{position} << " must not overlap " << Operand{other};
  return MP_OK;
}
