#include "PackedWeights.h"

#include "Operand.h"

#include <cstring>

namespace mp::python {

static constexpr MpDataType kI32 = {MP_TYPE_INT, 32, 1},
                            kI64 = {MP_TYPE_INT, 64, 1},
                            kF32 = {MP_TYPE_FLOAT, 32, 1};

static bool isSize(const Array &part) {
  return part.shape.empty() && !part.isOnDevice() &&
         isSameType(part.dtype, kI64);
}

static bool isPanels(const Array &part, MpDataType dtype) {
  return part.shape.size() == 3 && isSameType(part.dtype, dtype);
}

static int64_t readSize(const Array &part) {
  int64_t size = 0;
  std::memcpy(&size, part.data, sizeof(size));
  return size;
}

bool PackedWeights::readLayout(std::span<const Array> parts) {
  if (parts.size() < 2 || !isSize(parts[1]))
    return false;
  bool hasFloats = layout == runtime::PackedFormat::kPanelLayout;
  format =
      hasFloats ? concat(formatType(parts[0].dtype), ", ", layout) : layout;
  auto known = runtime::PackedFormat::parse(format.c_str());
  if (!known || known->hasWords() == hasFloats)
    return false;
  parsed = *known;
  if (hasFloats)
    return parts.size() == 2 && isPanels(parts[0], parsed.storage);
  return parts.size() == (parsed.groupSize ? 4 : 3) &&
         isPanels(parts[0], kI32) && isSize(parts[2]) &&
         (!parsed.groupSize || isPanels(parts[3], kF32));
}

PackedWeights::PackedWeights(const char *layout, std::span<Array> parts,
                             Library library)
    : layout(layout), library(library) {
  // A function of plain tensors can claim any layout in its attributes.
  if (!readLayout(parts))
    raise(PyExc_TypeError, "packed weights must be the panels and the row ",
          "count of 'panel16_v1', or the parts of 'word16_v1', but are ",
          parts.size(), " part(s) of '", layout, "'");
  shape = {readSize(parts[1]),
           hasWords() ? readSize(parts[2]) : parts[0].shape[1]};

  for (Array &part : parts) {
    if (!part.shape.empty() && !part.isEmpty())
      bytes += part.shape[0] * part.strides[0];
    deviceArrays.push_back(part.isOnDevice() ? part.source : nb::object());
    buffers.push_back(std::move(part.buffer));
    partShapes.emplace_back(part.shape.begin(), part.shape.end());
    descriptors.push_back({.data = part.data,
                           .device = part.device,
                           .ndim = static_cast<int32_t>(part.shape.size()),
                           .dtype = part.dtype,
                           .shape = partShapes.back().data(),
                           .strides = nullptr,
                           .byte_offset = 0});
  }
}

static Array viewPart(const MpTensor &descriptor, Arena &arena) {
  Array view;
  view.data = static_cast<std::byte *>(descriptor.data);
  view.dtype = descriptor.dtype;
  view.shape = {descriptor.shape, static_cast<size_t>(descriptor.ndim)};
  setRowMajorStrides(view, arena);
  return view;
}

PackedWeights PackedWeights::view(const MpPackedWeights &weights,
                                  std::shared_ptr<void> owner,
                                  Library library) {
  Arena arena;
  std::vector<Array> parts;
  for (const MpTensor &part : std::span(weights.parts, weights.num_parts))
    parts.push_back(viewPart(part, arena));
  PackedWeights result(weights.layout, parts, library);
  result.owner = std::move(owner);
  return result;
}

nb::list PackedWeights::exportParts() const {
  nb::list parts;
  Arena arena;
  for (size_t i = 0; i < descriptors.size(); ++i) {
    if (deviceArrays[i].is_valid()) {
      parts.append(deviceArrays[i]);
      continue;
    }
    Array view = viewPart(descriptors[i], arena);
    parts.append(exportArray(view.clone(Lifetime::Short, arena), library));
  }
  return parts;
}

PackedWeights PackedWeights::importParts(const char *layout,
                                         const nb::list &objects) {
  Arena arena;
  std::vector<Array> parts;
  Library library = Library::NumPy;
  for (nb::handle object : objects) {
    Array part = importFromAnywhere(object, "each part", Access::Read, arena);
    library = part.library;
    if (part.isOnDevice() && !part.isRowMajor())
      raise(PyExc_ValueError, "each part on a CUDA device must be row-major");
    parts.push_back(part.isOnDevice() ? std::move(part)
                                      : part.clone(Lifetime::Long, arena));
  }
  return {layout, parts, library};
}

} // namespace mp::python
