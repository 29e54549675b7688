// The constraints of mp.matmul and mp.linear. The labels (C1) to (C6) are those
// of ContractionOps.td.

#include "Products.h"

using namespace mlir;
using namespace mlir::mp;

/// (C5).
static void describeBias(Constraints &c, Value value, const SizeExpr &columns) {
  NamedValue bias{"bias", value};
  c.shape(bias, {columns},
          {"bias must have one value per column, shape ", ShapeExpr{columns},
           ", but has shape ", bias.getShape()});
}

LogicalResult mp::inferShape(std::optional<Location> loc, const Constraints &c,
                             const ShapeExpr &shape,
                             SmallVectorImpl<ShapedTypeComponents> &results) {
  FailureOr<KnownSizes> known = c.verifySizes(
      [&](StringRef text) { return emitOptionalError(loc, text); });
  if (failed(known))
    return failure();
  results.emplace_back(known->get(shape));
  return success();
}

//===----------------------------------------------------------------------===//
// mp.matmul
//===----------------------------------------------------------------------===//

MatmulOperandDims MatmulOperandDims::ofLhs(int64_t rank, bool transposed) {
  if (rank == 1)
    return {0, std::nullopt, 0};
  if (transposed)
    return {rank - 2, rank - 1, rank - 2};
  return {rank - 2, rank - 2, rank - 1};
}

/// (C2).
static LogicalResult verifyRank(std::optional<Location> loc, NamedValue operand,
                                bool transposed, StringRef flag) {
  size_t rank = getSizes(operand.value).size();
  if (rank == 0)
    return emitOptionalError(loc, operand.name,
                             " must have rank 1 or more, but is a scalar");
  if (rank == 1 && transposed)
    return emitOptionalError(loc, operand.name,
                             " has rank 1 and cannot be transposed: remove '",
                             flag, "'");
  return success();
}

LogicalResult MatmulOperands::describe(std::optional<Location> loc,
                                       Constraints &c) const {
  NamedValue x{"lhs", lhs}, y{"rhs", rhs};
  if (failed(verifyRank(loc, x, transposeA, "transpose_a")) ||
      failed(verifyRank(loc, y, transposeB, "transpose_b")))
    return failure();
  // (C3)
  c.require(y[b.reduced], Relation::Equal, x[a.reduced],
            {"operands disagree on K: dimension ", a.reduced, " of lhs is ",
             x[a.reduced], " and dimension ", b.reduced, " of rhs is ",
             y[b.reduced],
             "; make them equal, or check 'transpose_a' and 'transpose_b'"});
  // (C4)
  ShapeExpr xs = ArrayRef<SizeExpr>(x.getShape()).take_front(a.numBatch);
  ShapeExpr ys = ArrayRef<SizeExpr>(y.getShape()).take_front(b.numBatch);
  for (int64_t back = std::min(a.numBatch, b.numBatch); back > 0; --back)
    c.require(ys.end()[-back], Relation::EqualOrEitherOne, xs.end()[-back],
              {"batch sizes ", xs, " of lhs and ", ys,
               " of rhs do not broadcast: make ", xs.end()[-back], " and ",
               ys.end()[-back], " equal, or one of them 1"});
  describeBias(c, bias, b.free ? y[*b.free] : 1);
  return success();
}

/// (C6).
ShapeExpr MatmulOperands::getResultShape() const {
  NamedValue x{"lhs", lhs}, y{"rhs", rhs};
  ShapeExpr shape;
  for (int64_t back = std::max(a.numBatch, b.numBatch); back > 0; --back)
    shape.emplace_back(SizeExpr::Broadcast,
                       back <= a.numBatch ? x[a.numBatch - back] : 1,
                       back <= b.numBatch ? y[b.numBatch - back] : 1);
  if (a.free)
    shape.push_back(x[*a.free]);
  if (b.free)
    shape.push_back(y[*b.free]);
  return shape;
}

LogicalResult MatmulOperands::inferShape(
    std::optional<Location> loc,
    SmallVectorImpl<ShapedTypeComponents> &results) const {
  Constraints c;
  return failure(failed(describe(loc, c)) ||
                 failed(mp::inferShape(loc, c, getResultShape(), results)));
}

int64_t MatmulOperands::getK() const {
  int64_t sizeK = getSizes(lhs)[a.reduced];
  return ShapedType::isStatic(sizeK) ? sizeK : getSizes(rhs)[b.reduced];
}

LogicalResult MatmulOp::describe(Constraints &c) {
  MatmulOperands operands(*this);
  if (failed(verifyAccumulator(
          *this, getAcc(),
          {{"lhs", getLhs()}, {"rhs", getRhs()}, {"bias", getBias()}})) ||
      failed(operands.describe(getLoc(), c)))
    return failure();
  c.result({"result", getResult()}, operands.getResultShape());
  return success();
}

LogicalResult MatmulOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  return MatmulOperands(adaptor).inferShape(loc, results);
}

//===----------------------------------------------------------------------===//
// mp.linear
//===----------------------------------------------------------------------===//

/// Returns the shape of the result.
static FailureOr<ShapeExpr> describeOperands(std::optional<Location> loc,
                                             LinearOp::Adaptor op,
                                             Constraints &c) {
  NamedValue input{"input", op.getInput()}, weights{"weights", op.getWeights()};
  if (failed(verifyRank(loc, input, /*transposed=*/false, "")))
    return failure();
  // (C3)
  ShapeExpr shape = input.getShape();
  c.require(
      shape.back(), Relation::Equal, weights[1],
      {"operands disagree on K: the last dimension of input is ", shape.back(),
       " and the weights are ", weights.getShape(),
       " as [N, K]; make them equal, or pack [K, N] weights as 'transposed'"});
  describeBias(c, op.getBias(), weights[0]);
  // (C6)
  shape.back() = weights[0];
  return shape;
}

LogicalResult LinearOp::describe(Constraints &c) {
  if (getValueType(getWeights()).isInteger())
    return emitTypeError(*this)
           << "integer weights need scales, but are " << getWeights().getType()
           << ": use 'mp.quantized_matmul'";
  if (failed(verifyAccumulator(*this, getAcc(),
                               {{"input", getInput()},
                                {"weights", getWeights()},
                                {"bias", getBias()}})))
    return failure();
  FailureOr<ShapeExpr> shape = describeOperands(getLoc(), *this, c);
  if (succeeded(shape))
    c.result({"result", getResult()}, *shape);
  return shape;
}

LogicalResult LinearOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  Constraints c;
  FailureOr<ShapeExpr> shape = describeOperands(loc, adaptor, c);
  return failure(failed(shape) ||
                 failed(mp::inferShape(loc, c, *shape, results)));
}

int64_t LinearOp::getK() {
  int64_t sizeK = getSizes(getWeights()).back();
  return ShapedType::isStatic(sizeK) ? sizeK : getSizes(getInput()).back();
}
