#include "mp/Codegen/Utils/Storage.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

static int64_t getBitWidth(Type scalar) {
  return scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
}

static int64_t roundToBytes(int64_t bits) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(bits, 8)));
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
    return arith::CmpIOp::create(e, arith::CmpIPredicate::ne, stored,
                                 e.intConstant(stored.getType(), 0));
  Type bits = e.getIntegerType(element.getIntOrFloatBitWidth());
  if (auto shaped = dyn_cast<ShapedType>(stored.getType()))
    bits = shaped.clone(bits);
  Value narrow = arith::TruncIOp::create(e, bits, stored);
  return element.isInteger() ? narrow : e.bitcast(narrow, element);
}
