#include "Steps.h"

#include "mp/Dialect/Attributes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <limits>

using namespace mlir;
using namespace mlir::mp;

Value mp::buildEmpty(Emitter &e, Type elementType, ArrayRef<Index> sizes) {
  auto shape = llvm::map_to_vector(sizes, [](Index size) {
    return size.getConstant().value_or(ShapedType::kDynamic);
  });
  return buildEmpty(e, RankedTensorType::get(shape, elementType), sizes);
}

AttentionSteps::AttentionSteps(Emitter &e, const AttentionOperands &operands,
                               Value scale, ArrayRef<Extent> extents)
    : e(e), operands(operands), scale(scale), extents(extents),
      sizes(llvm::map_to_vector(extents, std::mem_fn(&Extent::size))) {}

Value AttentionSteps::buildScale(Emitter &e,
                                 const AttentionOperands &operands) {
  if (operands.scale)
    return buildRounded(e, operands.scale, operands.acc);
  Index depth = max(e.dim(operands.query, operands.getWidthDim()), 1);
  Value wide = e.createOrFold<arith::SIToFPOp>(
      e.getF64Type(), e.convertInteger(depth, e.getI64Type()));
  Value root = e.createOrFold<math::SqrtOp>(wide);
  return e.convertFloat(
      e.createOrFold<arith::DivFOp>(e.floatConstant(e.getF64Type(), 1), root),
      operands.acc);
}

Index AttentionSteps::buildOffset(Emitter &e,
                                  const AttentionOperands &operands) {
  if (!operands.offset)
    return e.index(0);
  Index least = e.index(0) - e.dim(operands.query, operands.getLengthDim());
  Index offset = max(e.index(operands.offset), least);
  return min(offset, e.dim(operands.key, operands.getLengthDim()));
}

/// A dynamic size that turns out to be 1 is repeated by a stride of 0.
Operand AttentionSteps::readMask() {
  if (!operands.mask)
    return {};
  ArrayRef<int64_t> shape = getSizes(operands.mask);
  Operand mask;
  SmallVector<OpFoldResult> offsets, counts, strides;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    int64_t loop = operands.rank - std::ssize(shape) + dim;
    bool isOne = shape[dim] == 1;
    Extent extent = isOne ? Extent{e.index(0), e.index(1)} : extents[loop];
    Index step = isOne || loop == operands.getWidthDim()
                     ? e.index(1)
                     : e.select(equal(e.dim(operands.mask, dim), 1), 0, 1);
    offsets.push_back((extent.first * step).getFolded());
    counts.push_back(getAsOpFoldResult(Value(extent.size)));
    strides.push_back(getAsOpFoldResult(Value(step)));
    mask.position.push_back(isOne ? e.getAffineConstantExpr(0)
                                  : e.getAffineDimExpr(loop));
  }
  mask.value = e.createOrFold<tensor::ExtractSliceOp>(operands.mask, offsets,
                                                      counts, strides);
  if (Operation *slice = mask.value.getDefiningOp();
      mask.value != operands.mask)
    slice->setDiscardableAttr(kInBoundsAttr, e.getUnitAttr());
  return mask;
}

Value AttentionSteps::buildScores(Value products, Value queries, Value keys,
                                  Value limit) {
  auto along = [&](Value positions, int64_t loop) {
    return Operand{positions, {e.getAffineDimExpr(loop)}};
  };
  SmallVector<Operand> inputs = {readInPlace(products), readMask(),
                                 along(queries, operands.getLengthDim()),
                                 along(keys, operands.getWidthDim())};
  auto body = [&](ValueRange x) {
    Value score = arith::MulFOp::create(e, x[0], scale);
    auto showIf = [&](Value condition) {
      score = arith::SelectOp::create(
          e, condition, score,
          e.floatConstant(operands.acc,
                          -std::numeric_limits<double>::infinity()));
    };
    if (x[1] && x[1].getType().isInteger())
      showIf(x[1]);
    else if (x[1])
      score =
          arith::AddFOp::create(e, score, e.convertFloat(x[1], operands.acc));
    if (operands.causal)
      showIf(arith::CmpIOp::create(e, arith::CmpIPredicate::sle, x[3],
                                   arith::AddIOp::create(e, x[2], limit)));
    return score;
  };
  return buildLoops(e, operands.rank, inputs,
                    buildEmpty(e, operands.acc, sizes), body)
      .getResult(0);
}

Value AttentionSteps::fill(ArrayRef<Index> shape, double number) {
  Value scalar = e.floatConstant(operands.acc, number);
  return linalg::FillOp::create(e, scalar, buildEmpty(e, operands.acc, shape))
      .getResult(0);
}

Value AttentionSteps::buildLeast() {
  return fill(getRowSizes(), operands.acc.isF64()
                                 ? std::numeric_limits<double>::lowest()
                                 : std::numeric_limits<float>::lowest());
}

Value AttentionSteps::map(ArrayRef<Value> inputs, Body body) {
  auto type = cast<RankedTensorType>(inputs.front().getType());
  SmallVector<Index> shape(getRowSizes());
  if (type.getRank() == operands.rank)
    shape.push_back(e.dim(inputs.front(), operands.getWidthDim()));
  return update(buildEmpty(e, type, shape), inputs, body);
}

Value AttentionSteps::update(Value init, ArrayRef<Value> inputs, Body body) {
  return buildLoops(e, getSizes(init).size(),
                    llvm::map_to_vector(inputs, readInPlace), init, body)
      .getResult(0);
}

Value AttentionSteps::reduce(ArrayRef<Value> inputs, Value init, Body body) {
  linalg::GenericOp op = buildLoops(
      e, operands.rank, llvm::map_to_vector(inputs, readInPlace), init, body);
  op->setDiscardableAttr(kAlongRowAttr, e.getUnitAttr());
  return op.getResult(0);
}

Value AttentionSteps::buildMax(Value scores) {
  return reduce(scores, buildLeast(), [&](ValueRange x) -> Value {
    return arith::MaxNumFOp::create(e, x[1], x[0]);
  });
}

Value AttentionSteps::buildExp(Value a, Value b) {
  return map({a, b}, [&](ValueRange x) -> Value {
    return math::ExpOp::create(e, arith::SubFOp::create(e, x[0], x[1]));
  });
}

Value AttentionSteps::buildSum(Value a, Value b) {
  if (b)
    a = map({a, b}, [&](ValueRange x) -> Value {
      return arith::MulFOp::create(e, x[0], x[1]);
    });
  return reduce(a, fill(getRowSizes(), 0), [&](ValueRange x) -> Value {
    return arith::AddFOp::create(e, x[1], x[0]);
  });
}

Value AttentionSteps::buildQuotient(Value x, Value total, Value init,
                                    AffineMap map) {
  AffineMap identity = e.getMultiDimIdentityMap(operands.rank);
  auto body = [&](ValueRange elements) {
    Value zero = e.floatConstant(operands.acc, 0);
    Value isEmpty =
        arith::CmpFOp::create(e, arith::CmpFPredicate::OEQ, elements[1], zero);
    Value quotient = arith::DivFOp::create(e, elements[0], elements[1]);
    return e.convertFloat(arith::SelectOp::create(e, isEmpty, zero, quotient),
                          getElementTypeOrSelf(init));
  };
  return buildGeneric(e, {x, total}, init,
                      {identity, identity.dropResult(operands.getWidthDim()),
                       map ? map : identity},
                      body)
      .getResult(0);
}

Value AttentionSteps::buildLogSumExp(Value greatest, Value total) {
  return map({greatest, total}, [&](ValueRange x) -> Value {
    return arith::AddFOp::create(e, x[0], math::LogOp::create(e, x[1]));
  });
}
