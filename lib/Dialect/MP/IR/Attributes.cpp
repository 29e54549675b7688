#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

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

std::optional<std::string> mp::describeArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return std::nullopt;
  auto function =
      dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (!function)
    return std::nullopt;
  unsigned position = argument.getArgNumber();
  if (auto name = function.getArgAttrOfType<StringAttr>(position, kNameAttr))
    return "'" + name.str() + "'";
  return "argument " + std::to_string(position);
}
