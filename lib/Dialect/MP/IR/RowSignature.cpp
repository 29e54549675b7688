// The constraints that the row ops share. The labels (C1) to (C6) are those of
// NormOps.td.

#include "mp/Dialect/MP/IR/RowSignature.h"

#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

int64_t RowSignature::getFirstColumnDim() const {
  return axis < 0 ? axis + getLeader().getType().getRank() : axis;
}

int64_t RowSignature::getNumColumnDims() const {
  return spansTrailingDims
             ? getLeader().getType().getRank() - getFirstColumnDim()
             : 1;
}

SmallVector<int64_t> RowSignature::getDims(Per per) const {
  int64_t first = getFirstColumnDim(), end = first + getNumColumnDims();
  SmallVector<int64_t> dims;
  for (int64_t dim = 0; dim < getLeader().getType().getRank(); ++dim)
    if (per == Per::Element ||
        per == (first <= dim && dim < end ? Per::Column : Per::Row))
      dims.push_back(dim);
  return dims;
}

bool RowSignature::isFlat(const RowTensor &tensor) const {
  return tensor.per == Per::Column && tensor.getType().getRank() == 1 &&
         getNumColumnDims() > 1;
}

/// (C1) to (C3).
static LogicalResult verifyOptions(Operation *op, const RowSignature &s) {
  auto named = llvm::map_to_vector(s.operands, [](const RowTensor &operand) {
    return NamedValue{operand.name, operand.value};
  });
  if (failed(verifyAccumulator(op, s.acc, named)))
    return failure();
  if (s.acc.getIntOrFloatBitWidth() < 32)
    return op->emitOpError("accumulator ")
           << s.acc << " is too narrow to sum a row in: use acc f32";

  NamedValue leader{s.getLeader().name, s.getLeader().value};
  int64_t rank = std::ssize(getSizes(leader.value));
  if (rank == 0)
    return op->emitOpError()
           << leader.name << " must have rank 1 or more, but is a scalar";
  if (s.axis < -rank || s.axis >= rank)
    return op->emitOpError("axis ")
           << s.axis << " is not a dimension of " << leader.name
           << ", which has rank " << rank << ": use " << -rank << " to "
           << rank - 1;
  ArrayRef<int64_t> row =
      getSizes(leader.value).slice(s.getFirstColumnDim(), s.getNumColumnDims());
  int64_t product = 1;
  for (int64_t size : row)
    if (ShapedType::isStatic(size) && llvm::MulOverflow(product, size, product))
      return op->emitOpError("a row of shape ")
             << formatShape(row) << " has too many elements for 64 bits";

  // The generic form can spell any list of operands.
  bool isValue = isa_and_present<Value>(s.epsilon);
  if (s.epsilon && (op->getNumOperands() != s.operands.size() + isValue ||
                    op->hasAttrOfType<UnitAttr>("epsilon") != isValue ||
                    op->getOperands().back().getType().isF64() != isValue))
    return op->emitOpError("must have one epsilon: a number, or a unit "
                           "attribute and an f64 operand after its tensors");
  return success();
}

/// The types of (C5) and (C6).
static LogicalResult verifyElementType(Operation *op, const RowSignature &s,
                                       const RowTensor &tensor) {
  if (tensor.per == Per::Row)
    return verifyHasAccumulatorType(op, s.acc, {tensor.name, tensor.value});
  Type type = getValueType(tensor.value),
       own = getValueType(s.getLeader().value);
  if (tensor.per == Per::Column && type != own && !type.isF32())
    return emitTypeError(op)
           << tensor.name << " must have the element type of "
           << s.getLeader().name << ", " << own
           << (own.isF32() ? "" : ", or 'f32'") << ", but has " << type;
  return success();
}

/// The shapes of (C4) to (C6).
static void describeShape(Constraints &c, const RowSignature &s,
                          const RowTensor &tensor, bool isResult) {
  NamedValue own{tensor.name, tensor.value};
  NamedValue leader{s.getLeader().name, s.getLeader().value};
  ShapeExpr shape,
      flat = {{leader, s.getFirstColumnDim(), s.getNumColumnDims()}};
  for (int64_t dim : s.getDims(tensor.per))
    shape.push_back(leader[dim]);

  Wording error = {own.name, " must have the shape of ", leader.name, ", ",
                   shape};
  if (tensor.per != Per::Element)
    error = {own.name, " must have one value per ",
             tensor.per == Per::Row ? "row" : "column", ", shape ", shape};
  bool mayBeFlat = tensor.per == Per::Column && shape.size() > 1;
  if (mayBeFlat)
    error.insert(error.end(), {" or ", flat});
  error.insert(error.end(), {", but has shape ", own.getShape()});
  if (isResult)
    c.result(own, s.isFlat(tensor) ? flat : shape, error);
  else
    c.shape(own, s.isFlat(tensor) ? flat : shape, error,
            mayBeFlat ? " or 1" : "");
}

LogicalResult RowSignature::describe(Operation *op, Constraints &c) const {
  if (failed(verifyOptions(op, *this)))
    return failure();
  c.numbers.push_back({"epsilon", epsilon, acc, /*isZeroOrPositive=*/true});
  // Flat tensors come last, when the others have made N as static as it gets.
  for (bool flat : {false, true})
    for (const auto *tensors : {&operands, &results})
      for (const RowTensor &tensor : *tensors) {
        if (isFlat(tensor) != flat)
          continue;
        if (failed(verifyElementType(op, *this, tensor)))
          return failure();
        describeShape(c, *this, tensor, /*isResult=*/tensors == &results);
      }
  return success();
}
