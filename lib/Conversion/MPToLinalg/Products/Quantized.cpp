// Lowers a product of integers to a sum and an epilogue, and mp.quantize and
// mp.dequantize to one pointwise linalg.generic.

#include "Contractions.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;

Value mp::buildQuantized(Emitter &e, Value x, Value zeroPoint,
                         IntegerRange range) {
  Type i32 = e.getI32Type();
  // The bounds, and the trick below, need every integer of the range exactly.
  if (range.max > UINT16_MAX)
    x = e.convertFloat(x, e.getF64Type());
  auto real = cast<FloatType>(x.getType());
  auto clamp = [&](arith::CmpFPredicate isInside, int64_t limit) {
    Value bound = e.floatConstant(real, static_cast<double>(limit));
    if (zeroPoint)
      bound = arith::SubFOp::create(
          e, bound, arith::SIToFPOp::create(e, real, zeroPoint));
    x = e.where(e.compare(isInside, x, bound), x, bound);
  };
  clamp(arith::CmpFPredicate::OGT, range.min);
  clamp(arith::CmpFPredicate::OLT, range.max);

  // Near 1.5 * 2^23 the floats are the integers, so the addition rounds, and
  // the bits count on from those of the offset. `math.roundeven` would be a
  // library call on CPUs before SSE4.1.
  Value offset = e.floatConstant(real, real.isF64() ? 0x1.8p52 : 0x1.8p23);
  Type intType = e.getIntegerType(real.getWidth());
  Value sum = e.bitcast(arith::AddFOp::create(e, x, offset), intType);
  Value rounded = e.convertInteger(
      arith::SubIOp::create(e, sum,
                            e.createOrFold<arith::BitcastOp>(intType, offset)),
      i32);
  return zeroPoint ? arith::AddIOp::create(e, rounded, zeroPoint) : rounded;
}

/// The value of `parameter`, as a scalar if it is one value.
static Value getScalarOrTensor(Emitter &e, const QuantParameter &parameter) {
  Value value = parameter.value;
  if (value && isa<TensorType>(value.getType()) && parameter.getRank() == 0)
    return e.createOrFold<tensor::ExtractOp>(value, ValueRange());
  return value;
}

/// An element of an integer parameter as `type`, which the guards have shown to
/// hold it. Null stays null.
static Value widen(Emitter &e, const QuantParameter &parameter, Value element,
                   Type type) {
  return element ? widenInteger(e, element, type, parameter.isUnsigned)
                 : nullptr;
}

/// `x - zeroPoint` in `type`.
static Value buildCentered(Emitter &e, Value x, bool isUnsigned,
                           const QuantParameter &parameter, Value zeroPoint,
                           Type type) {
  Value wide = widenInteger(e, x, type, isUnsigned);
  if (!zeroPoint)
    return wide;
  // Passing through the type of `x` shows a back end that the value is narrow.
  zeroPoint = widen(e, parameter, zeroPoint, x.getType());
  return arith::SubIOp::create(e, wide,
                               widenInteger(e, zeroPoint, type, isUnsigned));
}

//===----------------------------------------------------------------------===//
// Products of integers
//===----------------------------------------------------------------------===//

/// `multiplier * 2^(shift - 31)`. Only the conversion of `multiplier` rounds.
static Value buildScale(Emitter &e, Value multiplier, Value shift,
                        FloatType real) {
  Type intType = e.getIntegerType(real.getWidth());
  int64_t bias = APFloat::semanticsMaxExponent(real.getFloatSemantics());
  Bits exponent = Bits(e, e.convertInteger(shift, intType)) + (bias - 31);
  Bits power = exponent << (real.getFPMantissaWidth() - 1);
  Value factor = arith::SIToFPOp::create(
      e, real, e.convertInteger(multiplier, e.getI32Type()));
  return arith::MulFOp::create(e, factor, power.as(real));
}

/// The `single` and `double` roundings, in twice the width of `sum`.
static Bits buildFixedPoint(Emitter &e, Value sum, Value multiplier,
                            Value shift, IntegerRounding rounding) {
  Type wide = e.getIntegerType(2 * sum.getType().getIntOrFloatBitWidth());
  auto constant = [&](int64_t x) { return Bits(e, e.intConstant(wide, x)); };
  auto extend = [&](Value x) { return Bits(e, e.convertInteger(x, wide)); };
  Bits n = constant(31) - extend(shift);
  Bits half = constant(1) << (n - 1);
  if (rounding == IntegerRounding::Double) {
    Bits away = constant(-(1 << 30)).where(Bits(e, sum) < 0, 1 << 30);
    half = half + away.where(Bits(e, shift) < 0, 0);
  }
  // By way of i32, which lets LLVM use its 32 x 32 -> 64 bit multiplication.
  multiplier = e.convertInteger(multiplier, e.getI32Type());
  return (extend(sum) * extend(multiplier) + half).shiftSigned(n);
}

namespace {

/// What one element of the result is made of. All but `sum` may be null.
struct Terms {
  Value sum, bias, scale, multiplier, shift, rowScale, zeroPoint;
};

} // namespace

static Value finish(Emitter &e, const ProductParameters &p, Terms t) {
  if (t.bias)
    t.sum = arith::AddIOp::create(e, t.sum, widen(e, p.bias, t.bias, p.acc));
  // The only activation of an integer result is relu.
  auto rectify = [&](Bits x) { return p.activation ? x.max(0) : x; };
  if (p.result.isInteger() && !p.rounding)
    return rectify({e, t.sum});

  IntegerRange range = p.outZeroPoint.allowed;
  Value zeroPoint = widen(e, p.outZeroPoint, t.zeroPoint, e.getI32Type());
  if (p.rounding && p.rounding != IntegerRounding::NearestEven) {
    Bits x =
        rectify(buildFixedPoint(e, t.sum, t.multiplier, t.shift, *p.rounding));
    if (zeroPoint)
      x = x + Bits(e, e.convertInteger(zeroPoint, Value(x).getType()));
    return e.convertInteger(x.max(range.min).min(range.max), p.result);
  }

  auto real = cast<FloatType>(p.scale.real);
  if (t.multiplier)
    t.scale = buildScale(e, t.multiplier, t.shift, real);
  Value x = arith::SIToFPOp::create(e, real, t.sum);
  for (Value factor : {t.scale, t.rowScale})
    if (factor)
      x = arith::MulFOp::create(e, x, e.convertFloat(factor, real));
  if (p.activation)
    x = buildActivation(e, *p.activation, {e, x});
  if (!p.rounding)
    return e.convertFloat(x, p.result);
  return e.convertInteger(buildQuantized(e, x, zeroPoint, range), p.result);
}

Value mp::buildIntegerProduct(Emitter &e, const Contraction &c,
                              const ProductParameters &p) {
  auto read = [&](Side side, const QuantParameter &parameter) {
    return c.readAlong(side, getScalarOrTensor(e, parameter));
  };
  auto add = [&](ValueRange x) {
    Value a = buildCentered(e, x[0], p.isUnsignedA, p.aZeroPoint, x[2], p.acc);
    Value b = buildCentered(e, x[1], p.isUnsignedB, p.bZeroPoint, x[3], p.acc);
    return arith::AddIOp::create(e, x[4], arith::MulIOp::create(e, a, b));
  };
  Value sum = buildSum(e, c, p.acc,
                       {c.lhs, c.rhs, read(Side::Lhs, p.aZeroPoint),
                        read(Side::Rhs, p.bZeroPoint)},
                       add);
  if (!p.bias.value && !p.rounding && !p.activation && sum.getType() == c.type)
    return sum;

  SmallVector<Operand> inputs = {readInPlace(sum),
                                 read(Side::Rhs, p.bias),
                                 read(Side::Rhs, p.scale),
                                 read(Side::Rhs, p.multiplier),
                                 read(Side::Rhs, p.shift),
                                 read(Side::Lhs, p.rowScale),
                                 read(Side::Rhs, p.outZeroPoint)};
  Value empty = buildEmpty(e, c.type, c.sizes);
  return buildLoops(e, c.sizes.size(), inputs, empty, [&](ValueRange x) {
    return finish(e, p, {x[0], x[1], x[2], x[3], x[4], x[5], x[6]});
  });
}

static Value lowerMatmul(Emitter &e, QuantizedMatmulOp op,
                         Converted<QuantizedMatmulOp> operands) {
  MatmulLoops loops(e, MatmulOperands(op));
  Value rhs = op.getRhs();
  if (auto packed = dyn_cast<PackedType>(rhs.getType()))
    rhs = buildUnpacked(e, Panels(packed, operands.getRhs()),
                        packed.getUnpackedType());
  return buildIntegerProduct(e, loops.describe(op, rhs), op.getParameters());
}

//===----------------------------------------------------------------------===//
// mp.quantize, mp.dequantize
//===----------------------------------------------------------------------===//

static Value buildElement(Emitter &e, QuantizeOp op, const AffineParameters &p,
                          Value x, Value scale, Value zeroPoint) {
  x = arith::DivFOp::create(e, e.convertFloat(x, p.scale.real), scale);
  x = buildQuantized(e, x, widen(e, p.zeroPoint, zeroPoint, e.getI32Type()),
                     p.zeroPoint.allowed);
  return e.convertInteger(x, op.getType().getElementType());
}

static Value buildElement(Emitter &e, DequantizeOp op,
                          const AffineParameters &p, Value x, Value scale,
                          Value zeroPoint) {
  bool needsI64 =
      x.getType().isInteger(32) && (zeroPoint || op.getIsUnsigned());
  x = buildCentered(e, x, op.getIsUnsigned(), p.zeroPoint, zeroPoint,
                    e.getIntegerType(needsI64 ? 64 : 32));
  x = arith::MulFOp::create(e, arith::SIToFPOp::create(e, p.scale.real, x),
                            scale);
  return e.convertFloat(x, op.getType().getElementType());
}

template <typename Op>
static Value lowerAffine(Emitter &e, Op op, Converted<Op>) {
  AffineParameters p = op.getParameters();
  RankedTensorType type = op.getType();
  SmallVector<Index> sizes = e.dims(op.getInput());
  AffineExpr axis = e.getAffineDimExpr(op.getAxis().value_or(0));
  SmallVector<Operand> inputs = {readInPlace(op.getInput()),
                                 {getScalarOrTensor(e, p.scale), {axis}},
                                 {getScalarOrTensor(e, p.zeroPoint), {axis}}};
  auto convert = [&](ValueRange x) {
    return buildElement(e, op, p, x[0], e.convertFloat(x[1], p.scale.real),
                        x[2]);
  };
  return buildLoops(e, type.getRank(), inputs, buildEmpty(e, type, sizes),
                    convert);
}

void mp::populateQuantizedPatterns(const TypeConverter &converter,
                                   RewritePatternSet &patterns) {
  patterns.add<Lowering<QuantizedMatmulOp, lowerMatmul>,
               Lowering<QuantizeOp, lowerAffine<QuantizeOp>>,
               Lowering<DequantizeOp, lowerAffine<DequantizeOp>>>(
      converter, patterns.getContext());
}
