// Elementwise ops on integers, and those that only move bits. Sums wrap and
// shifts saturate, whatever flags an op has.

#include "../Frame.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;
namespace ops = llvm::APIntOps;

using Int = const APInt &;
using Binary = APInt (*)(Int, Int);

/// Sets the results, which are in doubt if an operand is.
static LogicalResult define(const Step &step, ArrayRef<APInt> results) {
  bool isInDoubt = llvm::any_of(step.in, std::mem_fn(&Scalar::isInDoubt));
  for (auto [out, bits] : llvm::zip_equal(step.out, results))
    out = {bits, isInDoubt ? kUnbounded : 0};
  return success();
}

static OpTable::ScalarEvaluator unary(APInt (*f)(Int, unsigned width)) {
  return [f](const Step &step) {
    return define(step, f(step.in[0].bits, getBitWidth(step.getResultType())));
  };
}

/// An operand for which `decides` holds gives the result on its own.
static OpTable::ScalarEvaluator binary(Binary f, bool (APInt::*decides)()
                                                     const = nullptr) {
  return [f, decides](const Step &step) {
    std::ignore = define(step, f(step.in[0].bits, step.in[1].bits));
    for (const Scalar &operand : step.in)
      if (decides && !operand.isInDoubt() && (operand.bits.*decides)())
        step.out[0].allowance = 0;
    return success();
  };
}

static OpTable::ScalarEvaluator withHighPart(Binary low, Binary high) {
  return [low, high](const Step &step) {
    Int a = step.in[0].bits, b = step.in[1].bits;
    return define(step, {low(a, b), high(a, b)});
  };
}

static OpTable::ScalarEvaluator division(Binary f, bool isSigned) {
  return [f, isSigned](const Step &step) -> LogicalResult {
    const Scalar &a = step.in[0], &b = step.in[1];
    bool overflows =
        isSigned && a.bits.isMinSignedValue() && b.bits.isAllOnes();
    if (!b.bits.isZero() && !overflows)
      return define(step, f(a.bits, b.bits));
    if (b.isInDoubt() || (overflows && a.isInDoubt()))
      step.frame.doubt();
    return step.frame.fail(step.op)
           << (overflows ? "the quotient must fit its type"
                         : "the divisor must not be zero");
  };
}

/// A negative power is the quotient, rounded toward zero.
static LogicalResult evaluatePower(const Step &step) {
  APInt base = step.in[0].bits, power = step.in[1].bits;
  unsigned width = base.getBitWidth();
  if (power.isNegative() && base.isZero()) {
    if (step.in[0].isInDoubt() || step.in[1].isInDoubt())
      step.frame.doubt();
    return step.frame.fail(step.op) << "zero has no negative power";
  }
  APInt result(width, !power.isNegative() || base.abs().isOne());
  for (; !power.isZero(); power.lshrInPlace(1), base *= base)
    if (power[0])
      result *= base;
  return define(step, result);
}

static LogicalResult evaluateCompare(const Step &step) {
  auto plain = dyn_cast<arith::CmpIOp>(step.op);
  // The two dialects number their predicates alike.
  arith::CmpIPredicate predicate =
      plain ? plain.getPredicate()
            : static_cast<arith::CmpIPredicate>(
                  cast<index::CmpOp>(step.op).getPred());
  return define(step,
                APInt(1, arith::applyCmpPredicate(predicate, step.in[0].bits,
                                                  step.in[1].bits)));
}

static bool isNaN(Type type, Int bits) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    unsigned half = bits.getBitWidth() / 2;
    return isNaN(complex.getElementType(), bits.trunc(half)) ||
           isNaN(complex.getElementType(), bits.extractBits(half, half));
  }
  auto real = dyn_cast<FloatType>(type);
  return real && APFloat(real.getFloatSemantics(), bits).isNaN();
}

/// The sign and the payload of a NaN are unspecified.
static LogicalResult evaluateBitcast(const Step &step) {
  std::ignore = define(step, step.in[0].bits);
  if (isNaN(step.getOperandType(), step.in[0].bits))
    step.out[0].allowance = kUnbounded;
  return success();
}

static LogicalResult evaluateCreate(const Step &step) {
  const Scalar &re = step.in[0], &im = step.in[1];
  step.out[0] = {im.bits.concat(re.bits), std::max(re.allowance, im.allowance)};
  return success();
}

static LogicalResult evaluatePart(const Step &step) {
  const Scalar &z = step.in[0];
  unsigned half = z.bits.getBitWidth() / 2;
  step.out[0] = {
      z.bits.extractBits(half, isa<complex::ImOp>(step.op) ? half : 0),
      z.allowance};
  return success();
}

static void addDivisions(OpTable &table) {
  using Rounding = APInt::Rounding;
  table.addElementwise<arith::DivSIOp, index::DivSOp>(
      division([](Int a, Int b) { return a.sdiv(b); }, true));
  table.addElementwise<arith::DivUIOp, index::DivUOp>(
      division([](Int a, Int b) { return a.udiv(b); }, false));
  table.addElementwise<arith::RemSIOp, index::RemSOp>(
      division([](Int a, Int b) { return a.srem(b); }, true));
  table.addElementwise<arith::RemUIOp, index::RemUOp>(
      division([](Int a, Int b) { return a.urem(b); }, false));
  table.addElementwise<arith::FloorDivSIOp, index::FloorDivSOp>(division(
      [](Int a, Int b) { return ops::RoundingSDiv(a, b, Rounding::DOWN); },
      true));
  table.addElementwise<arith::CeilDivSIOp, index::CeilDivSOp>(division(
      [](Int a, Int b) { return ops::RoundingSDiv(a, b, Rounding::UP); },
      true));
  table.addElementwise<arith::CeilDivUIOp, index::CeilDivUOp>(division(
      [](Int a, Int b) { return ops::RoundingUDiv(a, b, Rounding::UP); },
      false));
}

void reference::addIntegerOps(OpTable &table) {
  Binary add = [](Int a, Int b) { return a + b; };
  Binary multiply = [](Int a, Int b) { return a * b; };
  table.addElementwise<arith::AddIOp, index::AddOp>(binary(add));
  table.addElementwise<arith::SubIOp, index::SubOp>(
      binary([](Int a, Int b) { return a - b; }));
  table.addElementwise<arith::MulIOp, index::MulOp>(
      binary(multiply, &APInt::isZero));
  table.addElementwise<arith::AddUIExtendedOp>(
      withHighPart(add, [](Int a, Int b) { return APInt(1, (a + b).ult(a)); }));
  table.addElementwise<arith::MulSIExtendedOp>(
      withHighPart(multiply, ops::mulhs));
  table.addElementwise<arith::MulUIExtendedOp>(
      withHighPart(multiply, ops::mulhu));
  addDivisions(table);
  table.addElementwise<math::IPowIOp>(evaluatePower);

  table.addElementwise<arith::AndIOp, index::AndOp>(
      binary([](Int a, Int b) { return a & b; }, &APInt::isZero));
  table.addElementwise<arith::OrIOp, index::OrOp>(
      binary([](Int a, Int b) { return a | b; }, &APInt::isAllOnes));
  table.addElementwise<arith::XOrIOp, index::XOrOp>(
      binary([](Int a, Int b) { return a ^ b; }));
  table.addElementwise<arith::ShLIOp, index::ShlOp>(
      binary([](Int a, Int b) { return a.shl(b); }));
  table.addElementwise<arith::ShRSIOp, index::ShrSOp>(
      binary([](Int a, Int b) { return a.ashr(b); }));
  table.addElementwise<arith::ShRUIOp, index::ShrUOp>(
      binary([](Int a, Int b) { return a.lshr(b); }));

  table.addElementwise<arith::MaxSIOp, index::MaxSOp>(
      binary([](Int a, Int b) { return ops::smax(a, b); }));
  table.addElementwise<arith::MaxUIOp, index::MaxUOp>(
      binary([](Int a, Int b) { return ops::umax(a, b); }, &APInt::isAllOnes));
  table.addElementwise<arith::MinSIOp, index::MinSOp>(
      binary([](Int a, Int b) { return ops::smin(a, b); }));
  table.addElementwise<arith::MinUIOp, index::MinUOp>(
      binary([](Int a, Int b) { return ops::umin(a, b); }, &APInt::isZero));
  table.addElementwise<arith::CmpIOp, index::CmpOp>(evaluateCompare);

  table.addElementwise<arith::ExtSIOp, arith::TruncIOp, arith::IndexCastOp,
                       index::CastSOp>(
      unary([](Int a, unsigned width) { return a.sextOrTrunc(width); }));
  table.addElementwise<arith::ExtUIOp, arith::IndexCastUIOp, index::CastUOp>(
      unary([](Int a, unsigned width) { return a.zextOrTrunc(width); }));
  table.addElementwise<math::AbsIOp>(
      unary([](Int a, unsigned) { return a.abs(); }));
  table.addElementwise<math::CountLeadingZerosOp>(unary(
      [](Int a, unsigned width) { return APInt(width, a.countl_zero()); }));
  table.addElementwise<math::CountTrailingZerosOp>(unary(
      [](Int a, unsigned width) { return APInt(width, a.countr_zero()); }));
  table.addElementwise<math::CtPopOp>(
      unary([](Int a, unsigned width) { return APInt(width, a.popcount()); }));

  table.addElementwise<arith::BitcastOp, complex::BitcastOp, tensor::BitcastOp>(
      evaluateBitcast);
  table.addElementwise<complex::CreateOp>(evaluateCreate);
  table.addElementwise<complex::ReOp, complex::ImOp>(evaluatePart);
}
