// The mp-expand-math pass.

#include "mp/Codegen/Passes.h"

#include "Functions.h"
#include "Iterated.h"
#include "mp/Codegen/Math/Folding.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using approx::Float;

using UnaryFunction = Float (*)(Float);

static UnaryFunction getUnaryFunction(Operation *op) {
  return llvm::TypeSwitch<Operation *, UnaryFunction>(op)
      .Case([](math::ExpOp) { return approx::exp; })
      .Case([](math::Exp2Op) { return approx::exp2; })
      .Case([](math::ExpM1Op) { return approx::expm1; })
      .Case([](math::TanhOp) { return approx::tanh; })
      .Case([](math::ErfOp) { return approx::erf; })
      .Case([](math::ErfcOp) { return approx::erfc; })
      .Case([](math::LogOp) { return approx::log; })
      .Case([](math::Log1pOp) { return approx::log1p; })
      .Case([](math::Log2Op) { return approx::log2; })
      .Case([](math::Log10Op) { return approx::log10; })
      .Case([](math::RsqrtOp) { return approx::rsqrt; })
      .Case([](math::SinOp) { return approx::sin; })
      .Case([](math::CosOp) { return approx::cos; })
      .Case([](math::TanOp) { return approx::tan; })
      .Case([](math::AsinOp) { return approx::asin; })
      .Case([](math::AcosOp) { return approx::acos; })
      .Case([](math::AtanOp) { return approx::atan; })
      .Case([](math::SinhOp) { return approx::sinh; })
      .Case([](math::CoshOp) { return approx::cosh; })
      .Case([](math::AsinhOp) { return approx::asinh; })
      .Case([](math::AcoshOp) { return approx::acosh; })
      .Case([](math::AtanhOp) { return approx::atanh; })
      .Case([](math::CbrtOp) { return approx::cbrt; })
      .Default(UnaryFunction(nullptr));
}

/// The number that every lane of `value` is known to hold.
static std::optional<double> getConstant(Value value) {
  while (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
    value = broadcast.getSource();
  if (APFloat number(0.0); matchPattern(value, m_ConstantFloat(&number)) &&
                           APFloat::getSizeInBits(number.getSemantics()) <= 64)
    return number.convertToDouble();
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return number.signedRoundToDouble();
  return std::nullopt;
}

/// Computes in f64, where every i32 is exact.
static Value expandIntegerPower(Emitter &e, Value base, Value power,
                                bool hasFma) {
  base = e.convertFloat(base, e.getF64Type());
  approx::Context context(e, base.getType(), hasFma);
  if (getElementTypeOrSelf(power).isIndex())
    power = arith::IndexCastOp::create(e, context.intType, power);
  Value y = arith::SIToFPOp::create(e, base.getType(), power);
  Value lowestBit =
      arith::AndIOp::create(e, power, e.intConstant(power.getType(), 1));
  Value isOdd = e.isNonZero(lowestBit);
  return approx::powInteger({context, base}, {context, y}, {&context, isOdd})
      .value;
}

/// The results of `op` on `x`, which stands for its first operand.
static SmallVector<Value> approximate(Operation *op, Float x) {
  if (UnaryFunction function = getUnaryFunction(op))
    return {function(x).value};
  if (isa<math::SincosOp>(op)) {
    auto [sine, cosine] = approx::sinCos(x);
    return {sine.value, cosine.value};
  }

  const approx::Context &context = *x.context;
  Value y = op->getOperand(1);
  auto getWideY = [&] {
    return Float(context,
                 context.e.convertFloat(y, getElementTypeOrSelf(x.value)));
  };
  if (isa<math::Atan2Op>(op))
    return {approx::atan2(x, getWideY()).value};
  if (std::optional<double> exponent = getConstant(y))
    if (std::optional<Float> power = approx::powConstant(x, *exponent))
      return {power->value};
  if (isa<math::FPowIOp>(op))
    return {expandIntegerPower(context.e, x.value, y, context.hasFma)};
  return {approx::pow(x, getWideY()).value};
}

/// The result of `op` if it needs only comparisons in its own type, or null.
static Value expandComparison(Operation *op) {
  Emitter e(op);
  if (auto clamp = dyn_cast<math::ClampFOp>(op)) {
    Value capped =
        arith::MinimumFOp::create(e, clamp.getValue(), clamp.getMax());
    return arith::MaximumFOp::create(e, capped, clamp.getMin());
  }
  if (!isa<math::IsInfOp, math::IsNormalOp>(op))
    return {};
  Value magnitude = math::AbsFOp::create(e, op->getOperand(0));
  const llvm::fltSemantics &semantics =
      cast<FloatType>(getElementTypeOrSelf(magnitude)).getFloatSemantics();
  auto compare = [&](arith::CmpFPredicate predicate, const APFloat &limit) {
    FloatAttr scalar = e.getFloatAttr(getElementTypeOrSelf(magnitude), limit);
    return e.compare(predicate, magnitude,
                     e.splat(magnitude.getType(), scalar));
  };
  APFloat largest = APFloat::getLargest(semantics);
  if (isa<math::IsInfOp>(op))
    return compare(arith::CmpFPredicate::OGT, largest);
  Value isFinite = compare(arith::CmpFPredicate::OLE, largest);
  return e.both(isFinite, compare(arith::CmpFPredicate::OGE,
                                  APFloat::getSmallestNormalized(semantics)));
}

/// LLVM cannot select its own maximum or minimum of f80.
static Value expandWideExtreme(Operation *op, arith::CmpFPredicate wins) {
  Emitter e(op);
  Value a = op->getOperand(0), b = op->getOperand(1);
  auto getSign = [&](Value x) {
    return math::CopySignOp::create(e, e.floatConstant(x.getType(), 1), x);
  };
  Value isTie = e.compare(arith::CmpFPredicate::OEQ, a, b);
  Value byValue = e.compare(wins, a, b);
  Value bySign = e.compare(wins, getSign(a), getSign(b));
  Value isFirst = e.where(isTie, bySign, byValue);
  return e.where(e.isNaN(b), b, e.where(isFirst, a, b));
}

/// LLVM's maximum and minimum spend instructions on the order of the two zeros.
/// Against a constant, as in a ReLU, one comparison mostly does.
static Value expandBound(Operation *op) {
  bool isMaximum = isa<arith::MaximumFOp>(op);
  if (!isMaximum && !isa<arith::MinimumFOp>(op))
    return {};
  Value x = op->getOperand(0), bound = op->getOperand(1);
  auto wins = isMaximum ? arith::CmpFPredicate::UGT : arith::CmpFPredicate::ULT;
  if (getElementTypeOrSelf(x).isF80())
    return expandWideExtreme(op, wins);
  std::optional<double> number = getConstant(bound);
  if (!number || std::isnan(*number) ||
      (*number == 0 && std::signbit(*number) == isMaximum))
    return {};
  Emitter e(op);
  Value stays = e.compare(wins, x, bound);
  return e.where(stays, x, bound);
}

/// The results of `op` if it is a function that is approximated, or none.
static SmallVector<Value> expandFunction(Operation *op, bool hasFma) {
  if (!getUnaryFunction(op) &&
      !isa<math::SincosOp, math::Atan2Op, math::PowFOp, math::FPowIOp>(op))
    return {};
  Emitter e(op);
  Type type = getElementTypeOrSelf(op->getOperand(0));
  Value x = e.convertFloat(op->getOperand(0), getRealType(type));
  approx::Context context(e, x.getType(), hasFma);
  return llvm::map_to_vector(approximate(op, {context, x}), [&](Value wide) {
    return e.convertFloat(wide, type);
  });
}

/// LLVM's own takes no vector of exponents. An f80 holds every i64.
static Value expandWidePower(math::FPowIOp op) {
  Emitter e(op);
  Value power = op.getRhs();
  if (getElementTypeOrSelf(power).isIndex())
    power = arith::IndexCastOp::create(
        e, withElementType(power.getType(), e.getI64Type()), power);
  return math::PowFOp::create(e, op.getLhs(),
                              arith::SIToFPOp::create(e, op.getType(), power));
}

/// The width of the floats, if `op` is math on scalars or vectors of them.
static std::optional<unsigned> getFloatMathWidth(Operation *op) {
  if (!isa_and_present<math::MathDialect>(op->getDialect()))
    return std::nullopt;
  Type type = op->getOperand(0).getType();
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  if (!element || !isa<FloatType, VectorType>(type))
    return std::nullopt;
  return element.getWidth();
}

/// The result of `op` if a loop computes it exactly, or null.
static Value expandIterated(Operation *op, bool hasFma) {
  if (!isa<math::IPowIOp, arith::RemFOp>(op))
    return {};
  Emitter e(op);
  Value x = op->getOperand(0), y = op->getOperand(1);
  if (isa<math::IPowIOp>(op))
    return buildIntegerPower(e, x, y);
  Type type = getElementTypeOrSelf(x), real = getRealType(type);
  if (!hasFma || !isStorageFloat(type))
    return {};
  x = e.convertFloat(x, real);
  return e.convertFloat(buildRemainder(e, x, e.convertFloat(y, real)), type);
}

static LogicalResult expand(Operation *op, bool hasFma) {
  if (Value result = expandIterated(op, hasFma)) {
    replaceOp(op, result);
    return success();
  }
  std::optional<unsigned> width = getFloatMathWidth(op);
  if (!width)
    return success();
  // Upstream has no call for these, or spells them so that digits cancel.
  if (*width > 64 &&
      isa<math::ExpM1Op, math::Log1pOp, math::ErfOp, math::ErfcOp, math::CbrtOp,
          math::AsinhOp, math::AcoshOp, math::AtanhOp>(op))
    return emitError(op->getLoc())
           << "'" << op->getName() << "' takes no float wider than f64";
  SmallVector<Value> results;
  if (Value result = expandComparison(op))
    results = {result};
  else if (*width <= 64)
    results = expandFunction(op, hasFma);
  else if (auto power = dyn_cast<math::FPowIOp>(op))
    results = {expandWidePower(power)};
  if (!results.empty())
    replaceOp(op, results);
  return success();
}

namespace {
struct ExpandMathPass : mp::impl::ExpandMathPassBase<ExpandMathPass> {
  using ExpandMathPassBase::ExpandMathPassBase;

  void runOnOperation() override {
    getOperation().walk(eraseIfHiding);
    getOperation().walk([&](Operation *op) {
      if (failed(expand(op, hasFma)))
        signalPassFailure();
    });
    getOperation().walk([](Operation *op) {
      if (Value result = expandBound(op))
        replaceOp(op, result);
    });
  }
};
} // namespace
