// Verifiers, shapes and folding of the ops on packed weights.

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Checks that `tensor`, which messages call `name`, is the matrix that
/// `packed` holds.
static LogicalResult verifyHolds(Operation *op, PackedType packed,
                                 StringRef name, ShapedType tensor) {
  if (tensor.getElementType() != packed.getValueType())
    return op->emitOpError()
           << name << " must have the "
           << (packed.hasScales() ? "scales'" : "storage") << " type "
           << packed.getValueType() << ", but has " << tensor.getElementType();
  if (failed(verifyCompatibleShape(tensor.getShape(), packed.getShape())))
    return op->emitOpError()
           << name << " must have shape " << formatShape(packed.getShape())
           << ", but has shape " << formatShape(tensor.getShape());
  return success();
}

//===----------------------------------------------------------------------===//
// mp.pack_weights
//===----------------------------------------------------------------------===//

LogicalResult PackWeightsOp::verify() {
  SmallVector<int64_t> shape(getWeights().getType().getShape());
  if (shape.size() != 2)
    return emitOpError("weights must be a matrix, but have shape ")
           << formatShape(shape);
  if (getTransposed())
    std::swap(shape[0], shape[1]);
  if (failed(verifyCompatibleShape(shape, getType().getShape())))
    return emitOpError("result must have sizes ")
           << formatShape(shape) << " as [N, K], but has "
           << formatShape(getType().getShape())
           << "; change them, or check 'transposed'";
  Type from = getValueType(getWeights()), to = getType().getValueType();
  if (from.isInteger() && from != to)
    return emitOpError("integer weights are packed as they are: the result "
                       "must store ")
           << from << " without scales";
  if (to.isInteger() && from != to)
    return emitOpError("float weights need scales to be stored as integers: "
                       "add 'per_channel' or 'group' to the result");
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
  int64_t depth = weights.getType().getDimSize(0);
  int64_t rows = weights.getType().getDimSize(1);
  SmallVector<T> ordered;
  ordered.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    ordered.push_back(
        values[transposed && count > 1 ? i % depth * rows + i / depth : i]);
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

LogicalResult UnpackWeightsOp::verify() {
  return verifyHolds(*this, getWeights().getType(), "result", getType());
}

LogicalResult UnpackWeightsOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location>, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  auto packed = cast<PackedType>(adaptor.getWeights().getType());
  results.emplace_back(packed.getShape(), packed.getValueType());
  return success();
}

LogicalResult
UnpackWeightsOp::reifyResultShapes(OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  auto size = [&](int64_t dim) {
    return builder.createOrFold<PackedDimOp>(getLoc(), getWeights(), dim);
  };
  shapes.push_back(
      conformSizes(builder, getLoc(), getType(), {size(0), size(1)}));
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

LogicalResult LookupWeightsOp::verify() {
  if (Type type = getValueType(getIndices()); type != getIndexType())
    return emitOpError("indices must have the index type ")
           << getIndexType() << ", but have " << type;
  if (getValueType(getWeights()).isInteger())
    return emitOpError("weights must hold floats, or integers with scales");
  SmallVector<int64_t> shape(getSizes(getIndices()));
  shape.push_back(getSizes(getWeights())[1]);
  return verifyShape(*this, "result", getResult(), shape);
}

LogicalResult
LookupWeightsOp::reifyResultShapes(OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, getLoc(), getIndices());
  sizes.push_back(builder.createOrFold<PackedDimOp>(getLoc(), getWeights(), 1));
  shapes.push_back(conformSizes(builder, getLoc(), getType(), sizes));
  return success();
}

//===----------------------------------------------------------------------===//
// mp.packed_constant, mp.packed_dim
//===----------------------------------------------------------------------===//

LogicalResult PackedConstantOp::verify() {
  if (failed(verifyHolds(*this, getType(), "value", getValue().getType())))
    return failure();
  if (getType().hasScales() && !isQuantizable(getValue()))
    return emitOpError("value must be finite to be quantized");
  return success();
}

OpFoldResult PackedDimOp::fold(FoldAdaptor) {
  int64_t size = getWeights().getType().getShape()[getDimension()];
  if (auto constant = getWeights().getDefiningOp<PackedConstantOp>())
    size = constant.getValue().getType().getShape()[getDimension()];
  if (ShapedType::isDynamic(size))
    return {};
  return IntegerAttr::get(getType(), size);
}
