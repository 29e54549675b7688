#include "mp/Codegen/Utils/Storage.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

static int64_t getBitWidth(Type scalar) {
  return scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
}

static int64_t roundToBytes(int64_t bits) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(bits, 8)));
}

std::optional<MpDataType> mp::getAbiType(Type type) {
  if (type.isIndex())
    return MpDataType{MP_TYPE_INT, 64, 1};
  if (type.isSignlessInteger(1))
    return MpDataType{MP_TYPE_BOOL, 8, 1};
  if (type.isBF16())
    return MpDataType{MP_TYPE_BFLOAT, 16, 1};
  if (isa<Float8E4M3FNType>(type))
    return MpDataType{MP_TYPE_FLOAT8_E4M3FN, 8, 1};
  if (isa<Float8E5M2Type>(type))
    return MpDataType{MP_TYPE_FLOAT8_E5M2, 8, 1};
  if (!type.isIntOrFloat())
    return std::nullopt;
  auto bits = static_cast<uint8_t>(type.getIntOrFloatBitWidth());
  if (isa<Float16Type, Float32Type, Float64Type>(type))
    return MpDataType{MP_TYPE_FLOAT, bits, 1};
  if (type.isSignlessInteger() &&
      llvm::is_contained({8U, 16U, 32U, 64U}, type.getIntOrFloatBitWidth()))
    return MpDataType{MP_TYPE_INT, bits, 1};
  return std::nullopt;
}

int64_t mp::getByteSize(Type element) {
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

Value mp::fromStorage(Emitter &e, Value stored, Type element) {
  if (element.isInteger(1))
    return e.isNonZero(stored);
  Type bits = e.getIntegerType(element.getIntOrFloatBitWidth());
  if (auto shaped = dyn_cast<ShapedType>(stored.getType()))
    bits = shaped.clone(bits);
  Value narrow = arith::TruncIOp::create(e, bits, stored);
  return element.isInteger() ? narrow : e.bitcast(narrow, element);
}
