#include "mp/Codegen/Utils/Storage.h"

#include "mp/Formats/SmallFloats.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

static int64_t getBitWidth(Type scalar) {
  return scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
}

static int64_t roundToBytes(int64_t bits) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(bits, 8)));
}

std::optional<MpDataType> mlir::mp::getAbiType(Type type) {
  if (type.isIndex())
    return MpDataType{MP_TYPE_INT, 64, 1};
  if (type.isSignlessInteger(1))
    return MpDataType{MP_TYPE_BOOL, 8, 1};
  if (type.isBF16())
    return MpDataType{MP_TYPE_BFLOAT, 16, 1};
  if (const auto *small = ::mp::runtime::SmallFloat::find(
          llvm::formatv("{0}", type).str().c_str()))
    return small->getType();
  if (!type.isIntOrFloat())
    return std::nullopt;
  auto bits = static_cast<uint8_t>(type.getIntOrFloatBitWidth());
  if (isa<Float16Type, Float32Type, Float64Type>(type))
    return MpDataType{MP_TYPE_FLOAT, bits, 1};
  if (type.isSignlessInteger() &&
      llvm::is_contained({2U, 4U, 8U, 16U, 32U, 64U},
                         type.getIntOrFloatBitWidth()))
    return MpDataType{MP_TYPE_INT, bits, 1};
  return std::nullopt;
}

int64_t mlir::mp::getByteSize(Type element) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return 2 * getByteSize(complex.getElementType());
  auto vector = dyn_cast<VectorType>(element);
  if (!vector)
    return roundToBytes(getBitWidth(element));
  // LLVM has arrays of vectors, whose lanes are packed into bits.
  int64_t lanes = vector.getRank() == 0 ? 1 : vector.getShape().back();
  return vector.getNumElements() / lanes *
         roundToBytes(lanes * getBitWidth(vector.getElementType()));
}

Value mlir::mp::fromStorage(Emitter &e, Value stored, Type element) {
  if (element.isInteger(1))
    return e.isNonZero(stored);
  Type bits = e.getIntegerType(element.getIntOrFloatBitWidth());
  auto shaped = dyn_cast<ShapedType>(stored.getType());
  auto like = [&](Type own) { return shaped ? Type(shaped.clone(own)) : own; };
  Value narrow = arith::TruncIOp::create(e, like(bits), stored);
  return element.isInteger()
             ? narrow
             : arith::BitcastOp::create(e, like(element), narrow);
}
