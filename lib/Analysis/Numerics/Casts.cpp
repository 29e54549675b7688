// The bounds of ops without a float sum: casts, packing and integer products.

#include "Describe.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::numerics;

constexpr char kScalesAreExact[] =
    "A scale counts as exact once it has the type of the arithmetic.";
constexpr char kInSteps[] = "The error is in steps of the result, from the "
                            "exact value clamped to its type.";

static void describe(mp::CastOp op, OpContract &contract) {
  Bound bound(contract, "result");
  bound.narrow(getValueType(op.getInput()), op.getType().getElementType(),
               stringifyFloatRounding(op.getRounding()));
  // A draw depends on the element's position.
  bound.finish(op.getRounding() != FloatRounding::Stochastic);
}

static void describe(PackWeightsOp op, OpContract &contract) {
  Type from = getValueType(op.getWeights()), to = op.getType().getElementType();
  Bound bound(contract, "result");
  if (op.getType().hasScales()) {
    // Half a step, which the roundings in f32 lengthen a little.
    long double steps = (1 << (to.getIntOrFloatBitWidth() - 1)) - 1;
    bound.add(0.5001L / steps, "M")
        .add(0x1p-126L)
        .define("M", "the largest magnitude among the weights of one scale");
    contract.roundings.push_back({"each weight over its scale", to});
  } else if (isa<FloatType>(to)) {
    bound.narrow(from, to);
  }
  bound.finish();
}

static void describe(LookupWeightsOp op, OpContract &contract) {
  contract.index = op.getIndexType();
  Bound(contract, "result")
      .narrow(getValueType(op.getWeights()), op.getType().getElementType())
      .finish();
}

/// An integer and then each of `numScales` factors, rounded at each step.
static void describeScaling(int numScales, Type result, OpContract &contract,
                            std::optional<Activation> activation = {}) {
  Type real = getRealType(result);
  FloatFormat format(real);
  contract.roundings.push_back({"the integer, and each product", real});
  Bound bound(contract, "result");
  std::string scaled = isSmooth(activation) ? "S" : "Y";
  bound.add(expm1((numScales + 1) * format.unit), scaled)
      .add(format.underflow)
      .define("S", "the magnitude of the scaled sum")
      .note(kScalesAreExact);
  if (numScales > 1)
    bound.add(2 * format.underflow, "R")
        .define("R", "the magnitude of the row's scale")
        .require("Y <= " + formatRoundedDown(format.largest / 2) + " * R");
  bound.requireAtMost(scaled, format.largest / 2)
      .activate(activation, real)
      .narrow(real, result)
      .finish();
}

/// A product or a quotient of `roundings` in `real`, and then an integer.
static void describeQuantizing(int roundings, Type real, Type result,
                               OpContract &contract) {
  contract.roundings.push_back({"the scaled value", real});
  contract.roundings.push_back({"result", result});
  Bound(contract, "result")
      .add(expm1(roundings * FloatFormat(real).unit), "Q")
      .add(0.5L)
      .define("Q", "the magnitude of the exact result without its zero point")
      .note(kInSteps)
      .note(kScalesAreExact)
      .finish();
}

static void describe(QuantizeOp op, OpContract &contract) {
  describeQuantizing(1, getRealType(getValueType(op.getInput())),
                     op.getType().getElementType(), contract);
}

static void describe(DequantizeOp op, OpContract &contract) {
  describeScaling(1, op.getType().getElementType(), contract);
}

static void describeProduct(const ProductParameters &p, int64_t sizeK,
                            OpContract &contract) {
  contract.accumulator = p.acc;
  contract.length = getStaticLength(sizeK);
  if (isa<FloatType>(p.result))
    return describeScaling(p.rowScale.value ? 2 : 1, p.result, contract,
                           p.activation);
  if (p.rounding == IntegerRounding::NearestEven)
    return describeQuantizing(2, p.scale.real, p.result, contract);
  Bound bound(contract, "result");
  if (p.rounding) {
    bound.add(p.rounding == IntegerRounding::Single ? 0.5L : 0.75L)
        .note(kInSteps);
    contract.roundings.push_back(
        {"result", p.result, stringifyIntegerRounding(*p.rounding).str()});
  }
  bound.finish();
}

static void describe(QuantizedMatmulOp op, OpContract &contract) {
  describeProduct(op.getParameters(), MatmulOperands(op).getK(), contract);
}

static void describe(ConvOp op, OpContract &contract) {
  describeProduct(op.getParameters(), op.getK(), contract);
}

bool numerics::describeCast(Operation *op, OpContract &contract) {
  if (auto conv = dyn_cast<ConvOp>(op); conv && !conv.sumsIntegers())
    return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case<mp::CastOp, PackWeightsOp, LookupWeightsOp, QuantizeOp,
            DequantizeOp, QuantizedMatmulOp, ConvOp>([&](auto typed) {
        contract.orders.clear();
        describe(typed, contract);
        return true;
      })
      .Default(false);
}
