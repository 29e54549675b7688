#include "Resources.h"

#include "mp/Codegen/Utils/Storage.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::mp;

/// Upstream aborts on a resource of rank 0, which a reshape may also make, and
/// no pass reads the sizes that a resource holds.
constexpr int64_t kMaxInlined = 64;

/// `stride` is the distance between two elements in bits.
static DenseElementsAttr decode(ShapedType type, ArrayRef<char> data,
                                int64_t stride) {
  Type element = type.getElementType();
  unsigned width = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 0;
  if (width == 0 || (width == stride && width >= 8))
    return DenseElementsAttr::getFromRawBuffer(type, data);
  if (width == 1) {
    SmallVector<bool> bits(type.getNumElements());
    for (auto [i, bit] : llvm::enumerate(bits))
      bit = stride == 1 ? (data[i / 8] >> i % 8) & 1 : data[i];
    return DenseElementsAttr::get(type, bits);
  }
  // The attribute keeps each element in its fewest whole bytes.
  size_t size = llvm::divideCeil(width, 8);
  std::vector<char> bytes(type.getNumElements() * size);
  for (int64_t i = 0; i < type.getNumElements(); ++i) {
    std::copy_n(&data[i * stride / 8], size, &bytes[i * size]);
    if (width < 8)
      bytes[i] =
          static_cast<char>((bytes[i] >> i * stride % 8) & ((1 << width) - 1));
  }
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

/// LLVM's translation takes no resource of padded elements, such as a mask. It
/// is read as the integers that fill their room.
static void readAsStorage(arith::ConstantOp constant,
                          DenseResourceElementsAttr resource) {
  ShapedType type = resource.getType();
  Type element = type.getElementType();
  Emitter e(constant);
  ShapedType storage = type.clone(e.getIntegerType(8 * getByteSize(element)));
  Value stored = arith::ConstantOp::create(
      e, DenseResourceElementsAttr::get(storage, resource.getRawHandle()));
  replaceOp(constant, fromStorage(e, stored, element));
}

LogicalResult mp::legalizeResource(arith::ConstantOp constant) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue());
  if (!resource)
    return success();
  auto refuse = [&] {
    return emitError(constant.getLoc())
           << "the resource of this constant does not hold its value: ";
  };
  ShapedType type = resource.getType();
  if (!resource.getRawHandle().getBlob())
    return refuse() << "'" << resource.getRawHandle().getKey()
                    << "' is not in the source; print it without eliding";
  if (!type.hasStaticShape())
    return refuse() << "its shape must be static";
  Type element = type.getElementType();
  if (isa<VectorType>(element) || element.isInteger(0))
    return refuse() << "its elements must be numbers";
  int64_t count = type.getNumElements(), room = 8 * getByteSize(element),
          width =
              element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : room;
  ArrayRef<char> data = resource.getData();
  bool isPadded = std::ssize(data) == count * (room / 8);
  if (isPadded && count > kMaxInlined) {
    if (width < room)
      readAsStorage(constant, resource);
    return success();
  }
  // ONNX and IREE put several narrow elements in a byte, the first lowest.
  bool isPacked =
      (8 % width == 0 || width % 8 == 0) &&
      data.size() == llvm::divideCeil(static_cast<uint64_t>(count) * width, 8);
  if (!isPadded && !isPacked)
    return refuse() << "it has " << data.size() << " bytes, and not "
                    << count * (room / 8);
  constant.setValueAttr(decode(type, data, isPadded ? room : width));
  return success();
}
