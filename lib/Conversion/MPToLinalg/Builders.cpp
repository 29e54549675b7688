// Builders of the linalg ops and the arithmetic that every lowering needs.

#include "Lowering.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/FloatConversion.h"

using namespace mlir;
using namespace mlir::mp;

Value mp::buildMultiplyAdd(Emitter &e, Value total, Value a, Value b,
                           arith::FastMathFlags order) {
  Type acc = total.getType();
  // A 16-bit accumulator rounds the product, so it may not be fused away.
  auto fuse = acc.getIntOrFloatBitWidth() >= 32 ? arith::FastMathFlags::contract
                                                : arith::FastMathFlags::none;
  a = e.convertFloat(a, acc);
  Value product = arith::MulFOp::create(e, a, e.convertFloat(b, acc), fuse);
  return arith::AddFOp::create(e, total, product, fuse | order);
}

void mp::markInBounds(Operation *op) {
  op->setDiscardableAttr(kInBoundsAttr, UnitAttr::get(op->getContext()));
}

Value mp::buildRounded(Emitter &e, OpFoldResult number, Type type) {
  if (auto value = dyn_cast<Value>(number))
    return e.convertFloat(value, type);
  return e.floatConstant(
      type, cast<FloatAttr>(cast<Attribute>(number)).getValueAsDouble());
}

Value mp::buildEmpty(Emitter &e, RankedTensorType type, ArrayRef<Index> sizes) {
  SmallVector<Value> dynamic;
  for (auto [declared, size] : llvm::zip_equal(type.getShape(), sizes))
    if (ShapedType::isDynamic(declared))
      dynamic.push_back(size);
  return tensor::EmptyOp::create(e, type, dynamic);
}

Value mp::buildLoops(Emitter &e, unsigned numLoops, ArrayRef<Operand> inputs,
                     Value init, function_ref<Value(ValueRange)> body) {
  auto isTensor = [](Value value) {
    return value && isa<TensorType>(value.getType());
  };
  SmallVector<Value> tensors, values;
  SmallVector<AffineMap> maps;
  for (const Operand &input : inputs) {
    values.push_back(input.value);
    if (isTensor(input.value)) {
      tensors.push_back(input.value);
      maps.push_back(
          AffineMap::get(numLoops, 0, input.position, e.getContext()));
    }
  }
  values.push_back(init);
  maps.push_back(
      AffineMap::get(numLoops, 0, readInPlace(init).position, e.getContext()));
  auto withScalars = [&](ValueRange elements) {
    auto next = elements.begin();
    for (Value &value : values)
      if (isTensor(value))
        value = *next++;
    return body(values);
  };
  return buildGeneric(e, tensors, init, maps, withScalars).getResult(0);
}

Operand mp::readInPlace(Value tensor) {
  Operand operand{tensor};
  for (unsigned dim = 0; dim < getSizes(tensor).size(); ++dim)
    operand.position.push_back(getAffineDimExpr(dim, tensor.getContext()));
  return operand;
}

Value mp::buildGenerated(Emitter &e, RankedTensorType type,
                         ArrayRef<Index> sizes,
                         function_ref<Value(ArrayRef<Index>)> body) {
  Value init = buildEmpty(e, type, sizes);
  return buildLoops(e, type.getRank(), {}, init, [&](ValueRange) {
    SmallVector<Index> position;
    for (int64_t dim = 0; dim < type.getRank(); ++dim)
      position.push_back(e.loopIndex(dim));
    return body(position);
  });
}

Float Float::fromIndex(Type type, Index count) {
  Emitter &e = count.getEmitter();
  return {e, arith::SIToFPOp::create(e, type,
                                     e.convertInteger(count, e.getI64Type()))};
}

Float Float::to(Type type) const {
  return {*e, FloatConversion().emit(*e, value, type)};
}

Float Float::sqrt() const { return {*e, math::SqrtOp::create(*e, value)}; }
