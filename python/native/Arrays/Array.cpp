#include "Array.h"

#include "Support/Gil.h"
#include "mp/Formats/TypeName.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mp::python {

bool isSupported(MpDataType dtype) {
  if (dtype.lanes != 1 || dtype.bits < 8 || dtype.bits > 64 ||
      !std::has_single_bit(dtype.bits))
    return false;
  switch (dtype.code) {
  case MP_TYPE_INT:
  case MP_TYPE_UINT:
    return true;
  case MP_TYPE_FLOAT:
    return dtype.bits >= 16;
  case MP_TYPE_BFLOAT:
    return dtype.bits == 16;
  case MP_TYPE_BOOL:
    return dtype.bits == 8;
  default:
    return runtime::SmallFloat::find(dtype) != nullptr;
  }
}

void raiseUnsupportedType(nb::handle array, const char *name) {
  nb::object dtype = nb::getattr(array, "dtype", nb::str("of its own"));
  raise(PyExc_TypeError, name, " has dtype ",
        nb::str(nb::handle(dtype)).c_str(), ", which no kernel takes");
}

void requireCpuMemory(bool isOnDevice, const char *name) {
  if (isOnDevice)
    raise(PyExc_TypeError, name,
          " must be in the CPU's memory, but is on a CUDA device");
}

std::string formatType(MpDataType dtype) {
  return dtype.code == MP_TYPE_BOOL ? "i1" : runtime::TypeName(dtype).get();
}

std::string formatShape(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t size : shape)
    text += concat(text.empty() ? "" : ", ",
                   size == MP_DYNAMIC ? "?" : std::to_string(size));
  return "[" + text + "]";
}

int64_t setRowMajorStrides(Array &array, Arena &arena) {
  array.strides = arena.allocate<int64_t>(array.shape.size());
  int64_t bytes = array.getItemSize();
  for (size_t dim = array.shape.size(); dim-- > 0;) {
    array.strides[dim] = bytes;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(array.shape[dim], 1),
                               &bytes))
      raise(PyExc_OverflowError, "an array of shape ", formatShape(array.shape),
            " is too large to address");
  }
  return array.isEmpty() ? 0 : bytes;
}

Array Array::allocate(MpDataType dtype, std::span<int64_t> shape,
                      Lifetime lifetime, Arena &arena) {
  Array array;
  array.dtype = dtype;
  array.shape = shape;
  array.buffer = Buffer(setRowMajorStrides(array, arena), lifetime);
  array.data = array.buffer.getData();
  return array;
}

bool Array::isEmpty() const {
  return std::ranges::find(shape, 0) != shape.end();
}

bool Array::isKernelReadable() const {
  if (isEmpty())
    return true;
  int64_t misalignment = getItemSize() - 1;
  if (byteSwapped || (reinterpret_cast<intptr_t>(data) & misalignment) != 0)
    return false;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (shape[dim] > 1 &&
        (strides[dim] < 0 || (strides[dim] & misalignment) != 0))
      return false;
  return shape.empty() || shape.back() == 1 || strides.back() == getItemSize();
}

bool Array::isRowMajor() const {
  int64_t bytes = getItemSize();
  for (size_t dim = shape.size(); dim-- > 0; bytes *= shape[dim])
    if (shape[dim] > 1 && strides[dim] != bytes)
      return isEmpty();
  return true;
}

bool Array::hasDistinctElements() const {
  if (isEmpty())
    return true;
  // Each dimension must step over all that the finer ones reach.
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    int64_t step = std::abs(strides[dim]), reach = getItemSize();
    for (size_t other = 0; other < shape.size(); ++other)
      if (other != dim && std::abs(strides[other]) <= step)
        reach += std::abs(strides[other]) * (shape[other] - 1);
    if (shape[dim] > 1 && step < reach)
      return false;
  }
  return true;
}

/// The first address of an array with elements, and the one past its last.
static std::pair<intptr_t, intptr_t> getExtent(const Array &array) {
  auto begin = reinterpret_cast<intptr_t>(array.data);
  intptr_t end = begin + array.getItemSize();
  for (size_t dim = 0; dim < array.shape.size(); ++dim) {
    int64_t reach = array.strides[dim] * (array.shape[dim] - 1);
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

bool Array::mayOverlap(const Array &other) const {
  if (isEmpty() || other.isEmpty())
    return false;
  auto [begin, end] = getExtent(*this);
  auto [otherBegin, otherEnd] = getExtent(other);
  return begin < otherEnd && otherBegin < end;
}

void Array::transpose() {
  size_t rank = shape.size();
  std::swap(shape[rank - 2], shape[rank - 1]);
  std::swap(strides[rank - 2], strides[rank - 1]);
}

template <size_t ItemSize>
static void copyFromDimension(size_t dim, const Array &target, std::byte *to,
                              const Array &source, const std::byte *from) {
  size_t rank = target.shape.size();
  int64_t size = rank == 0 ? 1 : target.shape[dim];
  int64_t toStride = rank == 0 ? 0 : target.strides[dim];
  int64_t fromStride = rank == 0 ? 0 : source.strides[dim];
  if (dim + 1 < rank) {
    for (int64_t i = 0; i < size; ++i)
      copyFromDimension<ItemSize>(dim + 1, target, to + i * toStride, source,
                                  from + i * fromStride);
  } else if (target.byteSwapped != source.byteSwapped) {
    for (int64_t i = 0; i < size; ++i)
      std::reverse_copy(from + i * fromStride, from + i * fromStride + ItemSize,
                        to + i * toStride);
  } else if (toStride == ItemSize && fromStride == ItemSize) {
    std::memcpy(to, from, size * ItemSize);
  } else {
    for (int64_t i = 0; i < size; ++i)
      std::memcpy(to + i * toStride, from + i * fromStride, ItemSize);
  }
}

void Array::copyFrom(const Array &source) const {
  if (isEmpty())
    return;
  WithoutGil released;
  switch (getItemSize()) {
  case 1:
    return copyFromDimension<1>(0, *this, data, source, source.data);
  case 2:
    return copyFromDimension<2>(0, *this, data, source, source.data);
  case 4:
    return copyFromDimension<4>(0, *this, data, source, source.data);
  default:
    return copyFromDimension<8>(0, *this, data, source, source.data);
  }
}

Array Array::clone(Lifetime lifetime, Arena &arena) const {
  Array copy = allocate(dtype, shape, lifetime, arena);
  copy.copyFrom(*this);
  copy.library = library;
  return copy;
}

MpTensor Array::describe(Arena &arena) const {
  std::span<int64_t> elementStrides = arena.allocate<int64_t>(shape.size());
  int shift = std::countr_zero(static_cast<uint64_t>(getItemSize()));
  for (size_t dim = 0; dim < shape.size(); ++dim)
    elementStrides[dim] = strides[dim] >> shift;
  return {.data = data,
          .device = device,
          .ndim = static_cast<int32_t>(shape.size()),
          .dtype = dtype,
          .shape = shape.data(),
          .strides = elementStrides.data(),
          .byte_offset = 0};
}

} // namespace mp::python
