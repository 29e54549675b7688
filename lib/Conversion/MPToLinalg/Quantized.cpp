// Lowers mp.quantized_matmul to a sum and an epilogue, and mp.quantize and
// mp.dequantize to one pointwise linalg.generic.

#include "Contractions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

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
    x = arith::SelectOp::create(e, arith::CmpFOp::create(e, isInside, x, bound),
                                x, bound);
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
// mp.quantized_matmul
//===----------------------------------------------------------------------===//

/// `multiplier * 2^(shift - 31)`. Only the conversion of `multiplier` rounds.
static Value buildScale(Emitter &e, Value multiplier, Value shift,
                        FloatType real) {
  Type intType = e.getIntegerType(real.getWidth());
  int64_t bias = APFloat::semanticsMaxExponent(real.getFloatSemantics());
  Value exponent = arith::AddIOp::create(e, e.convertInteger(shift, intType),
                                         e.intConstant(intType, bias - 31));
  Value power = arith::ShLIOp::create(
      e, exponent, e.intConstant(intType, real.getFPMantissaWidth() - 1));
  Value factor = arith::SIToFPOp::create(
      e, real, e.convertInteger(multiplier, e.getI32Type()));
  return arith::MulFOp::create(e, factor, e.bitcast(power, real));
}

/// The `single` and `double` roundings, in twice the width of `sum`.
static Value buildFixedPoint(Emitter &e, Value sum, Value multiplier,
                             Value shift, IntegerRounding rounding) {
  Type wide = e.getIntegerType(2 * sum.getType().getIntOrFloatBitWidth());
  auto constant = [&](int64_t value) { return e.intConstant(wide, value); };
  auto isNegative = [&](Value x) -> Value {
    return arith::CmpIOp::create(e, arith::CmpIPredicate::slt, x,
                                 e.intConstant(x.getType(), 0));
  };
  Value n =
      arith::SubIOp::create(e, constant(31), e.convertInteger(shift, wide));
  Value half = arith::ShLIOp::create(e, constant(1),
                                     arith::SubIOp::create(e, n, constant(1)));
  if (rounding == IntegerRounding::Double) {
    Value away = arith::SelectOp::create(
        e, isNegative(sum), constant(-(1 << 30)), constant(1 << 30));
    half = arith::AddIOp::create(
        e, half,
        arith::SelectOp::create(e, isNegative(shift), away, constant(0)));
  }
  // By way of i32, which lets LLVM use its 32 x 32 -> 64 bit multiplication.
  multiplier = e.convertInteger(multiplier, e.getI32Type());
  Value product = arith::MulIOp::create(e, e.convertInteger(sum, wide),
                                        e.convertInteger(multiplier, wide));
  return arith::ShRSIOp::create(e, arith::AddIOp::create(e, product, half), n);
}

static Value buildClamped(Emitter &e, Value x, IntegerRange range) {
  x = arith::MaxSIOp::create(e, x, e.intConstant(x.getType(), range.min));
  return arith::MinSIOp::create(e, x, e.intConstant(x.getType(), range.max));
}

namespace {

/// What one element of the result is made of. All but `sum` may be null.
struct Terms {
  Value sum, bias, scale, multiplier, shift, rowScale, zeroPoint;
};

struct LowerQuantizedMatmul : OpConversionPattern<QuantizedMatmulOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(QuantizedMatmulOp op, OneToNOpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
    MatmulLoops loops(e, MatmulOperands(op));
    MatmulParameters p = op.getParameters();
    Type acc = op.getAcc();
    auto read = [&](Side side, const QuantParameter &parameter) {
      return loops.readAlong(side, getScalarOrTensor(e, parameter));
    };

    Value rhs = op.getRhs();
    if (auto packed = dyn_cast<PackedType>(rhs.getType()))
      rhs = buildUnpacked(e, Panels(packed, adaptor.getRhs()),
                          packed.getUnpackedType());
    auto add = [&](ValueRange x) {
      Value a =
          buildCentered(e, x[0], op.getUnsignedA(), p.aZeroPoint, x[2], acc);
      Value b =
          buildCentered(e, x[1], op.getUnsignedB(), p.bZeroPoint, x[3], acc);
      return arith::AddIOp::create(e, x[4], arith::MulIOp::create(e, a, b));
    };
    Value result =
        buildSum(e, op, acc, loops.getResultSizes(),
                 {loops.readOperand(Side::Lhs, op.getLhs()),
                  loops.readOperand(Side::Rhs, rhs),
                  read(Side::Lhs, p.aZeroPoint), read(Side::Rhs, p.bZeroPoint)},
                 add)
            .getResult(0);

    RankedTensorType type = op.getType();
    if (op.getBias() || op.getRounding() || result.getType() != type) {
      SmallVector<Operand> inputs = {readInPlace(result),
                                     read(Side::Rhs, p.bias),
                                     read(Side::Rhs, p.scale),
                                     read(Side::Rhs, p.multiplier),
                                     read(Side::Rhs, p.shift),
                                     read(Side::Lhs, p.rowScale),
                                     read(Side::Rhs, p.outZeroPoint)};
      Value empty = buildEmpty(e, type, loops.getResultSizes());
      result =
          buildLoops(e, type.getRank(), inputs, empty, [&](ValueRange x) {
            return finish(e, op, p, {x[0], x[1], x[2], x[3], x[4], x[5], x[6]});
          }).getResult(0);
    }
    rewriter.replaceOp(op, result);
    return success();
  }

  static Value finish(Emitter &e, QuantizedMatmulOp op,
                      const MatmulParameters &p, Terms t) {
    Type element = op.getType().getElementType();
    if (t.bias)
      t.sum = arith::AddIOp::create(e, t.sum,
                                    widen(e, p.bias, t.bias, op.getAcc()));
    std::optional<IntegerRounding> rounding = op.getRounding();
    if (element.isInteger() && !rounding)
      return t.sum;

    IntegerRange range = p.outZeroPoint.allowed;
    Value zeroPoint = widen(e, p.outZeroPoint, t.zeroPoint, e.getI32Type());
    if (rounding && rounding != IntegerRounding::NearestEven) {
      Value x = buildFixedPoint(e, t.sum, t.multiplier, t.shift, *rounding);
      if (zeroPoint)
        x = arith::AddIOp::create(e, x,
                                  e.convertInteger(zeroPoint, x.getType()));
      return e.convertInteger(buildClamped(e, x, range), element);
    }

    auto real = cast<FloatType>(p.scale.real);
    if (t.multiplier)
      t.scale = buildScale(e, t.multiplier, t.shift, real);
    Value x = arith::SIToFPOp::create(e, real, t.sum);
    for (Value factor : {t.scale, t.rowScale})
      if (factor)
        x = arith::MulFOp::create(e, x, e.convertFloat(factor, real));
    if (!rounding)
      return e.convertFloat(x, element);
    return e.convertInteger(buildQuantized(e, x, zeroPoint, range), element);
  }
};

} // namespace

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

namespace {
template <typename Op>
struct LowerAffine : OpConversionPattern<Op> {
  using OpConversionPattern<Op>::OpConversionPattern;

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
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
    rewriter.replaceOp(op, buildLoops(e, type.getRank(), inputs,
                                      buildEmpty(e, type, sizes), convert));
    return success();
  }
};
} // namespace

void mp::populateQuantizedPatterns(const TypeConverter &converter,
                                   RewritePatternSet &patterns) {
  patterns.add<LowerQuantizedMatmul, LowerAffine<QuantizeOp>,
               LowerAffine<DequantizeOp>>(converter, patterns.getContext());
}
