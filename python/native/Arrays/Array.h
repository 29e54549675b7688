// A strided array from any library, and what a kernel can do with it.

#ifndef MP_PYTHON_ARRAY_H
#define MP_PYTHON_ARRAY_H

#include "Buffer.h"
#include "Support/Errors.h"

#include <array>
#include <memory_resource>
#include <span>

namespace mp::python {

/// Holds the shapes, strides and descriptors of one call, on the stack unless
/// there are very many.
class Arena {
public:
  template <typename T>
  std::span<T> allocate(size_t count) {
    return {std::pmr::polymorphic_allocator<T>(&resource).allocate(count),
            count};
  }
  std::pmr::memory_resource *getResource() { return &resource; }

private:
  std::array<std::byte, 4096> initial;
  std::pmr::monotonic_buffer_resource resource{initial.data(), initial.size()};
};

/// The library whose array type a call returns.
enum class Library { NumPy, Torch };

enum class Access { Read, Write };

struct Array {
  /// A row-major array in memory of its own.
  static Array allocate(MpDataType dtype, std::span<int64_t> shape,
                        Lifetime lifetime, Arena &arena);

  int64_t getItemSize() const { return (dtype.bits + 7) / 8; }
  bool isEmpty() const;
  /// Whether it is on a CUDA device, where only kernels may touch it.
  bool isOnDevice() const { return device.type != MP_DEVICE_CPU; }

  /// Whether the kernel ABI can describe it as an argument.
  bool isKernelReadable() const;
  bool isRowMajor() const;
  /// Whether no two elements share memory. May say no for exotic strides.
  bool hasDistinctElements() const;
  /// Whether the address ranges of the two arrays meet.
  bool mayOverlap(const Array &other) const;

  /// Swaps the last two dimensions.
  void transpose();
  /// Copies the elements of `source`, which has the same type and shape.
  void copyFrom(const Array &source) const;
  /// A row-major copy in memory of its own, for the same library.
  Array clone(Lifetime lifetime, Arena &arena) const;
  /// The descriptor of an array that is kernel-readable.
  MpTensor describe(Arena &arena) const;

  std::byte *data = nullptr;
  MpDevice device = {MP_DEVICE_CPU, 0};
  MpDataType dtype{};
  std::span<int64_t> shape;
  /// In bytes.
  std::span<int64_t> strides;
  Library library = Library::NumPy;
  bool byteSwapped = false;
  bool readOnly = false;
  /// Whether the kernel updates it in place.
  bool isState = false;
  /// Whether autograd expects to differentiate what is computed from it.
  bool needsGradient = false;

  /// The caller's object, if this is state or on a device.
  nb::object source;

  /// What keeps `data` alive: one of the two.
  nb::object owner;
  Buffer buffer;
};

/// Fills in the strides of a row-major array and returns its size in bytes.
int64_t setRowMajorStrides(Array &array, Arena &arena);

/// Whether kernels can read a DLPack tensor of this type. Below 8 bits, its
/// elements may share a byte.
bool isSupported(MpDataType dtype);
[[noreturn]] void raiseUnsupportedType(nb::handle array, const char *name);

void requireCpuMemory(bool isOnDevice, const char *name);

inline bool isSameType(MpDataType x, MpDataType y) {
  return x.code == y.code && x.bits == y.bits;
}

inline bool isFloat(MpDataType dtype) {
  return dtype.code != MP_TYPE_INT && dtype.code != MP_TYPE_UINT &&
         dtype.code != MP_TYPE_BOOL;
}

/// The MLIR name of a supported type, with "u8" and the like for unsigned ones.
std::string formatType(MpDataType dtype);
std::string formatShape(std::span<const int64_t> shape);

} // namespace mp::python

#endif // MP_PYTHON_ARRAY_H
