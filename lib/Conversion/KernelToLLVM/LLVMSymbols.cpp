#include "LLVMSymbols.h"

using namespace mlir;
using namespace mlir::mp;

Value mp::buildInteger(Emitter &e, unsigned bits, int64_t value) {
  return LLVM::ConstantOp::create(e, e.getIntegerType(bits), value);
}

Value mp::buildNull(Emitter &e) {
  return LLVM::ZeroOp::create(e, LLVM::LLVMPointerType::get(e.getContext()));
}

static Value buildAggregate(Emitter &e, Type type, ValueRange elements) {
  Value aggregate = LLVM::ZeroOp::create(e, type);
  for (auto [i, element] : llvm::enumerate(elements))
    aggregate = LLVM::InsertValueOp::create(e, aggregate, element,
                                            ArrayRef(static_cast<int64_t>(i)));
  return aggregate;
}

Value mp::buildStruct(Emitter &e, ValueRange fields) {
  return buildAggregate(e,
                        LLVM::LLVMStructType::getLiteral(
                            e.getContext(), llvm::to_vector(fields.getTypes())),
                        fields);
}

Value LLVMSymbols::addressOfArray(
    Emitter &e, const Twine &name, size_t count,
    function_ref<Value(Emitter &, size_t)> element) {
  if (count == 0)
    return buildNull(e);
  LLVM::GlobalOp array = addConstant(name, [&](Emitter &inside) {
    SmallVector<Value> elements;
    for (size_t i = 0; i < count; ++i)
      elements.push_back(element(inside, i));
    return buildAggregate(
        inside, LLVM::LLVMArrayType::get(elements[0].getType(), count),
        elements);
  });
  return LLVM::AddressOfOp::create(e, array);
}

/// To LLVM, `llvm.` starts an intrinsic, and the byte 1 is no part of a name.
static std::string getPlainName(const Twine &name) {
  std::string text = name.str();
  return text.starts_with("llvm.") || text.starts_with('\1') ? "_" + text
                                                             : text;
}

LLVM::LLVMFuncOp LLVMSymbols::addFunction(Location loc, const Twine &name,
                                          Type result,
                                          ArrayRef<Type> arguments) {
  Emitter e(loc, module.getContext());
  auto function = LLVM::LLVMFuncOp::create(
      e, getPlainName(name),
      LLVM::LLVMFunctionType::get(
          result ? result : LLVM::LLVMVoidType::get(e.getContext()), arguments),
      LLVM::Linkage::Internal);
  function.addEntryBlock(e);
  symbols.insert(function);
  return function;
}

LLVM::GlobalOp LLVMSymbols::addConstant(const Twine &name,
                                        function_ref<Value(Emitter &)> build) {
  Emitter e(module.getLoc(), module.getContext());
  auto initializer = std::make_unique<Block>();
  e.setInsertionPointToEnd(initializer.get());
  Value value = build(e);
  LLVM::ReturnOp::create(e, value);
  e.clearInsertionPoint();
  auto global = LLVM::GlobalOp::create(e, value.getType(), /*isConstant=*/true,
                                       LLVM::Linkage::Internal,
                                       getPlainName(name), Attribute());
  global.getInitializerRegion().push_back(initializer.release());
  symbols.insert(global);
  return global;
}

LLVM::GlobalOp LLVMSymbols::addString(StringRef text) {
  Emitter e(module.getLoc(), module.getContext());
  auto global = LLVM::GlobalOp::create(
      e, LLVM::LLVMArrayType::get(e.getI8Type(), text.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Internal, "mp.text",
      e.getStringAttr(text.str() + '\0'));
  symbols.insert(global);
  return global;
}

Value LLVMSymbols::addressOfString(Emitter &e, StringRef text) {
  return LLVM::AddressOfOp::create(e, addString(text));
}

Value LLVMSymbols::addressOfIntegers(Emitter &e, ArrayRef<int64_t> values) {
  return addressOfArray(e, "mp.integers", values.size(),
                        [&](Emitter &inside, size_t i) {
                          return buildInteger(inside, 64, values[i]);
                        });
}

Value LLVMSymbols::callRuntime(Emitter &e, StringRef name, Type result,
                               ValueRange arguments) {
  auto function = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!function) {
    function = addFunction(module.getLoc(), name, result,
                           llvm::to_vector(arguments.getTypes()));
    function.eraseBody();
    function.setLinkage(LLVM::Linkage::External);
  }
  return LLVM::CallOp::create(e, function, arguments).getResult();
}
