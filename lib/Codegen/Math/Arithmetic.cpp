#include "Arithmetic.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::mp::approx {
using arith::CmpFPredicate;

Context::Context(Emitter &e, Type type, bool hasFma)
    : e(e), floatType(type),
      format(getElementTypeOrSelf(type).isF32() ? kF32 : kF64), hasFma(hasFma) {
  intType = e.getIntegerType(format.width);
  if (auto vector = dyn_cast<VectorType>(type))
    intType = vector.clone(intType);
}

static Value emit(const Context &context, Float x) {
  return x.value ? x.value
                 : context.e.floatConstant(context.floatType, x.literal);
}

static Value emit(const Context &context, Bits x) {
  if (x.value)
    return x.value;
  return context.e.intConstant(
      context.intType, llvm::SignExtend64(x.literal, context.format.width));
}

template <typename Op, typename T, typename... Attributes>
static Op create(T a, T b, Attributes... attributes) {
  const Context &context = *(a.context ? a : b).context;
  Value left = emit(context, a);
  Value right = emit(context, b);
  return Op::create(context.e, attributes..., left, right);
}

template <typename Op, typename T>
static T binary(T a, T b) {
  return {*(a.context ? a : b).context, create<Op>(a, b)};
}

template <typename Op>
static Float unary(Float x) {
  return {*x.context, Op::create(x.context->e, x.value)};
}

static Mask compare(CmpFPredicate predicate, Float a, Float b) {
  return {(a.context ? a : b).context, create<arith::CmpFOp>(a, b, predicate)};
}

template <typename T>
static T selectTerm(Mask mask, T a, T b) {
  const Context &context = *mask.context;
  Value left = emit(context, a);
  Value right = emit(context, b);
  return {context, context.e.where(mask.value, left, right)};
}

Float operator+(Float a, Float b) { return binary<arith::AddFOp>(a, b); }
Float operator-(Float a, Float b) { return binary<arith::SubFOp>(a, b); }
Float operator*(Float a, Float b) { return binary<arith::MulFOp>(a, b); }
Float operator/(Float a, Float b) { return binary<arith::DivFOp>(a, b); }
Float operator-(Float a) { return unary<arith::NegFOp>(a); }
Mask operator<(Float a, Float b) { return compare(CmpFPredicate::OLT, a, b); }
Mask operator>(Float a, Float b) { return compare(CmpFPredicate::OGT, a, b); }
Mask equal(Float a, Float b) { return compare(CmpFPredicate::OEQ, a, b); }
Float select(Mask mask, Float a, Float b) { return selectTerm(mask, a, b); }
Float abs(Float x) { return unary<math::AbsFOp>(x); }
Float sqrt(Float x) { return unary<math::SqrtOp>(x); }
Float atMost(Float x, double limit) { return select(x > limit, limit, x); }
Float atLeast(Float x, double limit) { return select(x < limit, limit, x); }

Float constant(const Context &context, double value) {
  return {context, emit(context, Float(value))};
}

Float mulAdd(Float a, Float b, Float c) {
  const Context &context = *(a.context ? a : b).context;
  if (!context.hasFma)
    return a * b + c;
  Value operands[] = {emit(context, a), emit(context, b), emit(context, c)};
  return {context, math::FmaOp::create(context.e, operands[0], operands[1],
                                       operands[2])};
}

Float polynomial(Float x, ArrayRef<double> coefficients) {
  Float sum = coefficients.back();
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

Bits asBits(Float x) {
  const Context &context = *x.context;
  return {context,
          arith::BitcastOp::create(context.e, context.intType, x.value)};
}

Float asFloat(Bits x) {
  const Context &context = *x.context;
  return {context,
          arith::BitcastOp::create(context.e, context.floatType, x.value)};
}

Bits operator+(Bits a, Bits b) { return binary<arith::AddIOp>(a, b); }
Bits operator-(Bits a, Bits b) { return binary<arith::SubIOp>(a, b); }
Bits operator&(Bits a, Bits b) { return binary<arith::AndIOp>(a, b); }
Bits operator|(Bits a, Bits b) { return binary<arith::OrIOp>(a, b); }
Bits operator^(Bits a, Bits b) { return binary<arith::XOrIOp>(a, b); }
Bits operator<<(Bits a, Bits b) { return binary<arith::ShLIOp>(a, b); }
Bits operator>>(Bits a, Bits b) { return binary<arith::ShRUIOp>(a, b); }
Bits selectBits(Mask mask, Bits a, Bits b) { return selectTerm(mask, a, b); }

std::pair<Bits, Bits> multiplyWide(Bits a, Bits b) {
  auto product = create<arith::MulUIExtendedOp>(a, b);
  return {{*a.context, product.getLow()}, {*a.context, product.getHigh()}};
}

std::pair<Bits, Bits> addWide(Bits a, Bits b) {
  Bits sum = a + b;
  Mask wrapped = {sum.context,
                  create<arith::CmpIOp>(sum, a, arith::CmpIPredicate::ult)};
  return {sum, selectBits(wrapped, 1, 0)};
}

Mask hasAny(Bits x, uint64_t bits) {
  return {x.context,
          create<arith::CmpIOp>(x & bits, Bits(0), arith::CmpIPredicate::ne)};
}

Float toFloat(Bits small) {
  const Format &format = small.getFormat();
  uint64_t exponent = format.bias + format.fractionBits;
  return asFloat(small | exponent << format.fractionBits) -
         std::ldexp(1, format.fractionBits);
}

Float flipSign(Float x, Float sign) {
  Bits signBit = asBits(sign) & uint64_t(1) << (x.getFormat().width - 1);
  return asFloat(asBits(x) ^ signBit);
}

Mask operator&(Mask a, Mask b) {
  return {a.context, a.context->e.both(a.value, b.value)};
}

Mask operator|(Mask a, Mask b) {
  return {a.context, a.context->e.either(a.value, b.value)};
}

Mask operator!(Mask a) {
  Emitter &e = a.context->e;
  return {a.context, arith::XOrIOp::create(
                         e, a.value, e.intConstant(a.value.getType(), -1))};
}

// The last place of the sum is 1, so the addition itself rounds. SSE2 has no
// instruction that does.
Rounded roundProduct(Float x, double factor, int offset) {
  double shifter = std::ldexp(1.5, x.getFormat().fractionBits) + offset;
  Float sum = factor == 1 ? x + shifter : mulAdd(x, factor, shifter);
  return {sum - shifter, asBits(sum)};
}

Pair exactSum(Float a, Float b) {
  Float sum = a + b;
  Float fromB = sum - a;
  Float lostOfA = a - (sum - fromB);
  return {sum, lostOfA + (b - fromB)};
}

Pair exactOrderedSum(Float a, Float b) {
  Float sum = a + b;
  return {sum, b - (sum - a)};
}

/// Cuts the digits in two. A mask cannot overflow, as the usual product can. It
/// leaves 27 bits in the low half of an f64, whose square is off by 2^-104.
static Pair splitDigits(const Context &context, Float x) {
  x = {context, emit(context, x)};
  Float high = asFloat(asBits(x) &
                       ~uint64_t(0) << (context.format.fractionBits / 2 + 1));
  return {high, x - high};
}

Pair exactProduct(Float a, Float b) {
  Float product = a * b;
  const Context &context = *product.context;
  if (context.hasFma)
    return {product, mulAdd(a, b, -product)};
  Pair x = splitDigits(context, a), y = splitDigits(context, b);
  Float lost = x.high * y.high - product;
  lost = mulAdd(x.high, y.low, lost);
  lost = mulAdd(x.low, y.high, lost);
  return {product, mulAdd(x.low, y.low, lost)};
}

Pair operator*(Pair a, Pair b) {
  Pair product = exactProduct(a.high, b.high);
  return {product.high,
          mulAdd(a.high, b.low, mulAdd(a.low, b.high, product.low))};
}

} // namespace mlir::mp::approx
