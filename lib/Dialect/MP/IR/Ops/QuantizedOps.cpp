// The constraints of the quantized ops. The labels (C1) to (C11) are those of
// QuantizedOps.td.

#include "Products.h"

using namespace mlir;
using namespace mlir::mp;

static void describeEach(Constraints &c, ArrayRef<QuantParameter> all) {
  llvm::append_range(c.parameters, all);
  for (const QuantParameter &p : all) {
    if (p.getRank() == 0)
      continue;
    NamedValue own{p.name, p.value}, leader{p.leaderName, p.leader};
    ShapeExpr shape;
    for (int64_t dim : ArrayRef(p.dims).take_back(p.getRank()))
      shape.push_back(leader[dim]);
    Wording error = {own.name, " must be one value"};
    if (!shape.empty())
      error.insert(error.end(),
                   {", or follow ", leader.name, " with shape ", shape});
    error.insert(error.end(), {", but has shape ", own.getShape()});
    c.shape(own, shape, error, shape.empty() ? "" : " or less");
  }
}

//===----------------------------------------------------------------------===//
// mp.quantized_matmul
//===----------------------------------------------------------------------===//

LogicalResult mp::verifySigns(Operation *op, IntegerOperand a, IntegerOperand b,
                              IntegerOperand result, StringRef flagOfB) {
  if (auto packed = dyn_cast<PackedType>(b.tensor.value.getType());
      packed && packed.getIsUnsigned() != b.isUnsigned)
    return op->emitOpError()
           << b.tensor.name << " is " << packed << ": "
           << (b.isUnsigned ? "remove" : "add") << " '" << flagOfB << "'";
  for (auto [tensor, isUnsigned] : {a, b, result})
    if (isUnsigned && !getValueType(tensor.value).isInteger(8))
      return emitTypeError(op)
             << "only i8 can be unsigned, not " << getValueType(tensor.value)
             << ", which " << tensor.name << " has";
  return success();
}

/// (C9) to (C11).
static LogicalResult verifyResultKind(Operation *op,
                                      const ProductParameters &p) {
  Value scale = p.scale.value, multiplier = p.multiplier.value;
  if (!multiplier != !p.shift.value)
    return op->emitOpError("'multiplier' and 'shift' must come together");
  if (scale && multiplier)
    return op->emitOpError(
        "takes 'scale', or 'multiplier' and 'shift', but not "
        "both");
  if (p.result.isInteger() && p.rowScale.value)
    return op->emitOpError("'row_scale' needs a float result");
  if (p.result.isInteger() && p.activation && p.activation != Activation::Relu)
    return op->emitOpError("activation ")
           << stringifyActivation(*p.activation)
           << " needs a float result: an integer result takes only relu";

  if (!p.result.isInteger() || (!scale && !multiplier)) {
    if (p.result.isInteger() && p.result != p.acc)
      return op->emitOpError("without a scale, an integer result must have the "
                             "accumulator's type ")
             << p.acc << ": add a scale to requantize";
    if (p.rounding || p.outZeroPoint.value)
      return op->emitOpError("'")
             << (p.rounding ? "rounding" : "out_zero_point")
             << "' needs a scale and an integer result";
    return success();
  }
  if (p.result.isInteger(64))
    return op->emitOpError("a requantized result must have at most 32 bits");
  if (!p.rounding)
    return op->emitOpError("a requantized result needs a rounding: add "
                           "'rounding' and nearest_even, single or double");
  if (p.rounding != IntegerRounding::NearestEven && scale)
    return op->emitOpError("rounding ")
           << stringifyIntegerRounding(*p.rounding)
           << " needs 'multiplier' and 'shift' in place of 'scale'";
  return success();
}

LogicalResult mp::describeParameters(Operation *op, const ProductParameters &p,
                                     Constraints &c) {
  describeEach(c, p.getPresent());
  return verifyResultKind(op, p);
}

LogicalResult mp::verifySumFits(Operation *op, const ProductParameters &p,
                                int64_t sizeK) {
  auto atBest = [](const QuantParameter &parameter) {
    int64_t middle = parameter.allowed.getMiddle();
    return parameter.getConstantRange().value_or(IntegerRange{middle, middle});
  };
  if (!p.bias.allowed.contains(atBest(p.bias)))
    return op->emitOpError("the magnitude of bias must fit acc ")
           << p.acc << ": " << p.getCure();
  int64_t safe =
      p.getSafeK(atBest(p.aZeroPoint), atBest(p.bZeroPoint), atBest(p.bias));
  if (ShapedType::isDynamic(sizeK) || sizeK <= safe)
    return success();
  return op->emitOpError("the sum could overflow: K is ")
         << sizeK << ", but the largest safe K is " << safe << "; "
         << p.getCure();
}

/// (C7).
static LogicalResult verifyStorage(QuantizedMatmulOp op) {
  if (auto packed = dyn_cast<PackedType>(op.getRhs().getType())) {
    if (!packed.getValueType().isInteger())
      return emitTypeError(op)
             << "packed weights must hold integers without scales, but are "
             << packed << ": use 'mp.linear'";
    if (op.getTransposeB())
      return op.emitOpError(
          "packed weights are always [N, K]: remove 'transpose_b'");
  }
  return verifySigns(op, {{"lhs", op.getLhs()}, op.getUnsignedA()},
                     {{"rhs", op.getRhs()}, op.getUnsignedB()},
                     {{"result", op.getResult()}, op.getUnsignedResult()},
                     "unsigned_b");
}

LogicalResult QuantizedMatmulOp::describe(Constraints &c) {
  MatmulOperands operands(*this);
  if (failed(verifyStorage(*this)) || failed(operands.describe(getLoc(), c)))
    return failure();
  c.result({"result", getResult()}, operands.getResultShape());
  return describeParameters(*this, getParameters(), c);
}

LogicalResult QuantizedMatmulOp::verify() {
  return verifySumFits(*this, getParameters(), MatmulOperands(*this).getK());
}

LogicalResult QuantizedMatmulOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  return MatmulOperands(adaptor).inferShape(loc, results);
}

//===----------------------------------------------------------------------===//
// mp.quantize, mp.dequantize
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult describeAffine(Op op, Constraints &c) {
  // (C1)
  NamedValue input{"input", op.getInput()};
  c.result({"result", op.getResult()}, input.getShape());
  // (C2)
  uint64_t rank = op.getInput().getType().getRank();
  if (op.getAxis() && *op.getAxis() >= rank)
    return op.emitOpError("axis must be less than the rank ")
           << rank << " of " << input.name << ", but is " << *op.getAxis();
  SmallVector<QuantParameter> parameters = op.getParameters().getPresent();
  for (const QuantParameter &parameter : parameters)
    if (parameter.getRank() == 1 && !op.getAxis())
      return op.emitOpError() << parameter.name << " has rank 1: add 'axis' "
                              << "and the dimension that it follows";
  // (C3)
  describeEach(c, parameters);
  return success();
}

LogicalResult QuantizeOp::describe(Constraints &c) {
  return describeAffine(*this, c);
}

LogicalResult DequantizeOp::describe(Constraints &c) {
  return describeAffine(*this, c);
}
