// The constraints and folding of the ops on packed weights.

#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

/// Checks that `tensor`, which messages call `name`, has the type of the values
/// in `packed`.
static LogicalResult verifyValueType(Operation *op, PackedType packed,
                                     StringRef name, ShapedType tensor) {
  if (tensor.getElementType() == packed.getValueType())
    return success();
  return emitTypeError(op) << name << " must have the "
                           << (packed.hasScales() ? "scales'" : "storage")
                           << " type " << packed.getValueType() << ", but has "
                           << tensor.getElementType();
}

//===----------------------------------------------------------------------===//
// mp.pack_weights
//===----------------------------------------------------------------------===//

LogicalResult PackWeightsOp::describe(Constraints &c) {
  NamedValue weights{"weights", getWeights()};
  ShapeExpr shape = weights.getShape();
  if (shape.size() != 2)
    return emitOpError() << weights.name << " must have rank 2, but has rank "
                         << shape.size();
  if (getTransposed())
    std::swap(shape[0], shape[1]);
  NamedValue result{"result", getResult()};
  c.result(result, shape,
           {"result must have sizes ", shape, " as [N, K], but has ",
            result.getShape(), "; change them, or check 'transposed'"});
  Type from = getValueType(getWeights()), to = getType().getValueType();
  if (from.isInteger() && from != to)
    return emitTypeError(*this)
           << "integer weights are packed as they are: the result must store "
           << from << " without scales";
  if (to.isInteger() && from != to)
    return emitTypeError(*this)
           << "float weights need scales to be stored as integers: add "
              "'per_channel' or 'group' to the result";
  return success();
}

/// Rounds `value` to `storage` as packing does. Returns whether it clamped.
static bool clampAndRound(APFloat &value, FloatType storage) {
  APFloat largest = APFloat::getLargest(storage.getFloatSemantics());
  bool clamped = std::abs(value.convertToDouble()) > largest.convertToDouble();
  value = clamped ? APFloat::copySign(largest, value) : roundTo(value, storage);
  return clamped;
}

/// Whether `weights` are finite once they are rounded to f32.
static bool isQuantizable(DenseElementsAttr weights) {
  Type f32 = Float32Type::get(weights.getContext());
  auto values = weights.getValues<APFloat>();
  return std::all_of(
      values.begin(), weights.isSplat() ? values.begin() + 1 : values.end(),
      [&](const APFloat &value) { return roundTo(value, f32).isFinite(); });
}

/// The elements of `weights` in the order of `[N, K]`, or the one of a splat.
template <typename T>
static SmallVector<T> readRows(DenseElementsAttr weights, bool transposed) {
  auto values = weights.getValues<T>();
  int64_t count = weights.isSplat() ? 1 : weights.getNumElements();
  int64_t sizeK = weights.getType().getDimSize(0);
  int64_t rows = weights.getType().getDimSize(1);
  SmallVector<T> ordered;
  ordered.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    ordered.push_back(
        values[transposed && count > 1 ? i % sizeK * rows + i / sizeK : i]);
  return ordered;
}

LogicalResult PackWeightsOp::canonicalize(PackWeightsOp op,
                                          PatternRewriter &rewriter) {
  DenseElementsAttr weights = getConstantElements(op.getWeights());
  // Weights that cannot be quantized are left for the kernel to refuse.
  if (!weights || (op.getType().hasScales() && !isQuantizable(weights)))
    return failure();
  bool transposed = op.getTransposed();
  auto type =
      RankedTensorType::get({weights.getType().getDimSize(transposed ? 1 : 0),
                             weights.getType().getDimSize(transposed ? 0 : 1)},
                            op.getType().getValueType());

  DenseElementsAttr value;
  int64_t clamped = 0;
  if (auto storage = dyn_cast<FloatType>(type.getElementType())) {
    SmallVector<APFloat> stored = readRows<APFloat>(weights, transposed);
    for (APFloat &weight : stored)
      clamped += clampAndRound(weight, storage);
    value = DenseElementsAttr::get(type, stored);
  } else {
    value = DenseElementsAttr::get(type, readRows<APInt>(weights, transposed));
  }
  if (op.getType().hasScales())
    clamped = 0;
  else if (weights.isSplat())
    clamped *= weights.getNumElements();
  rewriter.replaceOpWithNewOp<PackedConstantOp>(op, op.getType(), value,
                                                clamped);
  return success();
}

//===----------------------------------------------------------------------===//
// mp.unpack_weights
//===----------------------------------------------------------------------===//

LogicalResult UnpackWeightsOp::describe(Constraints &c) {
  c.result({"result", getResult()},
           NamedValue{"weights", getWeights()}.getShape());
  return verifyValueType(*this, getWeights().getType(), "result", getType());
}

LogicalResult UnpackWeightsOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location>, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  auto packed = cast<PackedType>(adaptor.getWeights().getType());
  results.emplace_back(packed.getShape(), packed.getValueType());
  return success();
}

OpFoldResult UnpackWeightsOp::fold(FoldAdaptor) {
  // A constant that was clamped stays, for the sake of its warning.
  auto constant = getWeights().getDefiningOp<PackedConstantOp>();
  if (!constant || constant.getClamped() != 0 ||
      constant.getType().hasScales() ||
      constant.getValue().getType() != getType())
    return {};
  return constant.getValue();
}

//===----------------------------------------------------------------------===//
// mp.lookup_weights
//===----------------------------------------------------------------------===//

LogicalResult LookupWeightsOp::describe(Constraints &c) {
  // (C1)
  if (Type type = getValueType(getIndices()); type != getIndexType())
    return emitTypeError(*this) << "indices must have the index type "
                                << getIndexType() << ", but have " << type;
  // (C2)
  NamedValue weights{"weights", getWeights()};
  if (getValueType(getWeights()).isInteger())
    return emitTypeError(*this)
           << weights.name << " must hold floats, or integers with scales";
  // (C3)
  ShapeExpr shape = NamedValue{"indices", getIndices()}.getShape();
  shape.push_back(weights[1]);
  c.result({"result", getResult()}, shape);
  // (C4) is in MPToLinalg/ValueGuards.cpp, since it reads the indices.
  return success();
}

//===----------------------------------------------------------------------===//
// mp.packed_constant, mp.packed_dim
//===----------------------------------------------------------------------===//

LogicalResult PackedConstantOp::describe(Constraints &c) {
  ShapedType type = getValue().getType();
  ShapeExpr shape(type.getShape().begin(), type.getShape().end());
  NamedValue result{"result", getResult()};
  c.result(
      result, shape,
      {"value must have shape ", result.getShape(), ", but has shape ", shape});
  return verifyValueType(*this, getType(), "value", type);
}

// Apart from `describe`, which runs more often, since this reads every element.
LogicalResult PackedConstantOp::verify() {
  if (getType().hasScales() && !isQuantizable(getValue()))
    return emitOpError("value must be finite to be quantized");
  return success();
}

LogicalResult PackedDimOp::describe(Constraints &) { return success(); }

OpFoldResult PackedDimOp::fold(FoldAdaptor) {
  int64_t size = getWeights().getType().getShape()[getDimension()];
  if (auto constant = getWeights().getDefiningOp<PackedConstantOp>())
    size = constant.getValue().getType().getShape()[getDimension()];
  if (ShapedType::isDynamic(size))
    return {};
  return IntegerAttr::get(getType(), size);
}
