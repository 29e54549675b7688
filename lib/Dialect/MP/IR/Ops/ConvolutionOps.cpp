// The constraints of mp.conv and mp.flatten_filter, and the folding of the
// latter. The labels are those of ConvolutionOps.td.

#include "Products.h"
#include "mp/Dialect/MP/IR/ConvOperands.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;

//===----------------------------------------------------------------------===//
// mp.conv
//===----------------------------------------------------------------------===//

/// The first clause of `op` that belongs to the other kind of sum, or nothing.
static StringRef findForeignClause(ConvOp op) {
  using Clause = std::pair<StringRef, bool>;
  auto findFirst = [](ArrayRef<Clause> clauses) {
    const Clause *found = std::ranges::find(clauses, true, &Clause::second);
    return found == clauses.end() ? StringRef() : found->first;
  };
  if (op.sumsIntegers())
    return findFirst({{"reassociate", op.getReassociate()},
                      {"flush_subnormals", op.getFlushSubnormals()}});
  if (SmallVector<QuantParameter> all = op.getParameters().getPresent();
      !all.empty())
    return NamedValue(all.front().name, all.front().value).name;
  return findFirst({{"rounding", op.getRounding().has_value()},
                    {"unsigned_input", op.getUnsignedInput()},
                    {"unsigned_filter", op.getUnsignedFilter()},
                    {"unsigned_result", op.getUnsignedResult()}});
}

/// (C1), but for the parameters and the size of an integer sum.
static LogicalResult verifyTypes(ConvOp op) {
  NamedValue input{"input", op.getInput()}, filter{"filter", op.getFilter()},
      bias{"bias", op.getBias()}, result{"result", op.getResult()};
  bool hasIntegers = getValueType(input.value).isInteger();
  StringRef kind = hasIntegers ? "integers" : "floats";
  for (NamedValue operand : {filter, bias})
    if (operand.value && getValueType(operand.value).isInteger() != hasIntegers)
      return emitTypeError(op)
             << operand.name << " must hold " << kind << " as " << input.name
             << " does, but holds " << getValueType(operand.value);
  if (op.sumsIntegers() != hasIntegers)
    return emitTypeError(op)
           << "acc must be " << (hasIntegers ? "i32 or i64" : "a float type")
           << " since " << input.name << " holds " << kind << ", but is "
           << op.getAcc();
  if (StringRef clause = findForeignClause(op); !clause.empty())
    return emitTypeError(op) << "'" << clause << "' does not apply, since "
                             << input.name << " holds " << kind;
  if (hasIntegers)
    return verifySigns(op, {input, op.getUnsignedInput()},
                       {filter, op.getUnsignedFilter()},
                       {result, op.getUnsignedResult()}, "unsigned_filter");
  if (Type element = getValueType(result.value); element.isInteger())
    return emitTypeError(op) << "the result must hold floats as " << input.name
                             << " does, but holds " << element;
  return verifyAccumulator(op, op.getAcc(), {input, filter, bias});
}

LogicalResult ConvOp::describe(Constraints &c) {
  ConvOperands conv(*this);
  if (failed(verifyTypes(*this)) || failed(conv.describe(getLoc(), c)))
    return failure();
  // (C5)
  SizeExpr filters = conv.filter[0];
  NamedValue bias{"bias", getBias()};
  c.shape(bias, {filters},
          {"bias must have one value per filter, shape ", ShapeExpr{filters},
           ", but has shape ", bias.getShape()});
  // (C7)
  c.result({"result", getResult()}, conv.getResultShape());
  if (sumsIntegers() && failed(describeParameters(*this, getParameters(), c)))
    return failure();
  // (C4). It comes last, since any rule above may be what makes F static.
  if (conv.groups > 1)
    c.require(filters, Relation::MultipleOf, conv.groups,
              {conv.filter.name, " has ", filters,
               " filters, which do not divide into ", conv.groups, " groups"})
        .quoteInGuard();
  return success();
}

LogicalResult ConvOp::verify() {
  return sumsIntegers() ? verifySumFits(*this, getParameters(), getK())
                        : success();
}

LogicalResult ConvOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  ConvOperands conv(adaptor);
  Constraints c;
  return failure(failed(conv.describe(loc, c)) ||
                 failed(inferShape(loc, c, conv.getResultShape(), results)));
}

int64_t ConvOp::getK() {
  FailureOr<KnownSizes> known =
      Constraints::of(*this).verifySizes([](StringRef) { return failure(); });
  return failed(known) ? ShapedType::kDynamic
                       : known->get(ConvOperands(*this).getNumTerms());
}

/// The parameters of integers may fail the kernel.
Speculation::Speculatability ConvOp::getSpeculatability() {
  return hasStaticSizes(*this) && !sumsIntegers()
             ? Speculation::Speculatable
             : Speculation::NotSpeculatable;
}

Value mp::buildPaddingValue(OpBuilder &builder, ConvOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Type element = getValueType(op.getInput());
  Value zeroPoint = op.getInputZeroPoint();
  if (!zeroPoint)
    return arith::ConstantOp::create(b, b.getZeroAttr(element));
  if (isa<TensorType>(zeroPoint.getType()))
    zeroPoint = b.createOrFold<tensor::ExtractOp>(zeroPoint, ValueRange());
  // An unsigned zero point has the element's type already.
  return convertScalarToDtype(b, b.getLoc(), zeroPoint, element,
                              /*isUnsignedCast=*/false);
}

//===----------------------------------------------------------------------===//
// mp.flatten_filter
//===----------------------------------------------------------------------===//

LogicalResult FlattenFilterOp::describe(Constraints &c) {
  // (C1)
  NamedValue filter{"filter", getFilter()};
  int64_t rank = getFilter().getType().getRank();
  if (rank != 3 && rank != 4)
    return emitOpError() << filter.name
                         << " must have rank 3 or 4, but has rank " << rank;
  // (C2)
  if (Type element = getValueType(getFilter());
      element != getType().getElementType())
    return emitTypeError(*this)
           << "the result must have the type " << element << " of "
           << filter.name << ", but has " << getType().getElementType();
  c.result({"result", getResult()}, {filter[0], {filter, 1, rank - 1}});
  return success();
}

OpFoldResult FlattenFilterOp::fold(FoldAdaptor) {
  DenseElementsAttr filter = getConstantElements(getFilter());
  if (!filter || !getType().hasStaticShape() ||
      filter.getNumElements() != getType().getNumElements())
    return {};
  if (getChannelsLast() || filter.isSplat() || filter.empty())
    return filter.reshape(getType());

  // Each filter is a matrix [C, KH * KW], which is transposed.
  int64_t sizeK = getType().getDimSize(1);
  int64_t channels = filter.getType().getDimSize(1), area = sizeK / channels;
  int64_t bytes = getType().getElementTypeBitWidth() / 8;
  ArrayRef<char> source = filter.getRawData();
  std::vector<char> data(source.size());
  for (int64_t i = 0; i < filter.getNumElements(); ++i) {
    int64_t k = i % sizeK;
    std::copy_n(&source[(i - k + k % channels * area + k / channels) * bytes],
                bytes, &data[i * bytes]);
  }
  return DenseElementsAttr::getFromRawBuffer(getType(), data);
}

void mp::foldConstantFilters(Operation *root) {
  root->walk([](FlattenFilterOp op) {
    IRRewriter rewriter(op);
    SmallVector<Value> matrix;
    if (failed(rewriter.tryFold(op, matrix)))
      return;
    Operation *constant = op.getFilter().getDefiningOp();
    rewriter.replaceOp(op, matrix);
    if (constant->use_empty())
      rewriter.eraseOp(constant);
  });
}
