// Lowers mp.matmul and mp.linear to a sum of products and an epilogue.

#include "Contractions.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/Constraints.h"
#include "mp/Dialect/MP/IR/Schedule.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numbers>

using namespace mlir;
using namespace mlir::mp;

// The forms avoid the cancellation in `1 + erf(x)` and `1 + tanh(x)` at
// negative x.
Value mp::buildActivation(Emitter &e, Activation activation, Float x) {
  auto overOnePlusExp = [&](Value exponent) {
    Float power(e, math::ExpOp::create(e, exponent));
    return x / (power + x.constant(1));
  };
  switch (activation) {
  case Activation::Relu:
    return arith::MaximumFOp::create(e, x, x.constant(0));
  case Activation::Gelu: {
    Value twiceCdf =
        math::ErfcOp::create(e, x * x.constant(-std::numbers::sqrt2 / 2));
    return x * x.constant(0.5) * twiceCdf;
  }
  case Activation::GeluTanh: {
    // (1 + tanh(u)) / 2 = 1 / (1 + exp(-2u))
    double scale = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    Float cubic = x * x * x.constant(scale * 0.044715);
    return overOnePlusExp(x * (cubic + x.constant(scale)));
  }
  case Activation::Silu:
    return overOnePlusExp(arith::NegFOp::create(e, x));
  }
  llvm_unreachable("unknown activation");
}

Value mp::buildSum(Emitter &e, const Contraction &c, Type acc,
                   ArrayRef<Operand> inputs,
                   function_ref<Value(ValueRange)> add) {
  Value empty = buildEmpty(e, c.type.clone(c.type.getShape(), acc), c.sizes);
  Value zeros = buildFilled(e, e.zero(acc), empty);
  Value sum =
      buildLoops(e, c.sizes.size() + c.numReductions, inputs, zeros, add);
  if (Attribute schedule = c.op->getDiscardableAttr(kScheduleAttr))
    sum.getDefiningOp()->setDiscardableAttr(kScheduleAttr,
                                            makePortable(schedule));
  return sum;
}

Value mp::buildFloatProduct(Emitter &e, const Contraction &c,
                            const FloatClauses &clauses) {
  Type acc = clauses.acc;
  auto order = clauses.reassociate ? arith::FastMathFlags::reassoc
                                   : arith::FastMathFlags::none;
  auto add = [&](ValueRange x) {
    return buildMultiplyAdd(e, x[2], x[0], x[1], order);
  };
  Operand bias = c.readAlong(Side::Rhs, clauses.bias);
  Value sum = buildSum(e, c, acc, {c.lhs, c.rhs}, add);
  if (clauses.flushSubnormals)
    sum.getDefiningOp()->setDiscardableAttr(kFlushSubnormalsAttr,
                                            e.getUnitAttr());
  if (!bias.value && !clauses.activation && sum.getType() == c.type)
    return sum;

  auto finish = [&](ValueRange elements) {
    Value x = elements[0];
    if (bias.value)
      x = arith::AddFOp::create(e, x, e.convertFloat(elements[1], acc));
    if (clauses.activation)
      x = buildActivation(e, *clauses.activation,
                          {e, e.convertFloat(x, getRealType(acc))});
    return e.convertFloat(x, c.type.getElementType());
  };
  Value empty = buildEmpty(e, c.type, c.sizes);
  return buildLoops(e, c.sizes.size(), {readInPlace(sum), bias}, empty, finish);
}

/// Aligns the `numBatch` leading dimensions of `value` with `batchSizes`, from
/// the right, and leaves the rest of its position open. `other` is the batch
/// shape of the other operand.
///
/// An indexing map cannot say "0 if the size turns out to be 1", so a dynamic
/// size that may broadcast makes this a gather at `i * (size == 1 ? 0 : 1)`.
static Operand broadcastBatch(Emitter &e, Value value, int64_t numBatch,
                              ArrayRef<int64_t> other,
                              ArrayRef<Index> batchSizes) {
  auto type = cast<RankedTensorType>(value.getType());
  Operand operand{value, SmallVector<AffineExpr>(type.getRank())};
  SmallVector<Index> sizes = e.dims(value), steps(type.getRank(), e.index(1));

  bool gathers = false;
  for (int64_t dim = 0; dim < numBatch; ++dim) {
    int64_t back = numBatch - dim, loop = std::ssize(batchSizes) - back;
    bool otherIsOne = back > std::ssize(other) || other.end()[-back] == 1;
    operand.position[dim] = type.getDimSize(dim) == 1 && !otherIsOne
                                ? e.getAffineConstantExpr(0)
                                : e.getAffineDimExpr(loop);
    if (type.isDynamicDim(dim) && !otherIsOne) {
      steps[dim] = e.select(equal(sizes[dim], 1), 0, 1);
      sizes[dim] = batchSizes[loop];
      gathers = true;
    }
  }
  if (gathers)
    operand.value =
        buildGenerated(e, type, sizes, [&](ArrayRef<Index> position) {
          SmallVector<Value> source;
          for (auto [i, step] : llvm::zip_equal(position, steps))
            source.push_back(i * step);
          return tensor::ExtractOp::create(e, value, source);
        });
  return operand;
}

MatmulLoops::MatmulLoops(Emitter &e, const MatmulOperands &operands)
    : e(e), operands(operands),
      numBatch(std::max(operands.a.numBatch, operands.b.numBatch)),
      sizes(e.indices(buildShape(e, e.getLoc(), operands.getResultShape()))) {}

Operand MatmulLoops::read(Side side, Value value, int64_t ownBatch) const {
  Value other = side == Side::Lhs ? operands.rhs : operands.lhs;
  int64_t otherBatch =
      getDims(side == Side::Lhs ? Side::Rhs : Side::Lhs).numBatch;
  return broadcastBatch(e, value, ownBatch,
                        mp::getSizes(other).take_front(otherBatch),
                        ArrayRef(sizes).take_front(numBatch));
}

AffineExpr MatmulLoops::getFreeLoop(Side side) const {
  if (!getDims(side).free)
    return e.getAffineConstantExpr(0);
  return e.getAffineDimExpr(side == Side::Lhs ? numBatch : sizes.size() - 1);
}

Operand MatmulLoops::readOperand(Side side, Value value) const {
  const MatmulOperandDims &dims = getDims(side);
  Operand operand = read(side, value, dims.numBatch);
  operand.position[dims.reduced] = e.getAffineDimExpr(sizes.size());
  if (dims.free)
    operand.position[*dims.free] = getFreeLoop(side);
  return operand;
}

Operand MatmulLoops::readAlong(Side side, Value value) const {
  auto type = value ? dyn_cast<RankedTensorType>(value.getType()) : nullptr;
  if (!type)
    return {value};
  Operand operand = read(side, value, type.getRank() - 1);
  operand.position.back() = getFreeLoop(side);
  return operand;
}

Contraction MatmulLoops::describe(Operation *op, Value rhs) const {
  return {op,
          readOperand(Side::Lhs, operands.lhs),
          readOperand(Side::Rhs, rhs),
          [this](Side side, Value value) { return readAlong(side, value); },
          cast<RankedTensorType>(op->getResult(0).getType()),
          sizes};
}

static Value lowerMatmul(Emitter &e, MatmulOp op, Converted<MatmulOp>) {
  MatmulLoops loops(e, MatmulOperands(op));
  return buildFloatProduct(e, loops.describe(op, op.getRhs()),
                           {op, std::nullopt});
}

static Value lowerLinear(Emitter &e, LinearOp op,
                         Converted<LinearOp> operands) {
  int64_t rank = op.getType().getRank();
  AffineExpr n = e.getAffineDimExpr(rank - 1), k = e.getAffineDimExpr(rank);

  Operand input = readInPlace(operands.getInput().front());
  input.position.back() = k;
  SmallVector<Index> sizes;
  for (int64_t dim = 0; dim < rank - 1; ++dim)
    sizes.push_back(e.dim(input.value, dim));

  Panels panels(op.getWeights().getType(), operands.getWeights());
  Operand weights{buildUnpacked(e, panels, panels.type.getUnpackedType()),
                  {n, k}};
  sizes.push_back(e.index(panels.rows));
  auto readBias = [&](Side, Value bias) { return Operand{bias, {n}}; };
  return buildFloatProduct(e,
                           {op, input, weights, readBias, op.getType(), sizes},
                           {op, op.getActivation()});
}

void mp::populateContractionPatterns(const TypeConverter &converter,
                                     RewritePatternSet &patterns) {
  patterns
      .add<Lowering<MatmulOp, lowerMatmul>, Lowering<LinearOp, lowerLinear>>(
          converter, patterns.getContext());
}
