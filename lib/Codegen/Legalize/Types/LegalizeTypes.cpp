// The mp-legalize-types pass.

#include "mp/Codegen/Passes.h"

#include "Retype.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LEGALIZETYPESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static Type convertType(Type type, function_ref<Type(Type)> convertElement) {
  auto convert = [&](Type part) { return convertType(part, convertElement); };
  if (auto function = dyn_cast<FunctionType>(type))
    return function.clone(llvm::map_to_vector(function.getInputs(), convert),
                          llvm::map_to_vector(function.getResults(), convert));
  if (auto shaped = dyn_cast<ShapedType>(type))
    return shaped.clone(convert(shaped.getElementType()));
  return convertElement(type);
}

static Attribute convertConstant(Attribute value,
                                 function_ref<Type(Type)> convertElement) {
  if (auto type = dyn_cast<TypeAttr>(value))
    return TypeAttr::get(convertType(type.getValue(), convertElement));
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements)
    return value;
  auto type = cast<ShapedType>(convertType(elements.getType(), convertElement));
  if (type == elements.getType())
    return value;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value))
    return DenseElementsAttr::getFromRawBuffer(type, dense.getRawData());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  if (auto sparse = dyn_cast<SparseElementsAttr>(value))
    return SparseElementsAttr::get(type, sparse.getIndices(),
                                   cast<DenseElementsAttr>(convertConstant(
                                       sparse.getValues(), convertElement)));
  return value;
}

void mp::retype(ModuleOp module, function_ref<Type(Type)> convertElement) {
  auto convertAll = [&](ValueRange values) {
    for (Value value : values)
      value.setType(convertType(value.getType(), convertElement));
  };
  module.walk([&](Operation *op) {
    convertAll(op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        convertAll(block.getArguments());
    // The attributes of other ops, such as an axis, are no values.
    if (isa<arith::ConstantOp, memref::GlobalOp, func::FuncOp>(op))
      for (NamedAttribute attribute : op->getAttrDictionary())
        if (op->getInherentAttr(attribute.getName()))
          op->setAttr(attribute.getName(),
                      convertConstant(attribute.getValue(), convertElement));
  });
}

static bool isUnsigned(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isUnsignedInteger() && !element.isInteger(1);
}

void mp::dropSignedness(ModuleOp module) {
  auto unit = UnitAttr::get(module.getContext());
  module.walk([&](func::FuncOp function) {
    for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
      if (isUnsigned(type))
        function.setArgAttr(i, kUnsignedAttr, unit);
    for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
      if (isUnsigned(type))
        function.setResultAttr(i, kUnsignedAttr, unit);
  });
  retype(module, [](Type type) -> Type {
    auto integer = dyn_cast<IntegerType>(type);
    return integer ? IntegerType::get(type.getContext(), integer.getWidth())
                   : type;
  });
  module.walk([](UnrealizedConversionCastOp cast) {
    if (cast.getOperandTypes() == cast.getResultTypes())
      replaceOp(cast, cast.getInputs());
  });
}

namespace {
struct LegalizeTypesPass : mp::impl::LegalizeTypesPassBase<LegalizeTypesPass> {
  void runOnOperation() override {
    dropSignedness(getOperation());
    if (failed(expandComplex(getOperation())))
      signalPassFailure();
  }
};
} // namespace
