#include "mp/Dialect/TMTensor/IR/TMTensor.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp::tm_tensor;

#include "mp/Dialect/TMTensor/IR/TMTensorDialect.cpp.inc"

#define GET_OP_CLASSES
#include "mp/Dialect/TMTensor/IR/TMTensorOps.cpp.inc"

void TMTensorDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "mp/Dialect/TMTensor/IR/TMTensorOps.cpp.inc"
      >();
}

static ParseResult refuse(OpAsmParser &parser, OperationState &state) {
  return emitError(state.location)
         << "cannot compile '" << state.name
         << "': of this dialect, a kernel takes scatter, sort and scan; have "
            "the front end decompose the op";
}

std::optional<Dialect::ParseOpHook>
TMTensorDialect::getParseOperationHook(StringRef) const {
  return ParseOpHook(refuse);
}

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

/// What the three ops share. The region must take `arguments` and give `yield`.
template <typename Op>
static LogicalResult verifySignature(Op op, TypeRange arguments, Type yield) {
  if (op.getResultTypes() != op.getOutputs().getTypes())
    return op.emitOpError("needs a result of the type of each output");
  Block &body = *op.getBody();
  if (body.getArgumentTypes() != arguments ||
      body.back().getOperandTypes() != TypeRange(yield))
    return op.emitOpError("needs a region from ")
           << arguments << " to " << yield;
  return success();
}

LogicalResult ScatterOp::verify() {
  if (getInputs().size() != 2 || getOutputs().size() != 1)
    return emitOpError("needs updates, indices and one output");
  ArrayRef<int64_t> updates = getShape(getUpdates()), map = getDimensionMap(),
                    indices = getShape(getIndices());
  int64_t rank = std::ssize(getShape(getOutputs()[0]));
  Type element = getElementTypeOrSelf(getOutputs()[0]);
  if (indices.size() != 2 || indices[1] != std::ssize(map) ||
      !getElementTypeOrSelf(getIndices()).isSignlessIntOrIndex())
    return emitOpError("needs a matrix of integers as indices, with a column "
                       "for each entry of 'dimension_map'");
  for (int64_t dim : map)
    if (dim < 0 || dim >= rank || llvm::count(map, dim) > 1)
      return emitOpError("needs different dimensions of the output in "
                         "'dimension_map'");
  if (updates.empty() || std::ssize(updates) > rank + 1 ||
      getElementTypeOrSelf(getUpdates()) != element)
    return emitOpError("needs a list of windows on the output as updates");
  for (int64_t dim = 0; dim <= rank - std::ssize(updates); ++dim)
    if (!llvm::is_contained(map, dim))
      return emitOpError("needs an index or a window for dimension ") << dim;
  return verifySignature(*this, {element, element}, element);
}

LogicalResult SortOp::verify() {
  if (!getInputs().empty() || getOutputs().empty())
    return emitOpError("needs outputs, and no inputs");
  if (failed(verifyCompatibleShapes(getOutputs().getTypes())))
    return emitOpError("needs outputs of one shape");
  if (getDimension() >= getShape(getOutputs()[0]).size())
    return emitOpError("needs a dimension below the rank");
  SmallVector<Type> arguments;
  for (Value output : getOutputs())
    arguments.append(2, getElementTypeOrSelf(output));
  return verifySignature(*this, arguments, IntegerType::get(getContext(), 1));
}

LogicalResult ScanOp::verify() {
  if (getInputs().size() != 1 || getOutputs().size() != 2)
    return emitOpError("needs an input, an output and an accumulator");
  SmallVector<int64_t> shape(getShape(getInputs()[0]));
  if (getDimension() >= shape.size())
    return emitOpError("needs a dimension below the rank");
  Type element = getElementTypeOrSelf(getInputs()[0]);
  auto fits = [&](Value output) {
    return getElementTypeOrSelf(output) == element &&
           succeeded(verifyCompatibleShape(getShape(output), shape));
  };
  if (!fits(getOutputs()[0]))
    return emitOpError("needs an output of the input's type");
  shape.erase(shape.begin() + getDimension());
  if (!fits(getOutputs()[1]))
    return emitOpError("needs an accumulator of the input's type, without the "
                       "scanned dimension");
  return verifySignature(*this, {element, element}, element);
}
