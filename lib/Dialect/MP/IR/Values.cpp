// The shapes, types and constants of values, as every op sees them.

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

ArrayRef<int64_t> mp::getSizes(Value value) {
  if (auto packed = dyn_cast<PackedType>(value.getType()))
    return packed.getShape();
  return cast<ShapedType>(value.getType()).getShape();
}

bool mp::hasStaticSizes(Operation *op) {
  auto isStatic = [](Value value) {
    return !isa<RankedTensorType, PackedType>(value.getType()) ||
           ShapedType::isStaticShape(getSizes(value));
  };
  return llvm::all_of(op->getOperands(), isStatic) &&
         llvm::all_of(op->getResults(), isStatic);
}

Speculation::Speculatability mp::getSpeculatabilityWith(Operation *op,
                                                        OpFoldResult number) {
  return hasStaticSizes(op) && !isa_and_present<Value>(number)
             ? Speculation::Speculatable
             : Speculation::NotSpeculatable;
}

Type mp::getValueType(Value value) {
  if (auto packed = dyn_cast<PackedType>(value.getType()))
    return packed.getValueType();
  return getElementTypeOrSelf(value);
}

SmallVector<OpFoldResult> mp::conformSizes(OpBuilder &builder, Location loc,
                                           RankedTensorType type,
                                           SmallVector<OpFoldResult> sizes) {
  for (auto [size, declared] : llvm::zip_equal(sizes, type.getShape())) {
    if (ShapedType::isStatic(declared))
      size = builder.getIndexAttr(declared);
    else
      size = getValueOrCreateConstantIndexOp(builder, loc, size);
  }
  return sizes;
}

bool mp::holdsExactly(FloatType wide, FloatType narrow) {
  return APFloat::isRepresentableBy(narrow.getFloatSemantics(),
                                    wide.getFloatSemantics());
}

FloatType mp::getRealType(Type type) {
  return type.isF64() ? cast<FloatType>(type)
                      : Float32Type::get(type.getContext());
}

APFloat mp::roundTo(APFloat value, Type type) {
  bool isInexact = false;
  value.convert(cast<FloatType>(type).getFloatSemantics(),
                APFloat::rmNearestTiesToEven, &isInexact);
  return value;
}

std::string mp::formatShape(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_to_vector(shape, [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return "[" + llvm::join(sizes, ", ") + "]";
}

DenseElementsAttr mp::getConstantElements(Value value) {
  Attribute attribute;
  if (!matchPattern(value, m_Constant(&attribute)))
    return {};
  auto resource = dyn_cast<DenseResourceElementsAttr>(attribute);
  if (!resource)
    return dyn_cast<DenseElementsAttr>(attribute);

  ShapedType type = resource.getType();
  ArrayRef<char> data = resource.getData();
  // No verifier asks a resource for a static shape, or for enough bytes.
  if (!type.getElementType().isIntOrFloat() || !type.hasStaticShape() ||
      data.size() * 8 !=
          llvm::SaturatingMultiply<uint64_t>(type.getNumElements(),
                                             type.getElementTypeBitWidth()))
    return {};
  return DenseElementsAttr::getFromRawBuffer(type, data);
}
