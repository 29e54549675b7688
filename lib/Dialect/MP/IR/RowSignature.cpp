// The verifier and the shapes that the row ops share. The labels (C1) to (C6)
// are those of NormOps.td.

#include "mp/Dialect/MP/IR/RowSignature.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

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

SmallVector<OpFoldResult>
RowSignature::buildSizes(OpBuilder &builder, Location loc,
                         const RowTensor &tensor) const {
  auto sizes = llvm::map_to_vector(getDims(tensor.per), [&](int64_t dim) {
    return tensor::getMixedSize(builder, loc, getLeader().value, dim);
  });
  if (!isFlat(tensor))
    return sizes;
  auto factors = getValueOrCreateConstantIndexOp(builder, loc, sizes);
  Value product = factors.front();
  for (Value factor : llvm::drop_begin(factors))
    product = builder.createOrFold<arith::MulIOp>(loc, product, factor);
  return {getAsOpFoldResult(product)};
}

ReifiedRankedShapedTypeDims
RowSignature::reifyResultShapes(OpBuilder &builder, Location loc) const {
  ReifiedRankedShapedTypeDims shapes;
  for (const RowTensor &result : results)
    shapes.push_back(conformSizes(builder, loc, result.getType(),
                                  buildSizes(builder, loc, result)));
  return shapes;
}

namespace {
class Verifier {
public:
  Verifier(Operation *op, const RowSignature &signature)
      : op(op), signature(signature), leader(signature.getLeader()),
        acc(cast<FloatType>(signature.acc)),
        shape(leader.getType().getShape()) {}

  LogicalResult run() {
    if (failed(verifyAccumulator()) || failed(verifyAxis()) ||
        failed(verifyEpsilon()))
      return failure();
    auto tensors = llvm::to_vector(signature.operands);
    tensors.append(signature.results);
    for (const RowTensor &tensor : tensors)
      if (failed(verifyElementType(tensor)) ||
          (!signature.isFlat(tensor) && failed(mergeShape(tensor))))
        return failure();
    // N is known best once every other tensor has had its say.
    if (failed(countColumns()))
      return failure();
    for (const RowTensor &tensor : tensors)
      if (signature.isFlat(tensor) && failed(mergeColumns(tensor)))
        return failure();
    return success();
  }

private:
  /// (C1).
  LogicalResult verifyAccumulator() {
    const RowTensor *wide =
        llvm::find_if(signature.operands, [](const RowTensor &operand) {
          return operand.getType().getElementType().isF64();
        });
    if (wide != signature.operands.end() && !acc.isF64())
      return op->emitOpError("accumulator ")
             << acc << " cannot hold every 'f64' value of " << wide->name
             << ": use 'acc f64'";
    if (acc.getWidth() < 32)
      return op->emitOpError("accumulator ")
             << acc << " is too narrow to sum a row in: use 'acc f32'";
    return success();
  }

  /// (C2).
  LogicalResult verifyAxis() {
    int64_t rank = std::ssize(shape);
    if (rank == 0)
      return op->emitOpError()
             << leader.name << " must have rank 1 or more, but is a scalar";
    if (signature.axis < -rank || signature.axis >= rank)
      return op->emitOpError("axis ")
             << signature.axis << " is not a dimension of " << leader.name
             << ", which has rank " << rank << ": use " << -rank << " to "
             << rank - 1;
    return success();
  }

  /// (C3).
  LogicalResult verifyEpsilon() {
    if (!signature.epsilon)
      return success();
    // The generic form can spell any list of operands.
    bool isValue = isa<Value>(signature.epsilon);
    if (op->getNumOperands() != signature.operands.size() + isValue ||
        op->hasAttrOfType<UnitAttr>("epsilon") != isValue ||
        op->getOperands().back().getType().isF64() != isValue)
      return op->emitOpError("must have one epsilon: a number, or a unit "
                             "attribute and an f64 operand after its tensors");
    if (isValue)
      return success();
    APFloat epsilon =
        cast<FloatAttr>(cast<Attribute>(signature.epsilon)).getValue();
    if (epsilon.isZero())
      return success();
    double given = epsilon.convertToDouble();
    if (!epsilon.isFinite() || epsilon.isNegative())
      return op->emitOpError("epsilon must be finite and not negative, but is ")
             << given;
    if (!roundTo(epsilon, acc).isFiniteNonZero())
      return op->emitOpError("epsilon ")
             << given << " is outside the range of " << acc
             << ": change it, or use 'acc f64'";
    return success();
  }

  /// The types of (C5) and (C6).
  LogicalResult verifyElementType(const RowTensor &tensor) {
    Type type = tensor.getType().getElementType();
    Type own = leader.getType().getElementType();
    if (tensor.per == Per::Row && type != acc)
      return op->emitOpError()
             << tensor.name << " must have the accumulator's element type "
             << acc << ", but has " << type;
    if (tensor.per == Per::Column && type != own && !type.isF32())
      return op->emitOpError()
             << tensor.name << " must have the element type of " << leader.name
             << ", " << own << (own.isF32() ? "" : ", or 'f32'") << ", but has "
             << type;
    return success();
  }

  SmallVector<int64_t> getExpectedShape(Per per) {
    return llvm::map_to_vector(signature.getDims(per),
                               [&](int64_t dim) { return shape[dim]; });
  }

  /// The shapes of (C4) to (C6).
  LogicalResult mergeShape(const RowTensor &tensor) {
    ArrayRef<int64_t> actual = tensor.getType().getShape();
    if (failed(verifyCompatibleShape(getExpectedShape(tensor.per), actual)))
      return failed(countColumns()) ? failure() : emitWrongShape(tensor);
    for (auto [dim, size] :
         llvm::zip_equal(signature.getDims(tensor.per), actual))
      if (ShapedType::isStatic(size))
        shape[dim] = size;
    return success();
  }

  LogicalResult countColumns() {
    SmallVector<int64_t> sizes = getExpectedShape(Per::Column);
    int64_t product = 1;
    for (int64_t size : sizes)
      if (ShapedType::isStatic(size) &&
          llvm::MulOverflow(product, size, product))
        return op->emitOpError("a row of shape ")
               << formatShape(sizes) << " has too many elements for 64 bits";
    if (ShapedType::isStaticShape(sizes))
      numColumns = product;
    return success();
  }

  /// The `[N]` of (C6).
  LogicalResult mergeColumns(const RowTensor &tensor) {
    int64_t size = tensor.getType().getDimSize(0);
    if (!sizesAgree(size, numColumns))
      return emitWrongShape(tensor);
    if (ShapedType::isStatic(size))
      numColumns = size;
    return success();
  }

  LogicalResult emitWrongShape(const RowTensor &tensor) {
    InFlightDiagnostic error = op->emitOpError() << tensor.name;
    if (tensor.per == Per::Element)
      error << " must have the shape of " << leader.name << ", ";
    else
      error << " must have one value per "
            << (tensor.per == Per::Row ? "row" : "column") << ", shape ";
    error << formatShape(getExpectedShape(tensor.per));
    if (tensor.per == Per::Column && signature.getNumColumnDims() > 1)
      error << " or " << formatShape(numColumns);
    return error << ", but has shape "
                 << formatShape(tensor.getType().getShape());
  }

  Operation *op;
  const RowSignature &signature;
  const RowTensor &leader;
  FloatType acc;
  /// The leader's shape and N, as static as the tensors so far make them.
  SmallVector<int64_t> shape;
  int64_t numColumns = ShapedType::kDynamic;
};
} // namespace

LogicalResult RowSignature::verify(Operation *op) const {
  return Verifier(op, *this).run();
}
