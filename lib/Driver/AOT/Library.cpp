#include "Library.h"

#include "../Embedded.h"
#include "Names.h"
#include "mp/Driver/JIT/Load.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Transforms/IPO/ConstantMerge.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"

using namespace llvm;
using namespace mlir::mp;

static Expected<std::unique_ptr<Module>> readBitcode(StringRef bytes,
                                                     Module &library) {
  return parseBitcodeFile(MemoryBufferRef(bytes, "mp"), library.getContext());
}

static std::string writeBitcode(const Module &module) {
  std::string bytes;
  raw_string_ostream os(bytes);
  WriteBitcodeToFile(module, os);
  return bytes;
}

static Error link(Module &library, std::unique_ptr<Module> other) {
  other->setTargetTriple(library.getTargetTriple());
  // The context has been given the cause.
  if (Linker::linkModules(library, std::move(other)))
    return createStringError("cannot link the LLVM modules of the library");
  return Error::success();
}

/// Makes a definition internal, under a name that is no C identifier and that
/// every assembler takes.
static void hide(GlobalValue &symbol, const Twine &scope) {
  if (symbol.isDeclaration() || symbol.getName().starts_with("llvm."))
    return;
  symbol.setName(scope + "." + aot::sanitize(symbol.getName()));
  if (!symbol.hasLocalLinkage())
    symbol.setLinkage(GlobalValue::InternalLinkage);
  if (auto *object = dyn_cast<GlobalObject>(&symbol))
    object->setComdat(nullptr);
  // Targets can then share their weights and their texts.
  symbol.setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
}

Expected<GlobalVariable *>
aot::addKernels(Module &library, const Module &kernels, StringRef target) {
  constexpr StringLiteral kTable = "mp_kernels", kLinkedTable = "mp.table";
  Expected<std::unique_ptr<Module>> copy =
      readBitcode(writeBitcode(kernels), library);
  if (!copy)
    return copy.takeError();

  std::string scope = "mp." + sanitize(target);
  GlobalVariable *table = (*copy)->getNamedGlobal(kTable);
  for (GlobalValue &symbol : (*copy)->global_values())
    if (&symbol != table)
      hide(symbol, scope);
  table->setName(kLinkedTable);
  if (Error error = link(library, std::move(*copy)))
    return error;
  table = library.getNamedGlobal(kLinkedTable);
  hide(*table, scope);
  return table;
}

namespace {
/// Emits the exported symbols. Each function is one call to the runtime.
class Exporter {
public:
  Exporter(Module &module, StringRef prefix, ArrayRef<aot::Variant> variants)
      : module(module), b(module.getContext()) {
    SmallVector<Constant *> records;
    for (const aot::Variant &variant : variants)
      records.push_back(ConstantStruct::getAnon(
          {addString(variant.target), b.getInt64(variant.features),
           variant.table, addSelfCheck(prefix, variant)}));
    library = addConstant(ConstantStruct::getAnon(
        {addArray(records), b.getInt64(records.size())}));
  }

  /// `record` is the `MpKernel` of any variant.
  Constant *exportKernel(const aot::Kernel &kernel, int64_t index,
                         Constant *record) {
    SmallVector<Constant *> fields;
    for (unsigned i = 0; i < record->getType()->getStructNumElements(); ++i)
      fields.push_back(record->getAggregateElement(i));
    for (auto [i, entry] : enumerate(aot::kEntries)) {
      fields[aot::kFirstEntry + i] = addGenericEntry(index, entry);
      exportAs(kernel.getSymbol(entry),
               addNamedEntry(index, entry, kernel.getParameters(entry)));
    }
    // The table holds the private name, so that another library with the same
    // symbols cannot put its kernel in the place of ours.
    GlobalVariable *exported = addConstant(ConstantStruct::getAnon(fields));
    exportAs(kernel.getRecordSymbol(), GlobalAlias::create("alias", exported));
    return exported;
  }

  void exportLibrary(const aot::Interface &interface,
                     ArrayRef<Constant *> kernels) {
    exportAs(interface.getTableSymbol(),
             addConstant(ConstantStruct::getAnon({b.getInt32(MP_ABI_VERSION),
                                                  b.getInt32(kernels.size()),
                                                  addArray(kernels)})));
    exportAs(interface.getTargetSymbol(), addFunction(b.getPtrTy(), {}));
    returnCall("mp_rt_get_target", {library});
  }

  void exportContracts(const aot::Interface &interface,
                       ArrayRef<aot::Variant> variants) {
    json::Object byTarget;
    for (const aot::Variant &variant : variants)
      byTarget[variant.target] = variant.contracts;
    std::string text = formatv("{0}", json::Value(std::move(byTarget)));
    exportAs(interface.getContractsSymbol(), addString(text));
  }

  /// The symbols get these names once all others are hidden.
  std::vector<std::pair<std::string, GlobalValue *>> exports;

private:
  void exportAs(const std::string &name, GlobalValue *symbol) {
    exports.emplace_back(name, symbol);
  }

  GlobalVariable *addConstant(Constant *value) {
    return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                              GlobalValue::InternalLinkage, value, "library");
  }

  GlobalVariable *addArray(ArrayRef<Constant *> elements) {
    return addConstant(ConstantArray::get(
        ArrayType::get(elements[0]->getType(), elements.size()), elements));
  }

  GlobalVariable *addString(StringRef text) {
    return addConstant(ConstantDataArray::getString(b.getContext(), text));
  }

  /// The variant's `MpSelfCheck`, or null.
  Constant *addSelfCheck(StringRef prefix, const aot::Variant &variant) {
    Constant *null = ConstantPointerNull::get(b.getPtrTy());
    if (variant.probes.empty())
      return null;
    SmallVector<Constant *> probes;
    for (const aot::Probe &probe : variant.probes) {
      std::string warning =
          formatv("warning: {0}; library '{1}' does without target '{2}'\n",
                  probe.objection, prefix, variant.target);
      probes.push_back(ConstantStruct::getAnon(
          {probe.table, b.getInt64(probe.digest), addString(probe.objection),
           addString(warning)}));
    }
    GlobalVariable *check = addConstant(ConstantStruct::getAnon(
        {module.getFunction("mp_rt_self_check"), addArray(probes),
         b.getInt64(probes.size()), null}));
    // It holds the verdict.
    check->setConstant(false);
    return check;
  }

  Function *addFunction(Type *result, ArrayRef<Type *> parameters) {
    Function *function =
        Function::Create(FunctionType::get(result, parameters, false),
                         GlobalValue::InternalLinkage, "dispatch", module);
    function->setDoesNotThrow();
    b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", function));
    return function;
  }

  void returnCall(StringRef name, ArrayRef<Value *> arguments) {
    Function *callee = module.getFunction(name);
    assert(callee && "the runtime is linked first");
    b.CreateRet(b.CreateCall(callee, arguments));
  }

  Function *addGenericEntry(int64_t index, MpEntry entry) {
    Type *pointer = b.getPtrTy();
    Function *function =
        addFunction(b.getInt32Ty(), {pointer, pointer, pointer});
    returnCall("mp_rt_dispatch",
               {library, b.getInt64(index), b.getInt32(to_underlying(entry)),
                function->getArg(0), function->getArg(1), function->getArg(2)});
    return function;
  }

  Type *getType(const aot::Parameter &parameter) {
    if (!parameter.byValue)
      return b.getPtrTy();
    MpDataType dtype = *parameter.byValue;
    if (dtype.code == MP_TYPE_FLOAT && dtype.bits >= 32)
      return dtype.bits == 32 ? b.getFloatTy() : b.getDoubleTy();
    return b.getIntNTy(std::max<int>(dtype.bits, 8));
  }

  Function *addNamedEntry(int64_t index, MpEntry entry,
                          ArrayRef<aot::Parameter> parameters) {
    SmallVector<Type *> types = {b.getPtrTy()};
    for (const aot::Parameter &parameter : parameters)
      types.push_back(getType(parameter));
    Function *function = addFunction(b.getInt32Ty(), types);
    Value *array = b.CreateAlloca(b.getPtrTy(), b.getInt64(parameters.size()));
    for (auto [i, parameter] : enumerate(parameters)) {
      Value *value = function->getArg(i + 1);
      if (parameter.byValue) {
        Value *slot = b.CreateAlloca(value->getType());
        b.CreateStore(value, slot);
        value = slot;
      }
      b.CreateStore(value, b.CreateConstGEP1_64(b.getPtrTy(), array, i));
    }
    returnCall("mp_rt_dispatch_named",
               {library, b.getInt64(index), b.getInt32(to_underlying(entry)),
                function->getArg(0), array});
    return function;
  }

  Module &module;
  IRBuilder<> b;
  /// The `MpLibrary`.
  Constant *library;
};
} // namespace

/// Drops what no export reaches, and keeps one of each constant.
static void prune(Module &library) {
  ModuleAnalysisManager analyses;
  PassBuilder().registerModuleAnalyses(analyses);
  GlobalDCEPass().run(library, analyses);
  ConstantMergePass().run(library, analyses);
}

Error aot::finishLibrary(Module &library, Interface &interface,
                         ArrayRef<Variant> variants, bool singleThreaded) {
  auto runtime =
      readBitcode(singleThreaded ? embedded::getSingleThreadedRuntime()
                                 : embedded::getRuntime(),
                  library);
  if (!runtime)
    return runtime.takeError();
  if (Error error = link(library, std::move(*runtime)))
    return error;

  Exporter exporter(library, interface.prefix, variants);
  SmallVector<Constant *> kernels = getKernelRecords(*variants[0].table);
  for (auto [i, kernel] : enumerate(interface.kernels))
    kernels[i] = exporter.exportKernel(kernel, i, kernels[i]);
  exporter.exportLibrary(interface, kernels);
  exporter.exportContracts(interface, variants);

  for (GlobalValue &symbol : library.global_values())
    if (!symbol.getName().starts_with("mp."))
      hide(symbol, "mp");
  library.getComdatSymbolTable().clear();
  for (auto &[name, symbol] : exporter.exports) {
    // It would take the place of that function in every part of a program.
    if (library.getNamedValue(name) || isSystemSymbol(name))
      return createStringError("the symbol '" + name +
                               "' is one of libc: choose another prefix");
    symbol->setName(name);
    symbol->setLinkage(GlobalValue::ExternalLinkage);
    symbol->setUnnamedAddr(GlobalValue::UnnamedAddr::None);
    // A program that is not position-independent copies exported data.
    symbol->setDSOLocal(false);
  }
  prune(library);
  interface.digest = xxh3_64bits(writeBitcode(library));
  for (auto &[name, symbol] : exporter.exports)
    GlobalAlias::create(symbol->getValueType(), /*AddressSpace=*/0,
                        GlobalValue::ExternalLinkage,
                        interface.getUniqueName(name),
                        symbol->getAliaseeObject());
  // For debuggers and profilers.
  for (Function &function : library)
    if (!function.isDeclaration())
      function.setUWTableKind(UWTableKind::Default);

  std::string problems;
  raw_string_ostream os(problems);
  if (verifyModule(library, &os))
    return createStringError("the LLVM IR is invalid: " + problems);
  return Error::success();
}
