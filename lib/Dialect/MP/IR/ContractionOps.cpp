// Verifiers and shapes of mp.matmul and mp.linear. The labels (C1) to (C6) are
// those of ContractionOps.td.

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

MatmulOperandDims MatmulOperandDims::ofLhs(int64_t rank, bool transposed) {
  if (rank == 1)
    return {0, std::nullopt, 0};
  if (transposed)
    return {rank - 2, rank - 1, rank - 2};
  return {rank - 2, rank - 2, rank - 1};
}

static FloatType getStorageType(Value value) {
  return cast<FloatType>(getValueType(value));
}

/// (C1), for an op whose operands are called `names`.
static LogicalResult verifyAccumulator(Operation *op, Type acc,
                                       ArrayRef<StringRef> names) {
  bool needsF64 = llvm::any_of(op->getOperands(), [](Value operand) {
    return getStorageType(operand).isF64();
  });
  for (auto [operand, name] : llvm::zip(op->getOperands(), names))
    if (!holdsExactly(cast<FloatType>(acc), getStorageType(operand)))
      return op->emitOpError("accumulator ")
             << acc << " cannot hold every " << getStorageType(operand)
             << " value of " << name << ": use 'acc "
             << (needsF64 ? "f64" : "f32") << "'";
  return success();
}

/// (C5). Makes `columns` static if the bias is.
static LogicalResult mergeBias(std::optional<Location> loc, Value bias,
                               int64_t &columns) {
  if (!bias)
    return success();
  ArrayRef<int64_t> shape = getSizes(bias);
  if (shape.size() != 1 || !sizesAgree(shape[0], columns))
    return emitOptionalError(loc, "bias must have one value per column, shape ",
                             formatShape(columns), ", but has shape ",
                             formatShape(shape));
  if (ShapedType::isDynamic(columns))
    columns = shape[0];
  return success();
}

//===----------------------------------------------------------------------===//
// mp.matmul
//===----------------------------------------------------------------------===//

/// (C2).
static LogicalResult checkMatmulRank(std::optional<Location> loc,
                                     StringRef name, size_t rank,
                                     bool transposed, StringRef flag) {
  if (rank == 0)
    return emitOptionalError(loc, name, " must have rank 1 or more, but is a ",
                             "scalar");
  if (rank == 1 && transposed)
    return emitOptionalError(loc, name, " has rank 1 and cannot be transposed",
                             ": remove '", flag, "'");
  return success();
}

LogicalResult MatmulOperands::inferShape(
    std::optional<Location> loc,
    SmallVectorImpl<ShapedTypeComponents> &results) const {
  ArrayRef<int64_t> lhs = getSizes(this->lhs), rhs = getSizes(this->rhs);
  if (failed(
          checkMatmulRank(loc, "lhs", lhs.size(), transposeA, "transpose_a")) ||
      failed(
          checkMatmulRank(loc, "rhs", rhs.size(), transposeB, "transpose_b")))
    return failure();

  // (C3)
  if (!sizesAgree(lhs[a.reduced], rhs[b.reduced]))
    return emitOptionalError(
        loc, "operands disagree on K: dimension ", a.reduced, " of lhs is ",
        lhs[a.reduced], " and dimension ", b.reduced, " of rhs is ",
        rhs[b.reduced],
        "; make them equal, or check 'transpose_a' and 'transpose_b'");

  // (C4)
  SmallVector<int64_t> shape;
  for (int64_t back = std::max(a.numBatch, b.numBatch); back > 0; --back) {
    int64_t x = back <= a.numBatch ? lhs[a.numBatch - back] : 1;
    int64_t y = back <= b.numBatch ? rhs[b.numBatch - back] : 1;
    if (x != 1 && y != 1 && !sizesAgree(x, y))
      return emitOptionalError(
          loc, "batch sizes ", formatShape(lhs.take_front(a.numBatch)),
          " of lhs and ", formatShape(rhs.take_front(b.numBatch)),
          " of rhs do not broadcast: make ", x, " and ", y,
          " equal, or one of them 1");
    shape.push_back(x == 1 || (ShapedType::isDynamic(x) && y != 1) ? y : x);
  }

  int64_t columns = b.free ? rhs[*b.free] : 1;
  if (failed(mergeBias(loc, bias, columns)))
    return failure();
  if (a.free)
    shape.push_back(lhs[*a.free]);
  if (b.free)
    shape.push_back(columns);
  results.emplace_back(shape);
  return success();
}

int64_t MatmulOperands::getDepth() const {
  int64_t depth = getSizes(lhs)[a.reduced];
  return ShapedType::isStatic(depth) ? depth : getSizes(rhs)[b.reduced];
}

LogicalResult MatmulOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  return MatmulOperands(adaptor).inferShape(loc, results);
}

LogicalResult MatmulOp::verify() {
  if (failed(verifyAccumulator(*this, getAcc(), {"lhs", "rhs", "bias"})))
    return failure();
  return verifyInferredShape(*this);
}

static OpFoldResult buildBroadcastSize(OpBuilder &builder, Location loc,
                                       OpFoldResult x, OpFoldResult y) {
  if (isOneInteger(x))
    return y;
  if (isOneInteger(y) || getConstantIntValue(x))
    return x;
  if (getConstantIntValue(y))
    return y;
  Value one = arith::ConstantIndexOp::create(builder, loc, 1);
  Value isOne = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                                      cast<Value>(x), one);
  return arith::SelectOp::create(builder, loc, isOne, cast<Value>(y),
                                 cast<Value>(x))
      .getResult();
}

SmallVector<OpFoldResult> MatmulOperands::buildSizes(OpBuilder &builder,
                                                     Location loc) const {
  auto lhs = tensor::getMixedSizes(builder, loc, this->lhs);
  if (isa<PackedType>(this->rhs.getType())) {
    lhs.erase(lhs.begin() + a.reduced);
    lhs.push_back(getAsOpFoldResult(
        builder.createOrFold<PackedDimOp>(loc, this->rhs, 0)));
    return lhs;
  }
  auto rhs = tensor::getMixedSizes(builder, loc, this->rhs);

  SmallVector<OpFoldResult> sizes;
  OpFoldResult one = builder.getIndexAttr(1);
  for (int64_t back = std::max(a.numBatch, b.numBatch); back > 0; --back)
    sizes.push_back(buildBroadcastSize(
        builder, loc, back <= a.numBatch ? lhs[a.numBatch - back] : one,
        back <= b.numBatch ? rhs[b.numBatch - back] : one));
  if (a.free)
    sizes.push_back(lhs[*a.free]);
  if (b.free)
    sizes.push_back(rhs[*b.free]);
  return sizes;
}

LogicalResult MatmulOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(
      conformSizes(builder, getLoc(), getType(),
                   MatmulOperands(*this).buildSizes(builder, getLoc())));
  return success();
}

//===----------------------------------------------------------------------===//
// mp.linear
//===----------------------------------------------------------------------===//

LogicalResult LinearOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  SmallVector<int64_t> shape(getSizes(adaptor.getInput()));
  ArrayRef<int64_t> weights = getSizes(adaptor.getWeights());
  // (C2)
  if (shape.empty())
    return emitOptionalError(loc,
                             "input must have rank 1 or more, but is a scalar");
  // (C3)
  if (!sizesAgree(shape.back(), weights[1]))
    return emitOptionalError(
        loc, "operands disagree on K: the last dimension of input is ",
        shape.back(), " and the weights are ", formatShape(weights),
        " as [N, K]; make them equal, or pack [K, N] weights as 'transposed'");
  shape.back() = weights[0];
  if (failed(mergeBias(loc, adaptor.getBias(), shape.back())))
    return failure();
  results.emplace_back(shape);
  return success();
}

int64_t LinearOp::getDepth() {
  int64_t depth = getSizes(getWeights()).back();
  return ShapedType::isStatic(depth) ? depth : getSizes(getInput()).back();
}

LogicalResult LinearOp::verify() {
  if (getValueType(getWeights()).isInteger())
    return emitOpError("integer weights need scales, but are ")
           << getWeights().getType() << ": use 'mp.quantized_matmul'";
  if (failed(verifyAccumulator(*this, getAcc(), {"input", "weights", "bias"})))
    return failure();
  return verifyInferredShape(*this);
}

LogicalResult LinearOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  auto sizes = tensor::getMixedSizes(builder, getLoc(), getInput());
  sizes.back() = builder.createOrFold<PackedDimOp>(getLoc(), getWeights(), 0);
  shapes.push_back(conformSizes(builder, getLoc(), getType(), sizes));
  return success();
}
