// The values of a frame, and its guards.

#include "Frame.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

APFloat Frame::getNumber(OpFoldResult number) const {
  if (auto value = dyn_cast<Value>(number))
    return get(value)->getFloat(0);
  return cast<FloatAttr>(cast<Attribute>(number)).getValue();
}

View Frame::getView(Value value) const {
  if (const auto *view = std::get_if<View>(&getDatum(value)))
    return *view;
  return View::of(get(value));
}

Scalar Frame::toElement(const Datum &datum) {
  if (const auto *scalar = std::get_if<Scalar>(&datum))
    return *scalar;
  const Tensor &lanes = *std::get<SharedTensor>(datum);
  unsigned width = getBitWidth(lanes.getElementType());
  Scalar element{APInt::getZero(width * lanes.getNumElements())};
  for (int64_t lane = 0; lane < lanes.getNumElements(); ++lane) {
    element.bits.insertBits(lanes.getBits(lane), lane * width);
    element.allowance = std::max(element.allowance, lanes.getAllowance(lane));
  }
  return element;
}

const APInt &Frame::steer(Value integer) {
  const Scalar &scalar = getScalar(integer);
  if (scalar.isInDoubt())
    doubt();
  return scalar.bits;
}

int64_t Frame::getIndex(OpFoldResult index) {
  auto value = dyn_cast<Value>(index);
  return value ? steer(value).getSExtValue() : *getConstantIntValue(index);
}

SmallVector<int64_t> Frame::getIndices(ValueRange indices) {
  return llvm::map_to_vector(indices, [&](Value v) { return getIndex(v); });
}

SmallVector<int64_t> Frame::getIndices(ArrayRef<int64_t> sizes,
                                       ValueRange dynamic) {
  size_t next = 0;
  return llvm::map_to_vector(sizes, [&](int64_t size) {
    return ShapedType::isDynamic(size) ? getIndex(dynamic[next++]) : size;
  });
}

static bool isLastUse(OpOperand &operand) {
  Operation *op = operand.getOwner();
  Block *block = op->getBlock();
  return operand.get().getParentBlock() == block &&
         llvm::all_of(operand.get().getUses(), [&](OpOperand &use) {
           Operation *user = block->findAncestorOpInBlock(*use.getOwner());
           return &use == &operand || (user && user->isBeforeInBlock(op));
         });
}

// Without this, a loop that inserts into a tensor would copy it in each step.
Datum Frame::take(OpOperand &operand) {
  Datum &datum = values.find(operand.get())->second;
  if (std::holds_alternative<SharedTensor>(datum) && isLastUse(operand))
    return std::move(datum);
  return datum;
}

Data Frame::take(MutableArrayRef<OpOperand> operands) {
  return llvm::map_to_vector<2>(
      operands, [&](OpOperand &operand) { return take(operand); });
}

FailureOr<View> Frame::takeToWrite(OpOperand &operand) {
  Datum datum = take(operand);
  if (auto *memory = std::get_if<View>(&datum))
    return std::move(*memory);
  View view = View::of(std::get<SharedTensor>(std::move(datum)));
  if (view.base.use_count() == 1)
    return view;
  FailureOr<Tensor> own = copy(operand.getOwner(), view);
  if (failed(own))
    return failure();
  return View::of(share(std::move(*own)));
}

static Operation *getOwner(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

LogicalResult Frame::set(Value value, Datum datum) {
  Type type = value.getType();
  const auto *element = std::get_if<Scalar>(&datum);
  auto vector = dyn_cast<VectorType>(type);
  if (element && !vector) {
    values[value] = std::move(datum);
    return success();
  }
  if (element) {
    unsigned width = getBitWidth(vector.getElementType());
    return generate(value, vector.getShape(), [&](Indices, int64_t lane) {
      return Scalar{element->bits.extractBits(width, lane * width),
                    element->allowance};
    });
  }
  Operation *op = getOwner(value);
  auto *tensor = std::get_if<SharedTensor>(&datum);
  View view =
      tensor ? View::of(std::move(*tensor)) : std::get<View>(std::move(datum));

  ArrayRef<int64_t> declared = view.sizes;
  if (auto packed = dyn_cast<PackedType>(type))
    declared = packed.getShape();
  else if (auto shaped = dyn_cast<ShapedType>(type); shaped && shaped.hasRank())
    declared = shaped.getShape();
  if (failed(verifyCompatibleShape(declared, view.sizes)))
    return fail(op) << "result has shape " << formatShape(view.sizes)
                    << ", but its type says " << formatShape(declared);

  if (Tensor::supports(type)) {
    values[value] = view.base->load(view.offset);
  } else if (isa<BaseMemRefType>(type)) {
    values[value] = std::move(view);
  } else {
    FailureOr<SharedTensor> elements = toTensor(op, type, view);
    if (failed(elements))
      return failure();
    values[value] = std::move(*elements);
  }
  return success();
}

LogicalResult Frame::setAll(ValueRange targets, FailureOr<Data> data) {
  if (failed(data))
    return failure();
  for (auto [value, datum] : llvm::zip_equal(targets, *data))
    if (failed(set(value, std::move(datum))))
      return failure();
  return success();
}

LogicalResult Frame::build(Operation *op, ArrayRef<int64_t> sizes,
                           function_ref<void(Tensor &)> fill) {
  Value result = op->getResult(0);
  FailureOr<Tensor> tensor = allocate(op, getValueType(result), sizes);
  if (succeeded(tensor))
    fill(*tensor);
  return set(result, std::move(tensor));
}

LogicalResult
Frame::generate(Value result, ArrayRef<int64_t> sizes,
                function_ref<FailureOr<Scalar>(Indices, int64_t)> element) {
  FailureOr<Tensor> tensor =
      allocate(getOwner(result), getValueType(result), sizes);
  auto store = [&](Indices index, int64_t position) {
    FailureOr<Scalar> value = element(index, position);
    if (succeeded(value))
      tensor->store(position, *value);
    return LogicalResult(value);
  };
  if (failed(tensor) || failed(forEachIndex(sizes, store)))
    return failure();
  return set(result, std::move(tensor));
}

LogicalResult Frame::setResults(Operation *op,
                                MutableArrayRef<FailureOr<Tensor>> tensors) {
  for (auto [result, tensor] : llvm::zip(op->getResults(), tensors))
    if (failed(set(result, std::move(tensor))))
      return failure();
  return success();
}

FailureOr<Tensor> Frame::allocate(Operation *op, Type elementType,
                                  ArrayRef<int64_t> shape) {
  if (llvm::any_of(shape, [](int64_t size) { return size < 0; }))
    return fail(op) << "sizes must not be negative";
  llvm::Expected<Tensor> tensor = Tensor::create(elementType, shape);
  if (!tensor)
    return fail(op, MP_ERROR_MEMORY) << toString(tensor.takeError());
  return std::move(*tensor);
}

FailureOr<Tensor> Frame::copy(Operation *op, const View &view) {
  FailureOr<Tensor> tensor =
      allocate(op, view.base->getElementType(), view.sizes);
  if (succeeded(tensor))
    view.copyTo(*tensor);
  return tensor;
}

FailureOr<SharedTensor> Frame::toTensor(Operation *op, Type type,
                                        const Datum &datum) {
  if (const auto *tensor = std::get_if<SharedTensor>(&datum))
    return *tensor;
  const auto *view = std::get_if<View>(&datum);
  if (view && view->isWhole())
    return view->base;
  FailureOr<Tensor> tensor = view ? copy(op, *view) : allocate(op, type, {});
  if (failed(tensor))
    return failure();
  if (!view)
    tensor->store(0, std::get<Scalar>(datum));
  return share(std::move(*tensor));
}

InFlightDiagnostic Frame::fail(Operation *op, MpStatus status) {
  // Not `emitOpError`, whose note prints the op with all of its constants.
  InFlightDiagnostic error = emitError(op->getLoc());
  if (run.purpose == Purpose::Check && run.numDoubts > 0) {
    run.outcome.isUndecided = true;
    error.abandon();
  } else {
    run.outcome.status = status;
  }
  return std::move(error) << "'" << op->getName() << "' op ";
}

LogicalResult Frame::checkShape(Operation *op, StringRef name,
                                const Tensor &tensor, ArrayRef<int64_t> shape) {
  if (tensor.getShape() == shape)
    return success();
  return fail(op) << name << " must have shape " << formatShape(shape)
                  << ", but has shape " << formatShape(tensor.getShape());
}

FailureOr<int64_t> Frame::locate(Operation *op, const View &view,
                                 ArrayRef<int64_t> index) {
  int64_t position = view.offset;
  for (auto [i, size, stride] :
       llvm::zip_equal(index, view.sizes, view.strides)) {
    if (i < 0 || i >= size)
      return fail(op) << "index " << i << " is out of bounds";
    position += i * stride;
  }
  return position;
}
