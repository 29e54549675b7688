// The CUDA device of a call, and arrays on it.

#ifndef MP_PYTHON_DEVICE_H
#define MP_PYTHON_DEVICE_H

#include "Operands/Operand.h"

#include <optional>

namespace mp::python {

/// Memory comes from the library of the first array on a device.
class Device {
public:
  struct Stream {
    void *handle = nullptr;
    /// Whether the library of some array would not queue its work behind ours.
    bool needsWait = false;
    /// Whether launches may be going into a CUDA graph.
    bool isCapturing = false;
  };

  /// Empty if all operands are in the CPU's memory.
  static std::optional<Device> find(const Operands &operands);
  explicit Device(const Array &array)
      : like(array.source), id(array.device.id) {}

  int32_t getId() const { return id; }
  /// The newest target that this device runs.
  nb::handle getTarget() const;
  /// Chooses the call's stream, and makes it wait for the work on `operands`
  /// and on `others`, of which any may be null.
  Stream joinStreams(const Operands &operands,
                     std::span<const Array *const> others) const;
  void wait(Stream stream) const;

  /// Gives `context` this thread's status buffer, so a call need not wait.
  void deferReports(MpContext &context) const;
  /// Issues the warnings in that buffer, from this call or an earlier one.
  void pollWarnings(int stackLevel) const;

  Array allocate(MpDataType dtype, std::span<const int64_t> shape,
                 Arena &arena) const;

private:
  Device(nb::handle like, int32_t id) : like(nb::borrow(like)), id(id) {}

  nb::object like;
  int32_t id;
};

/// A copy of an array on a device that kernels can read.
Array makeReadable(const Array &array, const char *name, Arena &arena);

/// `tensors`, with those in the CPU's memory marked for a CUDA kernel to copy.
const MpTensor *stage(const MpTensor *tensors,
                      std::span<const MpTensorSpec> specs, int32_t deviceId,
                      Arena &arena);

} // namespace mp::python

#endif // MP_PYTHON_DEVICE_H
