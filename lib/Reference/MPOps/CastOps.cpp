// mp.cast.

#include "../Arithmetic/Rounding.h"
#include "../Frame.h"
#include "Random.h"
#include "mp/Dialect/MP/IR/MP.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static LogicalResult evaluateCast(mp::CastOp op, Frame &frame) {
  const Tensor &input = *frame.get(op.getInput());
  const llvm::fltSemantics &type =
      cast<FloatType>(op.getType().getElementType()).getFloatSemantics();
  Real largest = FloatLimits(type).largest;
  RandomDraws draws(frame.getInteger(op.getSeed()));
  return frame.generate(op, input.getShape(), [&](Indices, int64_t position) {
    auto convert = [&](const APFloat &value) {
      if (op.getSaturate() && std::abs(toReal(value)) > largest)
        return APFloat::getLargest(type, value.isNegative());
      switch (op.getRounding()) {
      case FloatRounding::NearestEven:
        return roundTo(type, value);
      case FloatRounding::TowardZero:
        return roundTo(type, value, APFloat::rmTowardZero);
      case FloatRounding::Stochastic:
        return roundStochastically(type, value, draws.at(position));
      }
      llvm_unreachable("unknown rounding");
    };
    return applyMonotonic(Element::load(input, position), convert).toScalar();
  });
}

void reference::addCastOps(OpTable &table) { table.add(evaluateCast); }
