#include "mp/Reference/Check.h"

#include "Arithmetic/Rounding.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Reference/Descriptors.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

std::string reference::getLabel(StringRef kind, size_t position,
                                StringAttr name) {
  if (name)
    return llvm::formatv("{0} {1} ({2})", kind, position, name.getValue());
  return llvm::formatv("{0} {1}", kind, position);
}

static std::string getArgumentLabel(func::FuncOp function, unsigned position) {
  return getLabel("argument", position,
                  function.getArgAttrOfType<StringAttr>(position, kNameAttr));
}

static std::string getResultLabel(func::FuncOp function, unsigned position) {
  return getLabel(
      "result", position,
      function.getResultAttrOfType<StringAttr>(position, kNameAttr));
}

namespace {
/// A result, or state.
struct Output {
  Location loc;
  Type type;
  std::string label;
};
} // namespace

static Type getBoundaryType(func::FuncOp function, BlockArgument argument) {
  return getBoundaryType(argument.getType(),
                         function.getArgAttrDict(argument.getArgNumber()));
}

static SmallVector<Output> getOutputs(func::FuncOp function) {
  SmallVector<Output> outputs;
  auto exit = dyn_cast<func::ReturnOp>(function.getBody().back().back());
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    outputs.push_back({exit ? exit.getOperand(i).getLoc() : function.getLoc(),
                       getBoundaryType(type, function.getResultAttrDict(i)),
                       getResultLabel(function, i)});
  for (BlockArgument argument : function.getArguments())
    if (isa<MemRefType>(argument.getType()))
      outputs.push_back({argument.getLoc(), getBoundaryType(function, argument),
                         getArgumentLabel(function, argument.getArgNumber())});
  return outputs;
}

SmallVector<Type> reference::getOutputTypes(func::FuncOp function) {
  return llvm::map_to_vector(getOutputs(function),
                             [](const Output &output) { return output.type; });
}

/// Gives the integers of `tensor` the signedness of `type`.
static LogicalResult setSignedness(SharedTensor &tensor, Type type,
                                   Location loc) {
  Type element = getElementTypeOrSelf(type);
  if (!element.isInteger() || element == tensor->getElementType())
    return success();
  llvm::Expected<Tensor> copy = tensor->copyAs(element);
  if (!copy)
    return emitError(loc, toString(copy.takeError()));
  tensor = share(std::move(*copy));
  return success();
}

Outcome reference::interpretCall(func::FuncOp function, const MpTensor *args,
                                 const TargetModel &target, Purpose purpose) {
  if (failed(verifyCovered(function)))
    return {MP_ERROR_UNSUPPORTED, {}};
  SmallVector<SharedTensor> values;
  for (BlockArgument argument : function.getArguments()) {
    llvm::Expected<SharedTensor> value =
        readValue(::getBoundaryType(function, argument), args);
    if (!value) {
      emitError(argument.getLoc())
          << getArgumentLabel(function, argument.getArgNumber()) << " "
          << toString(value.takeError());
      return {MP_ERROR_VALUE, {}};
    }
    if (failed(setSignedness(*value, argument.getType(), argument.getLoc())))
      return {MP_ERROR_MEMORY, {}};
    values.push_back(std::move(*value));
  }
  Outcome outcome = interpret(function, values, target, purpose);
  for (auto [tensor, type] :
       llvm::zip(outcome.results, getOutputTypes(function)))
    if (failed(setSignedness(tensor, type, function.getLoc())))
      return {MP_ERROR_MEMORY, {}};
  return outcome;
}

/// Counts the element in `verdict`, if it is allowed.
static bool admitElement(const Tensor &got, const Tensor &expected,
                         int64_t position, Verdict &verdict) {
  Real allowance = expected.getAllowance(position);
  if (allowance == kUnbounded) {
    ++verdict.numUnbounded;
    return true;
  }
  if (got.getBits(position) == expected.getBits(position) ||
      (got.isFloat() && got.getFloat(position).isNaN() &&
       expected.getFloat(position).isNaN())) {
    ++verdict.numIdentical;
    return true;
  }
  if (allowance > 0 &&
      std::abs(toReal(got.getFloat(position)) -
               toReal(expected.getFloat(position))) <= allowance) {
    ++verdict.numClose;
    return true;
  }
  return false;
}

/// The message of an error continues a sentence that names the result.
static llvm::Error compare(const Tensor &got, const Tensor &expected,
                           Verdict &verdict) {
  if (got.getShape() != expected.getShape())
    return llvm::createStringError(
        "must have shape " + formatShape(expected.getShape()) +
        ", but has shape " + formatShape(got.getShape()));

  int64_t numMismatches = 0, first = 0;
  for (int64_t position = 0; position < got.getNumElements(); ++position)
    if (!admitElement(got, expected, position, verdict) && numMismatches++ == 0)
      first = position;
  if (numMismatches == 0)
    return llvm::Error::success();
  return llvm::createStringError(llvm::formatv(
      "differs from the reference in {0} of {1} elements, first at {2}: got "
      "{3}, expected {4}, allowance {5}",
      numMismatches, got.getNumElements(), got.formatIndex(first),
      got.formatElement(first), expected.formatElement(first),
      llvm::format("%.3Lg", expected.getAllowance(first))));
}

Verdict reference::checkCall(func::FuncOp function, const MpTensor *args,
                             const MpTensor *results,
                             const TargetModel &target) {
  Outcome outcome = interpretCall(function, args, target, Purpose::Check);
  Verdict verdict{outcome.status};
  if (outcome.status != MP_OK)
    return verdict;
  for (auto [i, output] : llvm::enumerate(getOutputs(function))) {
    llvm::Expected<SharedTensor> got = readValue(output.type, results);
    bool isReadable = static_cast<bool>(got);
    if (isReadable && outcome.isUndecided) {
      verdict.numUnbounded += (*got)->getNumElements();
    } else if (llvm::Error error =
                   isReadable ? compare(**got, *outcome.results[i], verdict)
                              : got.takeError()) {
      emitError(output.loc)
          << output.label << " " << toString(std::move(error));
      verdict.status = MP_ERROR_VALUE;
    }
    // The descriptors that follow may be out of step.
    if (!isReadable)
      break;
  }
  return verdict;
}
