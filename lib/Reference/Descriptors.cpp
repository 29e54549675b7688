#include "mp/Reference/Descriptors.h"

#include "MPOps/PackedParts.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Formats/TypeName.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

//===----------------------------------------------------------------------===//
// One descriptor
//===----------------------------------------------------------------------===//

static MpDataType getDataType(Type type) {
  if (type.isIndex())
    return {MP_TYPE_INT, 64, 1};
  if (type.isInteger(1))
    return {MP_TYPE_BOOL, 8, 1};
  auto bits = static_cast<uint8_t>(type.getIntOrFloatBitWidth());
  if (type.isBF16())
    return {MP_TYPE_BFLOAT, bits, 1};
  if (const auto *small = ::mp::runtime::SmallFloat::find(
          llvm::formatv("{0}", type).str().c_str()))
    return small->getType();
  if (isa<FloatType>(type))
    return {MP_TYPE_FLOAT, bits, 1};
  if (type.isUnsignedInteger())
    return {MP_TYPE_UINT, bits, 1};
  return {MP_TYPE_INT, bits, 1};
}

static std::string formatDataType(MpDataType type) {
  std::string name = ::mp::runtime::TypeName(type).get();
  return type.lanes == 1 ? name : name + "x" + std::to_string(type.lanes);
}

MpTensor reference::describe(const Tensor &tensor) {
  return {.data = const_cast<char *>(tensor.getBytes().data()),
          .device = {MP_DEVICE_CPU, 0},
          .ndim = static_cast<int32_t>(tensor.getRank()),
          .dtype = getDataType(tensor.getElementType()),
          .shape = const_cast<int64_t *>(tensor.getShape().data()),
          .strides = nullptr,
          .byte_offset = 0};
}

static llvm::Expected<Tensor> readDescriptor(const TensorPattern &pattern,
                                             const MpTensor &descriptor) {
  if (descriptor.device.type != MP_DEVICE_CPU)
    return makeError("must be on the CPU, but is on device type {0}",
                     descriptor.device.type);
  std::string expectedType = formatDataType(getDataType(pattern.elementType));
  if (formatDataType(descriptor.dtype) != expectedType)
    return makeError("must have type {0}, but has {1}", expectedType,
                     formatDataType(descriptor.dtype));
  if (descriptor.ndim != std::ssize(pattern.shape))
    return makeError("must have rank {0}, but has rank {1}",
                     pattern.shape.size(), descriptor.ndim);
  if (descriptor.ndim > 0 && !descriptor.shape)
    return makeError("has a null shape");
  ArrayRef<int64_t> shape(descriptor.shape, descriptor.ndim);
  if (!pattern.admits(shape))
    return makeError("must have shape {0}, but has shape {1}",
                     formatShape(pattern.shape), formatShape(shape));
  if (!Tensor::getByteSize(pattern.elementType, shape))
    return makeError("has the impossible shape {0}", formatShape(shape));

  llvm::Expected<Tensor> tensor = Tensor::create(pattern.elementType, shape);
  if (!tensor)
    return makeError("cannot be copied: {0}", toString(tensor.takeError()));
  if (tensor->getNumElements() == 0)
    return tensor;
  if (!descriptor.data)
    return makeError("has elements, but a null data pointer");
  const char *data =
      static_cast<const char *>(descriptor.data) + descriptor.byte_offset;
  if (descriptor.strides)
    tensor->gather(data, ArrayRef(descriptor.strides, shape.size()));
  else
    std::copy_n(data, tensor->getBytes().size(), tensor->getBytes().begin());
  return tensor;
}

//===----------------------------------------------------------------------===//
// Packed weights
//===----------------------------------------------------------------------===//

SmallVector<TensorPattern> reference::getPartPatterns(Type type) {
  if (auto packed = dyn_cast<PackedType>(type))
    return getPackedPatterns(packed);
  return {TensorPattern::get(type).value()};
}

llvm::Expected<SmallVector<SharedTensor>>
reference::splitIntoParts(Type type, SharedTensor value) {
  auto packed = dyn_cast<PackedType>(type);
  if (!packed)
    return SmallVector<SharedTensor>{std::move(value)};
  llvm::Expected<SmallVector<Tensor>> parts = splitPacked(packed, *value);
  if (!parts)
    return makeError("packed weights {0}", toString(parts.takeError()));
  return llvm::map_to_vector(
      *parts, [](Tensor &part) { return share(std::move(part)); });
}

llvm::Expected<SharedTensor> reference::readValue(Type type,
                                                  const MpTensor *&next) {
  if (!next)
    return makeError("has no descriptor");
  SmallVector<Tensor, 2> parts;
  for (const TensorPattern &pattern : getPartPatterns(type)) {
    llvm::Expected<Tensor> part = readDescriptor(pattern, *next++);
    if (!part)
      return part.takeError();
    parts.push_back(std::move(*part));
  }
  auto packed = dyn_cast<PackedType>(type);
  if (!packed)
    return share(std::move(parts[0]));
  auto matrix = joinPacked(packed, parts);
  if (!matrix)
    return matrix.takeError();
  return share(std::move(*matrix));
}
