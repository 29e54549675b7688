// Builders of the linalg ops that every lowering needs.

#include "Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;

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

linalg::GenericOp mp::buildLoops(Emitter &e, unsigned numLoops,
                                 ArrayRef<Operand> inputs, Value init,
                                 function_ref<Value(ValueRange)> body) {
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
  return buildGeneric(e, tensors, init, maps, [&](ValueRange elements) {
    auto next = elements.begin();
    for (Value &value : values)
      if (isTensor(value))
        value = *next++;
    return body(values);
  });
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
  AffineMap identity = e.getMultiDimIdentityMap(type.getRank());
  auto atPosition = [&](ValueRange) {
    SmallVector<Index> position;
    for (int64_t dim = 0; dim < type.getRank(); ++dim)
      position.push_back(e.loopIndex(dim));
    return body(position);
  };
  return buildGeneric(e, {}, init, identity, atPosition).getResult(0);
}
