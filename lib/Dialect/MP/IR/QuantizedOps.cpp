// Verifiers and shapes of the quantized ops. The labels (C1) to (C11) are those
// of QuantizedOps.td.

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

static LogicalResult verifyParameterShape(Operation *op,
                                          const QuantParameter &parameter) {
  if (parameter.getRank() == 0)
    return success();
  ArrayRef<int64_t> actual = getSizes(parameter.value);
  auto full = llvm::map_to_vector(parameter.dims, [&](int64_t dim) {
    return getSizes(parameter.leader)[dim];
  });
  if (succeeded(verifyCompatibleShape(actual,
                                      ArrayRef(full).take_back(actual.size()))))
    return success();
  InFlightDiagnostic error = op->emitOpError()
                             << parameter.name << " must be one value";
  if (!full.empty())
    error << ", or follow " << parameter.leaderName << " with shape "
          << formatShape(ArrayRef(full).take_back(actual.size()));
  return error << ", but has shape " << formatShape(actual);
}

static bool isAllowedScale(const QuantParameter &parameter, APFloat value) {
  value = roundTo(value, parameter.real);
  return value.isFinite() && !(parameter.divides && value.isZero());
}

/// Only constants have values to check.
static LogicalResult verifyParameterValues(Operation *op,
                                           const QuantParameter &parameter) {
  if (!parameter.real) {
    std::optional<IntegerRange> range = parameter.getConstantRange();
    IntegerRange allowed = parameter.allowed;
    if (!range || allowed.contains(*range))
      return success();
    return op->emitOpError()
           << parameter.name << " must be from " << allowed.min << " to "
           << allowed.max << ", but has the value "
           << (range->min < allowed.min ? range->min : range->max);
  }
  auto isAllowed = [&](const APFloat &x) {
    return isAllowedScale(parameter, x);
  };
  bool allowed = true;
  if (APFloat splat(0.0);
      matchPattern(parameter.value, m_ConstantFloat(&splat)))
    allowed = isAllowed(splat);
  else if (DenseElementsAttr elements = getConstantElements(parameter.value))
    allowed = llvm::all_of(elements.getValues<APFloat>(), isAllowed);
  if (allowed)
    return success();
  return op->emitOpError() << parameter.name << " must be "
                           << parameter.describeScales();
}

static LogicalResult verifyParameters(Operation *op,
                                      ArrayRef<QuantParameter> parameters) {
  for (const QuantParameter &parameter : parameters)
    if (failed(verifyParameterShape(op, parameter)) ||
        failed(verifyParameterValues(op, parameter)))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// mp.quantized_matmul
//===----------------------------------------------------------------------===//

/// (C7).
static LogicalResult verifyStorage(QuantizedMatmulOp op) {
  if (auto packed = dyn_cast<PackedType>(op.getRhs().getType())) {
    if (!packed.getValueType().isInteger())
      return op.emitOpError("a packed rhs must hold integers without scales, "
                            "but is ")
             << packed << ": use 'mp.linear'";
    if (op.getTransposeB())
      return op.emitOpError(
          "a packed rhs is always [N, K]: remove 'transpose_b'");
    if (packed.getIsUnsigned() != op.getUnsignedB())
      return op.emitOpError("rhs is ")
             << packed << ": " << (op.getUnsignedB() ? "remove" : "add")
             << " 'unsigned_b'";
  }
  for (auto [flag, isSet, value] :
       {std::tuple<StringRef, bool, Value>("unsigned_a", op.getUnsignedA(),
                                           op.getLhs()),
        {"unsigned_b", op.getUnsignedB(), op.getRhs()},
        {"unsigned_result", op.getUnsignedResult(), op.getResult()}})
    if (isSet && !getValueType(value).isInteger(8))
      return op.emitOpError("only i8 can be unsigned, not ")
             << getValueType(value) << ": remove '" << flag << "'";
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
    return op.emitOpError("'row_scale' needs a float result, not ") << element;

  if (!element.isInteger() || (!op.getScale() && !op.getMultiplier())) {
    if (element.isInteger() && element != op.getAcc())
      return op.emitOpError("without a scale, an integer result must have the "
                            "accumulator's type ")
             << op.getAcc() << ", but has " << element;
    if (op.getRounding() || op.getOutZeroPoint())
      return op.emitOpError("'")
             << (op.getRounding() ? "rounding" : "out_zero_point")
             << "' needs a scale and an integer result";
    return success();
  }
  if (element.isInteger(64))
    return op.emitOpError("a requantized result must be i8, i16 or i32");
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

/// (C1). What is not a constant gets the benefit of the doubt.
static LogicalResult verifySumFits(QuantizedMatmulOp op,
                                   const MatmulParameters &p) {
  auto atBest = [](const QuantParameter &parameter) {
    int64_t middle = parameter.allowed.getMiddle();
    return parameter.getConstantRange().value_or(IntegerRange{middle, middle});
  };
  if (!p.bias.allowed.contains(atBest(p.bias)))
    return op.emitOpError("the magnitude of bias must fit acc ")
           << op.getAcc() << ": " << p.getCure();
  int64_t depth = MatmulOperands(op).getDepth();
  int64_t safe = p.getSafeDepth(atBest(p.aZeroPoint), atBest(p.bZeroPoint),
                                atBest(p.bias));
  if (ShapedType::isDynamic(depth) || depth <= safe)
    return success();
  return op.emitOpError("the sum could overflow: K is ")
         << depth << ", but the largest safe K is " << safe << "; "
         << p.getCure();
}

LogicalResult QuantizedMatmulOp::verify() {
  if (failed(verifyStorage(*this)) || failed(verifyResultKind(*this)) ||
      failed(verifyInferredShape(*this)))
    return failure();
  MatmulParameters parameters = getParameters();
  if (failed(verifyParameters(*this, parameters.getPresent())))
    return failure();
  return verifySumFits(*this, parameters);
}

LogicalResult QuantizedMatmulOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  return MatmulOperands(adaptor).inferShape(loc, results);
}

LogicalResult
QuantizedMatmulOp::reifyResultShapes(OpBuilder &builder,
                                     ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(
      conformSizes(builder, getLoc(), getType(),
                   MatmulOperands(*this).buildSizes(builder, getLoc())));
  return success();
}

//===----------------------------------------------------------------------===//
// mp.quantize, mp.dequantize
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult verifyAffine(Op op) {
  // (C1)
  if (failed(verifyInferredShape(op)))
    return failure();
  // (C2)
  uint64_t rank = op.getType().getRank();
  if (op.getAxis() && *op.getAxis() >= rank)
    return op.emitOpError("axis must be less than the rank ")
           << rank << " of input, but is " << *op.getAxis();
  SmallVector<QuantParameter> parameters = op.getParameters().getPresent();
  for (const QuantParameter &parameter : parameters)
    if (parameter.getRank() == 1 && !op.getAxis())
      return op.emitOpError() << parameter.name << " has rank 1: add 'axis' "
                              << "and the dimension that it follows";
  return verifyParameters(op, parameters);
}

LogicalResult QuantizeOp::verify() { return verifyAffine(*this); }

LogicalResult QuantizeOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location>, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  results.emplace_back(getSizes(adaptor.getInput()));
  return success();
}

LogicalResult
QuantizeOp::reifyResultShapes(OpBuilder &builder,
                              ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(buildSizesLike(builder, getResult(), getInput()));
  return success();
}

LogicalResult DequantizeOp::verify() { return verifyAffine(*this); }

LogicalResult DequantizeOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location>, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  results.emplace_back(getSizes(adaptor.getInput()));
  return success();
}

LogicalResult
DequantizeOp::reifyResultShapes(OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(buildSizesLike(builder, getResult(), getInput()));
  return success();
}
