#include "mp/Dialect/MP/IR/Quantization.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

IntegerRange IntegerRange::of(Type type, bool isUnsigned) {
  unsigned bits = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  if (isUnsigned)
    return {0, static_cast<int64_t>(llvm::maxUIntN(bits))};
  return {llvm::minIntN(bits), llvm::maxIntN(bits)};
}

int64_t QuantParameter::getRank() const {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return tensor ? tensor.getRank() : 0;
}

std::optional<IntegerRange> QuantParameter::getConstantRange() const {
  if (!value)
    return IntegerRange();
  std::optional<IntegerRange> range;
  auto include = [&](const APInt &bits) {
    int64_t x = isUnsigned ? static_cast<int64_t>(bits.getZExtValue())
                           : bits.getSExtValue();
    range = {range ? std::min(range->min, x) : x,
             range ? std::max(range->max, x) : x};
  };
  if (APInt splat; matchPattern(value, m_ConstantInt(&splat)))
    include(splat);
  else if (DenseElementsAttr elements = getConstantElements(value))
    llvm::for_each(elements.getValues<APInt>(), include);
  return range;
}

IntegerRange QuantParameter::getStaticRange() const {
  if (std::optional<IntegerRange> range = getConstantRange())
    return *range;
  return IntegerRange::of(value.getType(), isUnsigned);
}

std::string QuantParameter::describeScales() const {
  return llvm::formatv("finite{0} in {1}", divides ? " and not 0" : "", real);
}

LogicalResult QuantParameter::verifyValues(Operation *op) const {
  if (!real) {
    std::optional<IntegerRange> range = getConstantRange();
    if (!range || allowed.contains(*range))
      return success();
    return op->emitOpError()
           << name << " must be from " << allowed.min << " to " << allowed.max
           << ", but has the value "
           << (range->min < allowed.min ? range->min : range->max);
  }
  auto isAllowed = [&](const APFloat &x) {
    APFloat rounded = roundTo(x, real);
    return rounded.isFinite() && !(divides && rounded.isZero());
  };
  bool areAllowed = true;
  if (APFloat splat(0.0); matchPattern(value, m_ConstantFloat(&splat)))
    areAllowed = isAllowed(splat);
  else if (DenseElementsAttr elements = getConstantElements(value))
    areAllowed = llvm::all_of(elements.getValues<APFloat>(), isAllowed);
  if (areAllowed)
    return success();
  return op->emitOpError() << name << " must be " << describeScales();
}

static SmallVector<QuantParameter> keepPresent(ArrayRef<QuantParameter> all) {
  return llvm::filter_to_vector(all, [](const QuantParameter &parameter) {
    return parameter.value != nullptr;
  });
}

SmallVector<QuantParameter> ProductParameters::getPresent() const {
  return keepPresent({aZeroPoint, bZeroPoint, scale, multiplier, shift,
                      rowScale, outZeroPoint});
}

SmallVector<QuantParameter> AffineParameters::getPresent() const {
  return keepPresent({scale, zeroPoint});
}

int64_t ProductParameters::getSafeK(IntegerRange aZeroPoints,
                                    IntegerRange bZeroPoints,
                                    IntegerRange biases) const {
  return (bias.allowed.max - IntegerRange().getReach(biases)) /
         (aZeroPoint.allowed.getReach(aZeroPoints) *
          bZeroPoint.allowed.getReach(bZeroPoints));
}

bool ProductParameters::alwaysFits(int64_t sizeK) const {
  auto atWorst = [](const QuantParameter &zeroPoint) {
    return zeroPoint.getConstantRange().value_or(zeroPoint.allowed);
  };
  IntegerRange biases = bias.getStaticRange();
  return ShapedType::isStatic(sizeK) && bias.allowed.contains(biases) &&
         sizeK <= getSafeK(atWorst(aZeroPoint), atWorst(bZeroPoint), biases);
}

StringRef ProductParameters::getCure() const {
  return bias.allowed.max == INT64_MAX ? "sum shorter parts, or a smaller bias"
                                       : "use acc i64";
}

std::pair<APFloat, APFloat> mp::getMagnitudeLimits(int64_t largest) {
  APFloat least = APFloat::getSmallestNormalized(APFloat::IEEEsingle()) *
                  APFloat(static_cast<float>(largest));
  // The largest f32 over 127 rounds up, and times 127 it would be infinite.
  APFloat greatest = APFloat::getLargest(APFloat::IEEEsingle());
  greatest.next(/*nextDown=*/true);
  return {least, greatest};
}

/// Makes `parameter` the zero point of integers of type `element`.
static void setZeroPointOf(QuantParameter &parameter, Type element,
                           bool isUnsigned) {
  parameter.allowed = IntegerRange::of(element, isUnsigned);
  parameter.isUnsigned = isUnsigned && parameter.value &&
                         getElementTypeOrSelf(parameter.value) == element;
}

/// Fills in all of `p` that does not depend on the shapes of `op`.
template <typename Op>
static void setTypes(ProductParameters &p, Op op) {
  p.acc = op.getAcc();
  p.result = op.getType().getElementType();
  p.rounding = op.getRounding();
  setZeroPointOf(p.aZeroPoint, getValueType(op->getOperand(0)), p.isUnsignedA);
  setZeroPointOf(p.bZeroPoint, getValueType(op->getOperand(1)), p.isUnsignedB);
  if (p.result.isInteger())
    setZeroPointOf(p.outZeroPoint, p.result, op.getUnsignedResult());
  p.scale.real = p.rowScale.real = getRealType(p.result);
  p.multiplier.allowed = {0, INT32_MAX};
  p.shift.allowed = {-31, 29};
  int64_t largest = IntegerRange::of(p.acc).max;
  p.bias.allowed = {-largest, largest};
}

ProductParameters QuantizedMatmulOp::getParameters() {
  MatmulOperands operands(*this);
  auto follow = [](Value leader, StringRef leaderName, MatmulOperandDims of) {
    auto dims = llvm::to_vector(llvm::seq(of.numBatch));
    if (of.free)
      dims.push_back(*of.free);
    return [=](StringRef name, Value value) {
      return QuantParameter{name, value, leader, leaderName, dims};
    };
  };
  auto perRow = follow(getLhs(), "lhs", operands.a);
  auto perColumn = follow(getRhs(), "rhs", operands.b);
  ProductParameters p{perRow("a_zero_point", getAZeroPoint()),
                      perColumn("b_zero_point", getBZeroPoint()),
                      perColumn("scale", getScale()),
                      perColumn("multiplier", getMultiplier()),
                      perColumn("shift", getShift()),
                      perRow("row_scale", getRowScale()),
                      {"out_zero_point", getOutZeroPoint()},
                      {"bias", getBias()}};
  p.isUnsignedA = getUnsignedA();
  p.isUnsignedB = getUnsignedB();
  setTypes(p, *this);
  return p;
}

ProductParameters ConvOp::getParameters() {
  auto perFilter = [&](StringRef name, Value value) {
    return QuantParameter{name, value, getFilter(), "filter", {0}};
  };
  ProductParameters p{{"input_zero_point", getInputZeroPoint()},
                      perFilter("filter_zero_point", getFilterZeroPoint()),
                      perFilter("scale", getScale()),
                      perFilter("multiplier", getMultiplier()),
                      perFilter("shift", getShift()),
                      {"row_scale", nullptr},
                      {"out_zero_point", getOutZeroPoint()},
                      {"bias", getBias()}};
  p.isUnsignedA = getUnsignedInput();
  p.isUnsignedB = getUnsignedFilter();
  p.activation = getActivation();
  setTypes(p, *this);
  return p;
}

template <typename Op>
static AffineParameters getAffineParameters(Op op, RankedTensorType integers,
                                            RankedTensorType floats) {
  SmallVector<int64_t> dims;
  if (op.getAxis())
    dims.push_back(static_cast<int64_t>(*op.getAxis()));
  AffineParameters p{
      {"scale", op.getScale(), op.getInput(), "input", dims},
      {"zero_point", op.getZeroPoint(), op.getInput(), "input", dims}};
  p.scale.real = getRealType(floats.getElementType());
  p.scale.divides = std::is_same_v<Op, QuantizeOp>;
  setZeroPointOf(p.zeroPoint, integers.getElementType(), op.getIsUnsigned());
  return p;
}

AffineParameters QuantizeOp::getParameters() {
  return getAffineParameters(*this, getType(), getInput().getType());
}

AffineParameters DequantizeOp::getParameters() {
  return getAffineParameters(*this, getInput().getType(), getType());
}
