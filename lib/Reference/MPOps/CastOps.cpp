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
  FailureOr<Tensor> result =
      frame.allocate(op, op.getType().getElementType(), input.getShape());
  if (failed(result))
    return failure();

  const llvm::fltSemantics &type = result->getSemantics();
  Real largest = FloatLimits(type).largest;
  RandomDraws draws(
      op.getSeed() ? frame.get(op.getSeed())->getBits(0).getZExtValue() : 0);
  for (int64_t position = 0; position < input.getNumElements(); ++position) {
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
    applyMonotonic(Element::load(input, position), convert)
        .store(*result, position);
  }
  return frame.set(op, std::move(*result));
}

void reference::addCastOps(OpTable &table) { table.add(evaluateCast); }
