// The rules for mp ops, and for `linalg.softmax`.

#include "mp/Analysis/Range/Rules.h"

#include "mp/Analysis/Range/Sums.h"
#include "mp/Dialect/MP/IR/ConvOperands.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

using Inferred = std::optional<NumericRange>;

static NumericRange read(const QuantParameter &parameter,
                         const RangeQuery &range) {
  return range(parameter.value, parameter.real ? 1 : 0)
      .read(parameter.isUnsigned);
}

/// For a parameter that the op checks, so that it has no other values.
static NumericRange readChecked(const QuantParameter &parameter,
                                const RangeQuery &range) {
  NumericRange x = read(parameter, range);
  if (!parameter.real)
    return clamp(x, static_cast<double>(parameter.allowed.min),
                 static_cast<double>(parameter.allowed.max));
  double largest = FloatLimits(parameter.real).largest;
  x.mayBeNaN = false;
  return clamp(x, -largest, largest).convertTo(parameter.real);
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

/// A product or a bag with a wider accumulator takes the blocked order.
static bool isNarrow(Type type) { return type.getIntOrFloatBitWidth() <= 16; }

/// The sum runs over the dimensions `reduced` of `rhs`. With `isPadded`, some
/// factors from `lhs` are zeros.
template <typename Op>
static Accumulation accumulateProducts(Op op, Value lhs, Value rhs, int64_t k,
                                       ArrayRef<int64_t> reduced,
                                       const RangeQuery &range,
                                       bool isPadded = false) {
  NumericRange length = range.getSize(k), x = range(lhs);
  // Tensor cores chain their steps.
  bool fitsTensorCores = op.getAcc().isF32() && isNarrow(getValueType(lhs)) &&
                         isNarrow(getValueType(rhs));
  return {op.getAcc(), length,
          sumOfProducts(isPadded ? withZero(x) : x, range(rhs),
                        Weights::find(rhs, reduced), length, range),
          range(op.getBias(), 0),
          /*isChain=*/isNarrow(op.getAcc()) || fitsTensorCores};
}

/// All dimensions of the filter but F.
static SmallVector<int64_t> getReducedDims(ConvOp op) {
  return llvm::to_vector(llvm::seq(1L, std::ssize(getSizes(op.getFilter()))));
}

static std::optional<Accumulation> accumulate(ConvOp op,
                                              const RangeQuery &range) {
  if (op.sumsIntegers())
    return std::nullopt;
  return accumulateProducts(op, op.getInput(), op.getFilter(), op.getK(),
                            getReducedDims(op), range,
                            ConvOperands(op).isPadded());
}

static Accumulation accumulate(MatmulOp op, const RangeQuery &range) {
  MatmulOperands operands(op);
  if (Weights::find(op.getLhs(), operands.a.reduced))
    return accumulateProducts(op, op.getRhs(), op.getLhs(), operands.getK(),
                              operands.a.reduced, range);
  return accumulateProducts(op, op.getLhs(), op.getRhs(), operands.getK(),
                            operands.b.reduced, range);
}

static Accumulation accumulate(LinearOp op, const RangeQuery &range) {
  return accumulateProducts(op, op.getInput(), op.getWeights(), op.getK(), 1,
                            range);
}

/// That of a score. The other sums are of weights from 0 to 1.
static Accumulation accumulate(AttentionOp op, const RangeQuery &range) {
  NumericRange length = range.getSize(getSizes(op.getQuery()).back());
  return {op.getAcc(), length,
          sumOf(range(op.getQuery()) * range(op.getKey()), length)};
}

static NumericRange getRowLength(RowOpInterface op, const RangeQuery &range) {
  RowSignature signature = op.getSignature();
  return range.getSize(signature.getLeader().getType().getShape().slice(
      signature.getFirstColumnDim(), signature.getNumColumnDims()));
}

static Accumulation accumulateSquares(RowOpInterface op, const NumericRange &x,
                                      const RangeQuery &range) {
  NumericRange length = getRowLength(op, range);
  return {.acc = op.getSignature().acc,
          .length = length,
          .terms = sumOf(square(x), length),
          .isChain = false};
}

static Accumulation accumulate(RmsNormOp op, const RangeQuery &range) {
  return accumulateSquares(op, range(op.getX()), range);
}

static Accumulation accumulate(LayerNormOp op, const RangeQuery &range) {
  // No row strays further from its mean than half at each end does.
  NumericRange x = range(op.getX());
  double spread = x.isFinite() ? x.hi / 2 - x.lo / 2 : kInfinity;
  return accumulateSquares(op, x.withEnds(-spread, spread), range);
}

static Accumulation accumulate(linalg::SoftmaxOp op, const RangeQuery &range) {
  NumericRange length =
      range.getSize(op.getInputOperandType().getDimSize(op.getDimension()));
  return {op.getOutputOperandType().getElementType(), length,
          sumOf(NumericRange::between(0, 1), length)};
}

/// A bag may hold all indices, but only its share of them is sure to be met.
static Accumulation accumulate(EmbeddingBagOp op, const RangeQuery &range) {
  NumericRange term = op.getFormat() ? NumericRange() : range(op.getTables());
  NumericRange length = range.getSize(getSizes(op.getIndices()));
  NumericRange bags = range.getSize(getSizes(op.getOffsets()));
  length.lo =
      bags.isConstant() ? std::ceil(length.lo / std::max(bags.lo - 1, 1.0)) : 0;
  if (op.getPooling() == Pooling::None)
    length = NumericRange::exactly(1);
  NumericRange terms = sumOf(term * range(op.getWeights(), 1), length);
  if (length.lo != length.hi)
    terms.tightness = Tightness::Loose;
  return {.acc = op.getAcc(),
          .length = length,
          .terms = terms,
          .isChain = isNarrow(op.getAcc())};
}

std::optional<Accumulation> mp::getAccumulation(Operation *op,
                                                const RangeQuery &range) {
  return TypeSwitch<Operation *, std::optional<Accumulation>>(op)
      .Case<MatmulOp, LinearOp, ConvOp, AttentionOp, LayerNormOp, RmsNormOp,
            EmbeddingBagOp, linalg::SoftmaxOp>(
          [&](auto typed) { return accumulate(typed, range); })
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

static Inferred infer(MatmulOp op, const RangeQuery &range) {
  return accumulate(op, range).getComputed();
}

static NumericRange activate(std::optional<Activation> activation,
                             const NumericRange &x) {
  if (!activation)
    return x;
  if (activation == Activation::Relu)
    return maximum(x, NumericRange::exactly(0));
  // The others multiply x by a gate from 0 to 1, and stay above -0.28. The
  // gate's error counts where x is far below zero.
  NumericRange y = x.withEnds(std::max(x.lo, -0.3 + x.lo * 0x1p-20), x.hi);
  y.mayBeNaN |= !x.isFinite();
  return y.withError(0x1p-20);
}

static Inferred infer(LinearOp op, const RangeQuery &range) {
  return activate(op.getActivation(), accumulate(op, range).getComputed());
}

static Inferred infer(EmbeddingBagOp op, const RangeQuery &range) {
  Accumulation sum = accumulate(op, range);
  NumericRange computed = sum.getComputed();
  if (op.getPooling() != Pooling::Mean || !computed.isFinite())
    return computed;
  // In one chain, a rounding at most doubles what a term adds.
  FloatLimits limits(sum.acc);
  return withZero(range(op.getTables()))
      .withError(std::min(2 * (sum.length.hi + 3) * limits.unitRoundoff, 2.0),
                 limits.leastPositive)
      .noTighterThan(Tightness::Reached);
}

static Inferred infer(mp::CastOp op, const RangeQuery &range) {
  NumericRange x = range(op.getInput());
  double largest = FloatLimits(op.getType()).largest;
  if (op.getSaturate() ||
      (op.getRounding() == FloatRounding::TowardZero && x.isFinite()))
    return clamp(x, -largest, largest);
  return x;
}

static Inferred infer(PackWeightsOp op, const RangeQuery &range) {
  return getPackedRange(range(op.getWeights()), op.getType());
}

static Inferred infer(PackedConstantOp op, const RangeQuery &range) {
  Inferred stored = range.constants.getRange(op.getValue());
  return stored && op.getType().hasScales()
             ? getPackedRange(*stored, op.getType())
             : stored;
}

static Inferred infer(PackedDimOp op, const RangeQuery &range) {
  return range.getSize(getSizes(op.getWeights())[op.getDimension()]);
}

/// `clamp(round(x) + zeroPoint)`, in which NaN gives the least value.
static NumericRange quantize(const NumericRange &x,
                             const QuantParameter &zeroPoint,
                             const RangeQuery &range) {
  NumericRange y =
      x.withEnds(x.mayBeNaN ? -kInfinity : std::floor(x.lo), std::ceil(x.hi)) +
      readChecked(zeroPoint, range);
  y.mayBeNaN = false;
  return clamp(y, static_cast<double>(zeroPoint.allowed.min),
               static_cast<double>(zeroPoint.allowed.max));
}

static Inferred infer(QuantizeOp op, const RangeQuery &range) {
  AffineParameters p = op.getParameters();
  NumericRange x = range(op.getInput()) / readChecked(p.scale, range);
  return quantize(x.convertTo(p.scale.real), p.zeroPoint, range);
}

static Inferred infer(DequantizeOp op, const RangeQuery &range) {
  AffineParameters p = op.getParameters();
  NumericRange x = range(op.getInput()).read(op.getIsUnsigned()) -
                   readChecked(p.zeroPoint, range);
  return x.convertTo(p.scale.real) * readChecked(p.scale, range);
}

/// The other parameters are as in `accumulateProducts`.
static NumericRange inferProduct(const ProductParameters &p, Value lhs,
                                 Value rhs, int64_t k,
                                 ArrayRef<int64_t> reduced,
                                 const RangeQuery &range,
                                 bool isPadded = false) {
  NumericRange a =
      range(lhs).read(p.isUnsignedA) - readChecked(p.aZeroPoint, range);
  NumericRange b =
      range(rhs).read(p.isUnsignedB) - readChecked(p.bZeroPoint, range);
  std::optional<Weights> weights;
  if (!p.bZeroPoint.value)
    weights = Weights::find(rhs, reduced, p.isUnsignedB);
  NumericRange sum = sumOfProducts(isPadded ? withZero(a) : a, b, weights,
                                   range.getSize(k), range) +
                     read(p.bias, range);
  // The op refuses a sum that might not fit.
  auto limit = static_cast<double>(p.bias.allowed.max);
  sum = clamp(sum, -limit, limit);
  if (p.result.isInteger() && !p.rounding)
    return activate(p.activation, sum);

  Type real = p.scale.real;
  NumericRange scale = readChecked(p.scale, range);
  if (p.multiplier.value) {
    NumericRange shift = readChecked(p.shift, range);
    scale = readChecked(p.multiplier, range) *
            shift.withEnds(std::exp2(shift.lo - 31), std::exp2(shift.hi - 31));
  }
  NumericRange scaled =
      (sum.convertTo(real) * scale.convertTo(real)).convertTo(real);
  if (!p.rounding)
    return activate(p.activation, scaled * readChecked(p.rowScale, range));
  return quantize(activate(p.activation, scaled), p.outZeroPoint, range);
}

static Inferred infer(QuantizedMatmulOp op, const RangeQuery &range) {
  MatmulOperands operands(op);
  return inferProduct(op.getParameters(), op.getLhs(), op.getRhs(),
                      operands.getK(), operands.b.reduced, range);
}

static Inferred infer(ConvOp op, const RangeQuery &range) {
  if (std::optional<Accumulation> sum = accumulate(op, range))
    return activate(op.getActivation(), sum->getComputed());
  return inferProduct(op.getParameters(), op.getInput(), op.getFilter(),
                      op.getK(), getReducedDims(op), range,
                      ConvOperands(op).isPadded());
}

/// No element exceeds `sqrt(N)` times the root of the mean of the squares.
/// `excess` is the share by which cancellation may raise that.
template <typename Op>
static NumericRange normalize(Op op, const RangeQuery &range,
                              double excess = 0) {
  FloatLimits limits(op.getAcc());
  if (range.getNumber(op.getMixedEpsilon()).lo < limits.leastNormal)
    return {};
  NumericRange x = range(op.getX()), length = getRowLength(op, range);
  double most = std::sqrt(length.hi);
  NumericRange y =
      NumericRange::between(-most, most, Tightness::Reached)
          .withError(std::min((length.hi + 8) * limits.unitRoundoff, 1.0) +
                     excess);
  if (length.tightness == Tightness::Loose || excess > 1)
    y.tightness = Tightness::Loose;
  y.sources = x.sources;
  y.mayBeNaN = x.mayBeNaN || length.lo == 0 ||
               sumOf(square(x), length).hi > limits.largest / 8;
  return (y * range(op.getWeight(), 1)).convertTo(op.getAcc());
}

static Inferred infer(RmsNormOp op, const RangeQuery &range) {
  return normalize(op, range);
}

/// Rounding can make a variance too small, even zero, where the mean of a row
/// dwarfs its spread. docs/numerics.md derives this share.
static std::optional<double> getCancellation(LayerNormOp op,
                                             const RangeQuery &range) {
  FloatLimits limits(op.getAcc());
  double length = getRowLength(op, range).hi;
  double gamma = std::expm1((length + 8) * limits.unitRoundoff);
  // A row with an infinity gives only NaN.
  double most = std::min(range(op.getX()).getMagnitude(),
                         FloatLimits(op.getX().getType()).largest);
  double epsilon = range.getNumber(op.getMixedEpsilon()).lo;
  if (gamma > 1.0 / 16 || length * most * most > limits.largest / 8 ||
      epsilon < limits.leastNormal)
    return std::nullopt;
  return 6 * gamma + 4 * gamma * most * std::sqrt(gamma / epsilon);
}

static Inferred infer(LayerNormOp op, OpResult result,
                      const RangeQuery &range) {
  if (result == op.getVariance())
    return NumericRange{0, kInfinity};
  std::optional<double> excess =
      range.options.ignoresCancellation ? 0 : getCancellation(op, range);
  if (result != op.getY() || !excess)
    return std::nullopt;
  return normalize(op, range, *excess) + range(op.getBias(), 0);
}

static NumericRange getScores(AttentionOp op, const RangeQuery &range) {
  NumericRange scale = NumericRange::between(0, 1);
  if (OpFoldResult given = op.getMixedScale()) {
    scale = range.getNumber(given);
  } else if (int64_t headSize = getSizes(op.getQuery()).back(); headSize > 0) {
    scale = NumericRange::exactly(1 / std::sqrt(static_cast<double>(headSize)));
  }
  NumericRange scores =
      (accumulate(op, range).getComputed() * scale.convertTo(op.getAcc()))
          .convertTo(op.getAcc());
  if (op.getMask() && isa<FloatType>(getValueType(op.getMask())))
    return (scores + range(op.getMask())).convertTo(op.getAcc());
  return scores;
}

/// A weighted mean of the values, or zero.
static Inferred infer(AttentionOp op, OpResult result,
                      const RangeQuery &range) {
  NumericRange scores = getScores(op, range), values = range(op.getValue());
  NumericRange keys = range.getSize(getSizes(op.getKey()).end()[-2]);
  bool hasBadScore = scores.mayBeNaN || scores.hi == kInfinity;
  if (result == op.getLogsumexp()) {
    // Rounding cannot take a sum of weights from 0 to 1 past twice their count.
    NumericRange y =
        scores + NumericRange::between(0, std::log(2 * keys.hi + 2));
    if (op.getMask() || op.getOffset() || keys.lo == 0)
      y.lo = -kInfinity;
    y.mayBeNaN = hasBadScore;
    return y.noTighterThan(Tightness::Loose);
  }

  // The weights sum to 1 or more, so their sum with the values is a bound too.
  NumericRange y =
      Accumulation{op.getAcc(), keys, sumOf(values, keys)}.getComputed();
  FloatLimits limits(op.getAcc());
  double error = 4 * (keys.hi + 8) * limits.unitRoundoff;
  if (y.isFinite() && error < 1)
    y = withZero(values)
            .withError(error, (keys.hi + 1) * limits.leastPositive)
            .noTighterThan(Tightness::Reached);
  else
    y.tightness = Tightness::Loose;
  y.mayBeNaN |= hasBadScore || !y.isFinite();
  y.sources |= scores.sources;
  return y;
}

static NumericRange getProbabilities(const NumericRange &x) {
  NumericRange y = NumericRange::between(0, 1, Tightness::Reached);
  y.mayBeNaN = x.mayBeNaN || !x.isFinite();
  y.sources = x.sources;
  return y;
}

std::optional<NumericRange> mp::inferMP(OpResult result,
                                        const RangeQuery &range) {
  return TypeSwitch<Operation *, Inferred>(result.getOwner())
      .Case<MatmulOp, LinearOp, EmbeddingBagOp, mp::CastOp, PackWeightsOp,
            PackedConstantOp, PackedDimOp, QuantizeOp, DequantizeOp,
            QuantizedMatmulOp, ConvOp, RmsNormOp>(
          [&](auto op) { return infer(op, range); })
      .Case<LayerNormOp, AttentionOp>(
          [&](auto op) { return infer(op, result, range); })
      .Case<UnpackWeightsOp, LookupWeightsOp, FlattenFilterOp, ReadSliceOp>(
          [&](auto op) { return range(op->getOperand(0)); })
      .Case<mp::SoftmaxOp, linalg::SoftmaxOp>(
          [&](auto op) { return getProbabilities(range(op->getOperand(0))); })
      .Default(std::nullopt);
}
