#include "mp/Dialect/MP/IR/DeclaredRange.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace mlir::mp;

/// The nearest value of `type`, which is finite if `number` is. Null for NaN.
static TypedAttr toFloat(Attribute number, FloatType type) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  APFloat value(APFloat::IEEEdouble());
  if (auto real = dyn_cast<FloatAttr>(number))
    value = APFloat(real.getValueAsDouble());
  else
    value.convertFromAPInt(
        cast<IntegerAttr>(number).getValue(),
        !cast<IntegerAttr>(number).getType().isUnsignedInteger(),
        APFloat::rmNearestTiesToEven);
  if (value.isNaN())
    return {};
  bool wasFinite = value.isFinite(), isNegative = value.isNegative(), isInexact;
  bool hasInfinity = APFloat::semanticsHasInf(semantics);
  value.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
  if (!value.isFinite() && (wasFinite || !hasInfinity))
    value = APFloat::getLargest(semantics, isNegative);
  return FloatAttr::get(type, value);
}

/// Null unless `number` is a value of `type`.
static TypedAttr toInteger(Attribute number, Type type, bool isUnsigned) {
  auto integer = dyn_cast<IntegerAttr>(number);
  if (!integer)
    return {};
  APSInt value(integer.getValue(), integer.getType().isUnsignedInteger());
  APSInt held =
      value.extOrTrunc(type.isIndex() ? IndexType::kInternalStorageBitWidth
                                      : type.getIntOrFloatBitWidth());
  held.setIsUnsigned(isUnsigned);
  return APSInt::isSameValue(value, held) ? IntegerAttr::get(type, held)
                                          : TypedAttr();
}

static bool isOrdered(const DeclaredRange &range) {
  if (auto low = dyn_cast<FloatAttr>(range.low))
    return low.getValue() <= cast<FloatAttr>(range.high).getValue();
  return APSInt(cast<IntegerAttr>(range.low).getValue(), range.isUnsigned) <=
         APSInt(cast<IntegerAttr>(range.high).getValue(), range.isUnsigned);
}

/// Reads the attribute of an argument that has one.
static std::optional<DeclaredRange> read(FunctionOpInterface function,
                                         unsigned position, bool diagnoses) {
  auto refuse = [&](const auto &...parts) {
    if (diagnoses)
      ((function.emitOpError()
        << "'" << kRangeAttr << "' of argument " << position << " ")
       << ... << parts);
    return std::nullopt;
  };
  Type type = function.getArgumentTypes()[position];
  auto packed = dyn_cast<PackedType>(type);
  Type element = packed ? packed.getValueType() : getElementTypeOrSelf(type);
  if (!element.isSignlessIntOrIndexOrFloat() || element.isInteger(1) ||
      (type != element && !isa<RankedTensorType, MemRefType, PackedType>(type)))
    return refuse("needs floats or signless integers, alone or in a ranked "
                  "tensor, a memref or packed weights, but the type is ",
                  type);

  Attribute attribute = function.getArgAttr(position, kRangeAttr);
  auto ends = dyn_cast<ArrayAttr>(attribute);
  if (!ends || ends.size() != 2 || !llvm::all_of(ends, [](Attribute end) {
        return isa<FloatAttr, IntegerAttr>(end) && !isa<BoolAttr>(end);
      }))
    return refuse("must be two numbers, [low, high], but is ", attribute);

  DeclaredRange range;
  if (auto real = dyn_cast<FloatType>(element)) {
    range = {toFloat(ends[0], real), toFloat(ends[1], real)};
    if (!range.low || !range.high)
      return refuse("must not hold NaN");
  } else {
    bool isUnsigned =
        packed ? packed.getIsUnsigned()
               : function.getArgAttr(position, kUnsignedAttr) != nullptr;
    range = {toInteger(ends[0], element, isUnsigned),
             toInteger(ends[1], element, isUnsigned), isUnsigned};
    if (!range.low || !range.high)
      return refuse("must hold ", isUnsigned ? "unsigned" : "signed",
                    " values of ", element, ", but is ", attribute);
  }
  if (!isOrdered(range))
    return refuse("must have its low end first, but is ", attribute);
  return range;
}

std::optional<DeclaredRange> mp::getDeclaredRange(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  FunctionOpInterface function = getFunctionOf(value);
  if (!function || !function.getArgAttr(argument.getArgNumber(), kRangeAttr))
    return std::nullopt;
  return read(function, argument.getArgNumber(), /*diagnoses=*/false);
}

LogicalResult mp::verifyDeclaredRange(FunctionOpInterface function,
                                      unsigned position) {
  // A lowering may leave the attribute on a pointer, where it means nothing.
  Dialect &dialect = function.getArgumentTypes()[position].getDialect();
  return success(!isa<BuiltinDialect, MPDialect>(dialect) ||
                 read(function, position, /*diagnoses=*/true));
}
