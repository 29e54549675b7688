// Packed weights, held as the descriptors that kernels take.

#ifndef MP_PYTHON_PACKEDWEIGHTS_H
#define MP_PYTHON_PACKEDWEIGHTS_H

#include "Arrays/Array.h"

#include "mp-c/Weights.h"
#include "mp/Formats/PackedFormat.h"

#include <vector>

namespace mp::python {

class PackedWeights {
public:
  /// Adopts the memory of `parts`, which a kernel has filled. `library` is that
  /// of the array that was packed.
  PackedWeights(const char *layout, std::span<Array> parts, Library library);
  /// Views memory that `owner` keeps alive.
  static PackedWeights view(const MpPackedWeights &weights,
                            std::shared_ptr<void> owner, Library library);
  PackedWeights(const PackedWeights &) = delete;
  PackedWeights(PackedWeights &&) = default;

  /// Copies of the parts as arrays, and the weights that such arrays make.
  nb::list exportParts() const;
  static PackedWeights importParts(const char *layout, const nb::list &objects);

  /// As in `MpTensorSpec`: "panel16_v1", or like "i4, word16_v1, group 128".
  const std::string &getLayout() const { return layout; }
  /// The same, but always with the storage type: "f16, panel16_v1".
  const std::string &getFormat() const { return format; }
  bool hasWords() const { return parsed.hasWords(); }
  Library getLibrary() const { return library; }
  std::span<const MpTensor> getDescriptors() const { return descriptors; }

  /// The array of the panels if they are on a device, and otherwise null.
  nb::handle getDeviceArray() const { return deviceArrays.front(); }
  /// One for each part, and null for those in the CPU's memory.
  std::span<const nb::object> getDeviceArrays() const { return deviceArrays; }

  MpDataType getStorageType() const { return parsed.storage; }
  /// As in `PackedFormat`.
  int64_t getGroupSize() const { return parsed.groupSize; }
  /// N and K.
  std::array<int64_t, 2> getShape() const { return shape; }
  /// The size of the panels and the scales, padding included.
  int64_t getBytes() const { return bytes; }

private:
  /// Sets what the layout says, and returns whether `parts` fit it.
  bool readLayout(std::span<const Array> parts);

  std::string layout, format;
  runtime::PackedFormat parsed;
  Library library;
  std::array<int64_t, 2> shape{};
  int64_t bytes = 0;
  std::vector<MpTensor> descriptors;

  /// What the descriptors point to.
  std::vector<Buffer> buffers;
  std::vector<nb::object> deviceArrays;
  std::shared_ptr<void> owner;
  std::vector<std::vector<int64_t>> partShapes;
};

} // namespace mp::python

#endif // MP_PYTHON_PACKEDWEIGHTS_H
