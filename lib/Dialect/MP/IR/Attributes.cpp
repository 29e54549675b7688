#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

Type mp::getBoundaryType(Type type, DictionaryAttr attributes) {
  Type element = getElementTypeOrSelf(type);
  if (!attributes || !attributes.contains(kUnsignedAttr) ||
      !element.isSignlessInteger() || element.isInteger(1))
    return type;
  element = IntegerType::get(type.getContext(), element.getIntOrFloatBitWidth(),
                             IntegerType::Unsigned);
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

FunctionOpInterface mp::getFunctionOf(Value value) {
  auto argument = dyn_cast_if_present<BlockArgument>(value);
  // A conversion of a signature leaves the old block without a parent.
  if (!argument || !argument.getOwner()->getParent() ||
      !argument.getOwner()->isEntryBlock())
    return nullptr;
  return dyn_cast_if_present<FunctionOpInterface>(
      argument.getOwner()->getParentOp());
}

StringAttr mp::getArgumentName(Value value) {
  FunctionOpInterface function = getFunctionOf(value);
  return function ? function.getArgAttrOfType<StringAttr>(
                        cast<BlockArgument>(value).getArgNumber(), kNameAttr)
                  : nullptr;
}

std::optional<std::string> mp::describeArgument(Value value) {
  if (StringAttr name = getArgumentName(value))
    return "'" + name.str() + "'";
  if (!getFunctionOf(value))
    return std::nullopt;
  return "argument " +
         std::to_string(cast<BlockArgument>(value).getArgNumber());
}
