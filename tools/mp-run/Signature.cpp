#include "Signature.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Reference/Check.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

std::string run::listTypes(ArrayRef<Parameter> parameters) {
  std::string list;
  for (const Parameter &parameter : parameters)
    list += llvm::formatv("\n  {0}: {1}", parameter.label, parameter.type);
  return list;
}

static SmallVector<Parameter> getParameters(func::FuncOp function,
                                            bool ofResults, StringRef context) {
  ArrayRef<Type> types =
      ofResults ? function.getResultTypes() : function.getArgumentTypes();
  SmallVector<Parameter> parameters;
  for (unsigned i = 0; i < types.size(); ++i) {
    auto getString = [&](StringRef key) {
      return ofResults ? function.getResultAttrOfType<StringAttr>(i, key)
                       : function.getArgAttrOfType<StringAttr>(i, key);
    };
    std::string label =
        reference::getLabel(ofResults ? "result" : "argument",
                            parameters.size(), getString(kNameAttr));

    std::optional<DeclaredRange> range;
    if (!ofResults && !function.isExternal())
      range = getDeclaredRange(function.getArgument(i));
    Type type =
        getBoundaryType(types[i], ofResults ? function.getResultAttrDict(i)
                                            : function.getArgAttrDict(i));
    if (StringAttr layout = getString(kLayoutAttr)) {
      auto packed = PackedType::fromParts(layout, types.drop_front(i));
      if (!packed)
        fail("{0}{1} of @{2} has the {3} '{4}', but is not the panels and the "
             "N of such a layout",
             context, label, function.getName(), kLayoutAttr,
             layout.getValue());
      i += packed.getPartTypes().size() - 1;
      type = packed;
    }
    std::optional<TensorPattern> pattern = TensorPattern::get(type);
    if (!pattern || (ofResults && isa<MemRefType>(type)))
      fail("{0}{1} of @{2} has type {3}, but mp-run handles only ranked "
           "tensors, packed weights and scalars of floats from fp4 to f64, "
           "integers of 1, 2, 4, 8, 16, 32 or 64 bits, or index",
           context, label, function.getName(), type);
    parameters.push_back({label, type, *pattern, range});
  }
  return parameters;
}

Signature Signature::get(func::FuncOp function, StringRef context) {
  Signature signature{getParameters(function, /*ofResults=*/false, context),
                      getParameters(function, /*ofResults=*/true, context)};
  for (const Parameter &arg : signature.args)
    if (isa<MemRefType>(arg.type))
      signature.results.push_back(arg);
  return signature;
}

/// Two files have two contexts, whose types are never equal.
static std::string spell(Type type) { return llvm::formatv("{0}", type); }

static void mergeParameters(StringRef noun, MutableArrayRef<Parameter> ours,
                            ArrayRef<Parameter> theirs, StringRef context) {
  if (ours.size() != theirs.size())
    fail("{0}it has {1} instead of {2}", context,
         formatCount(theirs.size(), noun), ours.size());
  for (auto [our, their] : llvm::zip_equal(ours, theirs)) {
    if (our.type.getAbstractType().getName() !=
            their.type.getAbstractType().getName() ||
        spell(our.pattern.elementType) != spell(their.pattern.elementType) ||
        !llvm::equal(our.pattern.shape, their.pattern.shape, sizesAgree))
      fail("{0}its {1} has type {2} instead of {3}", context, their.label,
           their.type, our.type);
    for (auto [size, known] : llvm::zip(our.pattern.shape, their.pattern.shape))
      if (ShapedType::isDynamic(size))
        size = known;
  }
}

void Signature::merge(const Signature &other, StringRef context) {
  mergeParameters("argument", args, other.args, context);
  mergeParameters("result", results, other.results, context);
}
