#include "mp/Dialect/MP/IR/Constants.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;

uint64_t mp::multiplySizes(ArrayRef<int64_t> shape) {
  uint64_t product = 1;
  for (int64_t size : shape)
    product =
        llvm::SaturatingMultiply<uint64_t>(product, std::max<int64_t>(size, 1));
  return product;
}

uint64_t mp::countBytes(ShapedType type) {
  Type element = type.getElementType();
  uint64_t bytes = element.isIntOrFloat()
                       ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)
                       : 8;
  return llvm::SaturatingMultiply(bytes, multiplySizes(type.getShape()));
}

ArrayRef<char> mp::getLargeData(Attribute constant) {
  ArrayRef<char> data;
  if (auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(constant))
    data = dense.getRawData();
  if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(constant))
    data = resource.getData();
  if (data.size() < 1 << 20)
    return {};
  ShapedType type = cast<ElementsAttr>(constant).getShapedType();
  bool isUnpadded = type.getElementType().isIntOrFloat() &&
                    llvm::isPowerOf2_64(type.getElementTypeBitWidth()) &&
                    type.getElementTypeBitWidth() >= 8;
  return isUnpadded && data.size() == countBytes(type) ? data
                                                       : ArrayRef<char>();
}

LogicalResult mp::refuseConstants(Operation *op) {
  return emitError(op->getLoc())
         << "the constants take more than the limit of " << kMaxConstantBytes
         << " bytes: pass large ones as arguments";
}

std::optional<ConstantToPack> ConstantToPack::get(Operation *op) {
  ElementsAttr elements;
  auto pack = dyn_cast<PackWeightsOp>(op);
  if (auto constant = dyn_cast<PackedConstantOp>(op))
    elements = constant.getValue();
  else if (!pack || !matchPattern(pack.getWeights(), m_Constant(&elements)))
    return std::nullopt;
  ShapedType type = elements.getShapedType();
  bool transposed = pack && pack.getTransposed();
  int64_t rows = type.getDimSize(transposed);
  if (rows <= 0)
    return std::nullopt;
  rows = static_cast<int64_t>(std::min<uint64_t>(
      llvm::alignTo(rows, PackedType::kPanelWidth), INT64_MAX));
  return {{elements, type.clone({rows, type.getDimSize(!transposed)})}};
}

LogicalResult mp::checkSplatsToPack(Operation *root) {
  uint64_t bytes = 0;
  WalkResult walk = root->walk([&](Operation *op) -> WalkResult {
    std::optional<ConstantToPack> weights = ConstantToPack::get(op);
    auto dense =
        weights ? dyn_cast<DenseElementsAttr>(weights->elements) : nullptr;
    if (dense && (dense.isSplat() || dense.empty()))
      bytes = llvm::SaturatingAdd(bytes, countBytes(weights->paddedType));
    return bytes > kMaxConstantBytes ? refuseConstants(op) : success();
  });
  return failure(walk.wasInterrupted());
}
