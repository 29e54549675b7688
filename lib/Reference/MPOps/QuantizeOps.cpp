// mp.quantize and mp.dequantize.

#include "../Arithmetic/Integers.h"
#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static void quantize(const Tensor &input, int64_t position,
                     const APFloat &scale, int64_t zeroPoint,
                     const Integers &type, Tensor &result) {
  auto convert = [&](const APFloat &x) {
    APFloat quotient = roundTo(scale.getSemantics(), x) / scale;
    APInt q = type.clamp(roundToWide(quotient) + toWide(zeroPoint));
    return toFloat(APFloat::IEEEdouble(),
                   APSInt(q, type.isUnsigned).getExtValue());
  };
  // Only whether the ends of the allowed range agree matters, not their order.
  Element q = applyMonotonic(Element::load(input, position), convert);
  result.setBits(position, roundToWide(q.value).trunc(type.bits));
  if (q.allowance != 0)
    result.setAllowance(position, kUnbounded);
}

static void dequantize(const Tensor &input, int64_t position,
                       const APFloat &scale, int64_t zeroPoint,
                       const Integers &type, Tensor &result) {
  APFloat x =
      toFloat(scale.getSemantics(), type.read(input, position) - zeroPoint);
  result.setFloat(position, roundTo(result.getSemantics(), x * scale));
  result.setAllowance(position, input.getAllowance(position));
}

template <typename Op>
static LogicalResult evaluateAffine(Op op, Frame &frame) {
  constexpr bool kQuantizes = std::is_same_v<Op, QuantizeOp>;
  const Tensor &input = *frame.get(op.getInput());
  Type from = input.getElementType(), to = op.getType().getElementType();
  Integers type(kQuantizes ? to : from, op.getIsUnsigned());
  const llvm::fltSemantics &real = getReal(kQuantizes ? from : to);
  size_t leading = op.getAxis() ? *op.getAxis() + 1 : 0;
  ArrayRef<int64_t> outer = input.getShape().take_front(leading);
  Parameter scale(op, frame, "scale", op.getScale());
  Parameter zeroPoint(op, frame, "zero_point", op.getZeroPoint());
  if (failed(scale.checkShape(outer)) || failed(zeroPoint.checkShape(outer)) ||
      failed(scale.checkScale(real, kQuantizes)) ||
      failed(zeroPoint.checkZeroPoint(type)))
    return failure();

  return frame.build(op, input.getShape(), [&](Tensor &result) {
    int64_t stride = llvm::product_of(input.getShape().drop_front(leading));
    for (int64_t position = 0; position < input.getNumElements(); ++position) {
      int64_t i = position / stride;
      (kQuantizes ? quantize
                  : dequantize)(input, position, scale.getFloat(i, real),
                                zeroPoint.getInteger(i), type, result);
      if (scale.isInDoubt(i) || zeroPoint.isInDoubt(i))
        result.setAllowance(position, kUnbounded);
    }
  });
}

void reference::addQuantizeOps(OpTable &table) {
  table.add(evaluateAffine<QuantizeOp>, IntegerDoubts::Followed);
  table.add(evaluateAffine<DequantizeOp>, IntegerDoubts::Followed);
}
