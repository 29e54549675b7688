// Signatures and shape inference of the norms, softmax and their gradients.

#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;

#include "mp/Dialect/MP/IR/RowOpInterface.cpp.inc"

template <typename Op>
static RowSignature describeNorm(Op op, SmallVector<RowTensor> operands,
                                 SmallVector<RowTensor> results) {
  llvm::erase_if(operands, [](const RowTensor &given) { return !given.value; });
  return {
      std::move(operands), std::move(results),         op.getAcc(),
      op.getAxis(),        /*spansTrailingDims=*/true, op.getMixedEpsilon()};
}

template <typename Op>
static RowSignature describeSoftmax(Op op, SmallVector<RowTensor> operands,
                                    RowTensor result) {
  return {std::move(operands),         {result}, op.getAcc(), op.getAxis(),
          /*spansTrailingDims=*/false,
          /*epsilon=*/nullptr};
}

RowSignature LayerNormOp::getSignature() {
  return describeNorm(*this,
                      {{"x", getX(), Per::Element},
                       {"weight", getWeight(), Per::Column},
                       {"bias", getBias(), Per::Column}},
                      {{"y", getY(), Per::Element},
                       {"mean", getMean(), Per::Row},
                       {"variance", getVariance(), Per::Row}});
}

RowSignature LayerNormGradOp::getSignature() {
  return describeNorm(*this,
                      {{"x", getX(), Per::Element},
                       {"dy", getDy(), Per::Element},
                       {"mean", getMean(), Per::Row},
                       {"variance", getVariance(), Per::Row},
                       {"weight", getWeight(), Per::Column}},
                      {{"dx", getDx(), Per::Element},
                       {"dweight", getDweight(), Per::Column},
                       {"dbias", getDbias(), Per::Column}});
}

RowSignature RmsNormOp::getSignature() {
  return describeNorm(
      *this,
      {{"x", getX(), Per::Element}, {"weight", getWeight(), Per::Column}},
      {{"y", getY(), Per::Element}});
}

RowSignature RmsNormGradOp::getSignature() {
  return describeNorm(
      *this,
      {{"x", getX(), Per::Element},
       {"dy", getDy(), Per::Element},
       {"weight", getWeight(), Per::Column}},
      {{"dx", getDx(), Per::Element}, {"dweight", getDweight(), Per::Column}});
}

RowSignature SoftmaxOp::getSignature() {
  return describeSoftmax(*this, {{"x", getX(), Per::Element}},
                         {"y", getY(), Per::Element});
}

RowSignature SoftmaxGradOp::getSignature() {
  return describeSoftmax(
      *this, {{"y", getY(), Per::Element}, {"dy", getDy(), Per::Element}},
      {"dx", getDx(), Per::Element});
}

LogicalResult LayerNormOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  ArrayRef<int64_t> shape = getSizes(adaptor.getX());
  int64_t rank = std::ssize(shape), axis = adaptor.getAxis();
  if (axis < -rank || axis >= rank)
    return emitOptionalError(loc, "axis ", axis, " is not a dimension of x");
  results.emplace_back(shape);
  results.append(
      2, {shape.take_front(axis < 0 ? axis + rank : axis), adaptor.getAcc()});
  return success();
}
