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

static Expected<SmallVector<Parameter>> getParameters(func::FuncOp function,
                                                      bool ofResults) {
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
        return makeError("{0} of @{1} has the {2} '{3}', but is not the panels "
                         "and the N of such a layout",
                         label, function.getName(), kLayoutAttr,
                         layout.getValue());
      i += packed.getPartTypes().size() - 1;
      type = packed;
    }
    std::optional<TensorPattern> pattern = TensorPattern::get(type);
    if (!pattern || (ofResults && isa<MemRefType>(type)))
      return makeError(
          "{0} of @{1} has type {2}, but mp-run handles only "
          "ranked tensors, packed weights and scalars of f16, "
          "bf16, f32, f64, f8E4M3FN, f8E5M2, i1, i8, i16, i32, i64 or index",
          label, function.getName(), type);
    parameters.push_back({label, type, *pattern, range});
  }
  return parameters;
}

Expected<Signature> Signature::get(func::FuncOp function) {
  Signature signature;
  if (Error error =
          getParameters(function, /*ofResults=*/false).moveInto(signature.args))
    return error;
  if (Error error = getParameters(function, /*ofResults=*/true)
                        .moveInto(signature.results))
    return error;
  for (const Parameter &arg : signature.args)
    if (isa<MemRefType>(arg.type))
      signature.results.push_back(arg);
  return signature;
}

/// Two files have two contexts, whose types are never equal.
static std::string spell(Type type) { return llvm::formatv("{0}", type); }

static Error mergeParameters(StringRef noun, MutableArrayRef<Parameter> ours,
                             ArrayRef<Parameter> theirs) {
  if (ours.size() != theirs.size())
    return makeError("it has {0} instead of {1}",
                     formatCount(theirs.size(), noun), ours.size());
  for (auto [our, their] : llvm::zip_equal(ours, theirs)) {
    if (our.type.getAbstractType().getName() !=
            their.type.getAbstractType().getName() ||
        spell(our.pattern.elementType) != spell(their.pattern.elementType) ||
        !llvm::equal(our.pattern.shape, their.pattern.shape, sizesAgree))
      return makeError("its {0} has type {1} instead of {2}", their.label,
                       their.type, our.type);
    for (auto [size, known] : llvm::zip(our.pattern.shape, their.pattern.shape))
      if (ShapedType::isDynamic(size))
        size = known;
  }
  return Error::success();
}

Error Signature::merge(const Signature &other) {
  if (Error error = mergeParameters("argument", args, other.args))
    return error;
  return mergeParameters("result", results, other.results);
}
