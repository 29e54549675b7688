// Verifiers and shapes of attention and its gradient. The labels (C1) to (C8)
// are those of AttentionOps.td.

#include "mp/Dialect/MP/IR/AttentionOperands.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// The shape of the query, with size `dim` of `other` as its last.
static SmallVector<int64_t> getQueryShapeWith(const AttentionOperands &a,
                                              Value other, int64_t dim) {
  SmallVector<int64_t> shape(getSizes(a.query));
  shape.back() = getSizes(other)[dim];
  return shape;
}

/// (C1).
static LogicalResult verifyAccumulator(const AttentionOperands &a) {
  if (!a.acc.isF32() && !a.acc.isF64())
    return a.op->emitOpError("accumulator must be f32 or f64, but is ")
           << a.acc;
  for (Value operand : a.op->getOperands())
    if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(operand));
        type && isa<TensorType>(operand.getType()) &&
        !holdsExactly(a.acc, type))
      return a.op->emitOpError("accumulator ")
             << a.acc << " cannot hold every " << type
             << " value of the operands: use 'acc f64'";
  return success();
}

/// (C2) to (C4).
static LogicalResult verifyOperandShapes(const AttentionOperands &a) {
  ArrayRef<int64_t> query = getSizes(a.query), key = getSizes(a.key);
  if (a.rank < 2 || key.size() != query.size() ||
      getSizes(a.value).size() != query.size())
    return a.op->emitOpError("query, key and value must have one rank, 2 or "
                             "more, but have ranks ")
           << a.rank << ", " << key.size() << " and "
           << getSizes(a.value).size();

  SmallVector<int64_t> expected(query);
  for (int64_t dim = a.getNumBatchDims(); dim < a.getWidthDim(); ++dim)
    expected[dim] = key[dim];
  if (failed(verifyShape(a.op, "key", a.key, expected)))
    return failure();
  for (auto [size, own] : llvm::zip_equal(expected, key))
    if (ShapedType::isDynamic(size))
      size = own;
  expected.back() = getSizes(a.value).back();
  if (failed(verifyShape(a.op, "value", a.value, expected)))
    return failure();

  if (!a.hasHeads())
    return success();
  int64_t heads = query[a.getHeadDim()], shared = key[a.getHeadDim()];
  if (ShapedType::isStatic(heads) && ShapedType::isStatic(shared) &&
      (shared == 0 ? heads : heads % shared) != 0)
    return a.op->emitOpError("the ")
           << heads << " heads of query must be a multiple of the " << shared
           << " heads of key";
  return success();
}

/// (C5).
static LogicalResult verifyMask(const AttentionOperands &a) {
  SmallVector<int64_t> scores = getQueryShapeWith(a, a.key, a.getLengthDim());
  ArrayRef<int64_t> mask = getSizes(a.mask);
  bool fits = mask.size() <= scores.size();
  for (auto [own, size] : llvm::zip(llvm::reverse(mask), llvm::reverse(scores)))
    fits &= own == 1 || sizesAgree(own, size);
  if (fits)
    return success();
  return a.op->emitOpError("mask must broadcast to the scores' shape ")
         << formatShape(scores) << ", but has shape " << formatShape(mask);
}

/// (C6).
template <typename Op>
static LogicalResult verifyScalars(Op op) {
  // The generic form can spell any list of operands.
  ValueRange rest = op.getScalars().drop_front(op.getOffset() ? 1 : 0);
  FloatAttr scale = op.getScaleAttr();
  if (!rest.empty() && (scale || rest.size() > 1 || !rest[0].getType().isF64()))
    return op.emitOpError("may have one offset and then one scale, which is a "
                          "number or an f64 operand");
  if (op.getOffset() && !op.getCausal())
    return op.emitOpError("an offset needs 'causal'");
  if (scale && !roundTo(scale.getValue(), op.getAcc()).isFinite())
    return op.emitOpError("scale must be finite in ")
           << op.getAcc() << ", but is " << scale.getValueAsDouble();
  return success();
}

/// (C1) to (C5).
static LogicalResult verifyOperands(const AttentionOperands &a) {
  return failure(failed(verifyAccumulator(a)) ||
                 failed(verifyOperandShapes(a)) ||
                 (a.mask && failed(verifyMask(a))));
}

LogicalResult AttentionOp::verify() {
  AttentionOperands a(*this);
  if (failed(verifyOperands(a)) || failed(verifyScalars(*this)))
    return failure();
  SmallVector<int64_t> shape = getQueryShapeWith(a, a.value, a.getWidthDim());
  if (failed(verifyShape(*this, "result", getResult(), shape)))
    return failure();
  if (!getLogsumexp())
    return success();
  if (Type type = getElementTypeOrSelf(getLogsumexp()); type != getAcc())
    return emitOpError("logsumexp must have the accumulator's type ")
           << getAcc() << ", but has " << type;
  return verifyShape(*this, "logsumexp", getLogsumexp(),
                     ArrayRef(shape).drop_back());
}

LogicalResult
AttentionOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  auto sizes = tensor::getMixedSizes(builder, getLoc(), getQuery());
  sizes.back() =
      tensor::getMixedSize(builder, getLoc(), getValue(), sizes.size() - 1);
  for (Value result : getResults()) {
    shapes.push_back(conformSizes(
        builder, getLoc(), cast<RankedTensorType>(result.getType()), sizes));
    sizes.pop_back();
  }
  return success();
}

LogicalResult AttentionGradOp::verify() {
  AttentionOperands a(*this);
  return failure(
      failed(verifyOperands(a)) || failed(verifyScalars(*this)) ||
      failed(verifyShape(*this, "dy", getDy(),
                         getQueryShapeWith(a, a.value, a.getWidthDim()))) ||
      failed(verifyShape(*this, "dquery", getDquery(), getSizes(a.query))) ||
      failed(verifyShape(*this, "dkey", getDkey(), getSizes(a.key))) ||
      failed(verifyShape(*this, "dvalue", getDvalue(), getSizes(a.value))));
}

LogicalResult
AttentionGradOp::reifyResultShapes(OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  for (auto [result, operand] :
       llvm::zip_first(getResults(), getOperands().drop_front()))
    shapes.push_back(buildSizesLike(builder, result, operand));
  return success();
}
