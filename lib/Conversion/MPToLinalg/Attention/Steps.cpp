#include "Steps.h"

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

Value mp::buildElement(Emitter &e, const Operand &operand,
                       ArrayRef<Index> point) {
  SmallVector<Value> position;
  for (AffineExpr expr : operand.position)
    position.push_back(e.evaluate(expr, point));
  return tensor::ExtractOp::create(e, operand.value, position);
}

AttentionSteps::AttentionSteps(Emitter &e, const AttentionOperands &operands,
                               Value scale, ArrayRef<Extent> extents)
    : e(e), operands(operands), scale(scale), extents(extents),
      sizes(llvm::map_to_vector(extents, std::mem_fn(&Extent::size))) {}

Value AttentionSteps::buildScale(Emitter &e,
                                 const AttentionOperands &operands) {
  if (operands.scale)
    return buildRounded(e, operands.scale, operands.acc);
  Index headDim = max(e.dim(operands.query, operands.getWidthDim()), 1);
  Value wide = e.createOrFold<arith::SIToFPOp>(
      e.getF64Type(), e.convertInteger(headDim, e.getI64Type()));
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
  if (mask.value != operands.mask)
    markInBounds(mask.value.getDefiningOp());
  return mask;
}

bool AttentionSteps::hasBooleanMask() const {
  return operands.mask && getElementTypeOrSelf(operands.mask).isInteger();
}

Value AttentionSteps::buildIsSeen(ArrayRef<Index> position) {
  SmallVector<Index> whole;
  for (auto [extent, own] : llvm::zip_equal(extents, position))
    whole.push_back(extent.first + own);
  Value isSeen = e.boolConstant(true);
  if (operands.causal)
    isSeen = whole.back() <= whole.end()[-2] + buildOffset(e, operands);
  if (!hasBooleanMask())
    return isSeen;
  SmallVector<Index> sizesOfMask = e.dims(operands.mask);
  SmallVector<Value> inMask;
  for (auto [size, index] : llvm::zip_equal(
           sizesOfMask, ArrayRef(whole).take_back(sizesOfMask.size())))
    inMask.push_back(e.select(equal(size, 1), 0, index));
  return e.both(isSeen, tensor::ExtractOp::create(e, operands.mask, inMask));
}

Value AttentionSteps::hide(Value x, Operand mask, const Positions &positions,
                           double hidden,
                           function_ref<Value(Value, Value)> shown) {
  auto along = [&](Value numbers, int64_t loop) {
    return Operand{numbers, {e.getAffineDimExpr(loop)}};
  };
  SmallVector<Operand> inputs = {
      readInPlace(x), std::move(mask),
      along(positions.queries, operands.getLengthDim()),
      along(positions.keys, operands.getWidthDim())};
  auto body = [&](ValueRange elements) {
    Value result = shown(elements[0], elements[1]);
    auto showIf = [&](Value condition) {
      result =
          e.where(condition, result, e.floatConstant(operands.acc, hidden));
    };
    if (hasBooleanMask())
      showIf(elements[1]);
    if (operands.causal)
      showIf(e.compare(arith::CmpIPredicate::sle, elements[3],
                       arith::AddIOp::create(e, elements[2], positions.limit)));
    return result;
  };
  return buildLoops(e, operands.rank, inputs,
                    buildEmpty(e, operands.acc, sizes), body);
}

Value AttentionSteps::buildScores(Value products, const Positions &positions) {
  auto shown = [&](Value product, Value mask) -> Value {
    Value score = arith::MulFOp::create(e, product, scale);
    if (!mask || hasBooleanMask())
      return score;
    return arith::AddFOp::create(e, score, e.convertFloat(mask, operands.acc));
  };
  return hide(products, readMask(), positions,
              -std::numeric_limits<double>::infinity(), shown);
}

Value AttentionSteps::buildSeen(Value x, const Positions &positions) {
  if (!mayHide())
    return x;
  return hide(x, hasBooleanMask() ? readMask() : Operand(), positions, 0,
              [](Value element, Value) { return element; });
}

Value AttentionSteps::fill(ArrayRef<Index> shape, double number) {
  Value scalar = e.floatConstant(operands.acc, number);
  return buildFilled(e, scalar, buildEmpty(e, operands.acc, shape));
}

Value AttentionSteps::multiply(const Operand &lhs, const Operand &rhs,
                               ArrayRef<Index> shape) {
  auto add = [&](ValueRange x) {
    return buildMultiplyAdd(e, x[2], x[0], x[1]);
  };
  return buildLoops(e, shape.size() + 1, {lhs, rhs}, fill(shape, 0), add);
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
                    llvm::map_to_vector(inputs, readInPlace), init, body);
}

Value AttentionSteps::reduce(ArrayRef<Value> inputs, Value init, Body body) {
  return buildLoops(e, getSizes(init).size() + 1,
                    llvm::map_to_vector(inputs, readInPlace), init, body);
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
    a = map({a, b}, [&](ValueRange x) { return Float(e, x[0]) * x[1]; });
  return reduce(a, fill(getRowSizes(), 0), [&](ValueRange x) -> Value {
    return arith::AddFOp::create(e, x[1], x[0], arith::FastMathFlags::reassoc);
  });
}

Value AttentionSteps::divide(Value x, Value total, Type type) {
  Value zero = e.floatConstant(operands.acc, 0);
  Value isEmpty = e.compare(arith::CmpFPredicate::OEQ, total, zero);
  Value quotient = arith::DivFOp::create(e, x, total);
  return e.convertFloat(e.where(isEmpty, zero, quotient), type);
}

Value AttentionSteps::buildQuotient(Value x, Value total, Value init,
                                    AffineMap map) {
  AffineMap identity = e.getMultiDimIdentityMap(operands.rank);
  auto body = [&](ValueRange elements) {
    return divide(elements[0], elements[1], getElementTypeOrSelf(init));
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
