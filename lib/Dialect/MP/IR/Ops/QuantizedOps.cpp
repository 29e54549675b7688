// The constraints of the quantized ops. The labels (C1) to (C11) are those of
// QuantizedOps.td.

#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

static void describeParameters(Constraints &c, ArrayRef<QuantParameter> all) {
  llvm::append_range(c.parameters, all);
  for (const QuantParameter &p : all) {
    if (p.getRank() == 0)
      continue;
    NamedValue own{p.name, p.value}, leader{p.leaderName, p.leader};
    ShapeExpr shape;
    for (int64_t dim : ArrayRef(p.dims).take_back(p.getRank()))
      shape.push_back(leader[dim]);
    Wording error = {p.name, " must be one value"};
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
    if (packed.getIsUnsigned() != op.getUnsignedB())
      return op.emitOpError("rhs is ")
             << packed << ": " << (op.getUnsignedB() ? "remove" : "add")
             << " 'unsigned_b'";
  }
  for (auto [isUnsigned, operand] :
       {std::pair<bool, NamedValue>(op.getUnsignedA(), {"lhs", op.getLhs()}),
        {op.getUnsignedB(), {"rhs", op.getRhs()}},
        {op.getUnsignedResult(), {"result", op.getResult()}}})
    if (isUnsigned && !getValueType(operand.value).isInteger(8))
      return emitTypeError(op)
             << "only i8 can be unsigned, not " << getValueType(operand.value)
             << ", which " << operand.name << " has";
  return success();
}

/// (C9) to (C11).
static LogicalResult verifyResultKind(QuantizedMatmulOp op) {
  if (!op.getMultiplier() != !op.getShift())
    return op.emitOpError("'multiplier' and 'shift' must come together");
  if (op.getScale() && op.getMultiplier())
    return op.emitOpError("takes 'scale', or 'multiplier' and 'shift', but not "
                          "both");
  Type element = op.getType().getElementType();
  if (element.isInteger() && op.getRowScale())
    return op.emitOpError("'row_scale' needs a float result");

  if (!element.isInteger() || (!op.getScale() && !op.getMultiplier())) {
    if (element.isInteger() && element != op.getAcc())
      return op.emitOpError("without a scale, an integer result must have the "
                            "accumulator's type ")
             << op.getAcc() << ": add a scale to requantize";
    if (op.getRounding() || op.getOutZeroPoint())
      return op.emitOpError("'")
             << (op.getRounding() ? "rounding" : "out_zero_point")
             << "' needs a scale and an integer result";
    return success();
  }
  if (element.isInteger(64))
    return op.emitOpError("a requantized result must have at most 32 bits");
  std::optional<IntegerRounding> rounding = op.getRounding();
  if (!rounding)
    return op.emitOpError("a requantized result needs a rounding: add "
                          "'rounding' and nearest_even, single or double");
  if (*rounding != IntegerRounding::NearestEven && op.getScale())
    return op.emitOpError("rounding ")
           << stringifyIntegerRounding(*rounding)
           << " needs 'multiplier' and 'shift' in place of 'scale'";
  return success();
}

LogicalResult QuantizedMatmulOp::describe(Constraints &c) {
  MatmulOperands operands(*this);
  if (failed(verifyStorage(*this)) || failed(verifyResultKind(*this)) ||
      failed(operands.describe(getLoc(), c)))
    return failure();
  c.result({"result", getResult()}, operands.getResultShape());
  // (C8)
  describeParameters(c, getParameters().getPresent());
  return success();
}

/// (C1), which assumes the other constraints. A parameter that is not a
/// constant counts with its most harmless value, and ValueGuards.cpp checks the
/// real one.
LogicalResult QuantizedMatmulOp::verify() {
  MatmulParameters p = getParameters();
  auto atBest = [](const QuantParameter &parameter) {
    int64_t middle = parameter.allowed.getMiddle();
    return parameter.getConstantRange().value_or(IntegerRange{middle, middle});
  };
  if (!p.bias.allowed.contains(atBest(p.bias)))
    return emitOpError("the magnitude of bias must fit acc ")
           << getAcc() << ": " << p.getCure();
  int64_t sizeK = MatmulOperands(*this).getK();
  int64_t safe =
      p.getSafeK(atBest(p.aZeroPoint), atBest(p.bZeroPoint), atBest(p.bias));
  if (ShapedType::isDynamic(sizeK) || sizeK <= safe)
    return success();
  return emitOpError("the sum could overflow: K is ")
         << sizeK << ", but the largest safe K is " << safe << "; "
         << p.getCure();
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
  describeParameters(c, parameters);
  return success();
}

LogicalResult QuantizeOp::describe(Constraints &c) {
  return describeAffine(*this, c);
}

LogicalResult DequantizeOp::describe(Constraints &c) {
  return describeAffine(*this, c);
}
