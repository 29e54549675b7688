#include "mp/Driver/Emit.h"

#include "FreezeLoopInputs.h"
#include "mp/Codegen/Utils/Optimize.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <mutex>

using namespace mlir;
using namespace mlir::mp;

/// The IR arrives tiled, vectorized and unrolled, so what remains is to tidy
/// its address arithmetic. The -O2 pipeline would mostly cost compile time.
static void tidy(llvm::Module &module, llvm::TargetMachine &machine) {
  constexpr llvm::StringLiteral kPipeline =
      "always-inline,globaldce,"
      "function(lower-expect,sroa,early-cse,simplifycfg),deadargelim,"
      // Unrolled addresses that share a base make strength reduction cheaper.
      "function(instsimplify,separate-const-offset-from-gep,early-cse,"
      "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
      "early-cse<memssa>,adce,simplifycfg)";
  mp::optimize(module, machine, kPipeline);
}

static std::unique_ptr<llvm::TargetMachine>
createMachine(const X86Target &target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmParser();
    LLVMInitializeX86AsmPrinter();
  });
  llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string error;
  const llvm::Target *x86 = llvm::TargetRegistry::lookupTarget(triple, error);
  assert(x86 && "registered above");

  // `Standard` fuses only where the IR says so. `Strict` would also split
  // llvm.fmuladd, which is what vector.fma becomes.
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.UseInitArray = true;
  return std::unique_ptr<llvm::TargetMachine>(x86->createTargetMachine(
      triple, target.getCpu(), target.getFeatureString(), options,
      llvm::Reloc::PIC_, llvm::CodeModel::Small,
      llvm::CodeGenOptLevel::Default));
}

static void setFunctionAttributes(llvm::Module &module,
                                  const X86Target &target) {
  std::string features = target.getFeatureString();
  // Most AVX-512 CPUs prefer 256 bits, and LLVM then splits wider vectors.
  std::string vectorBits = std::to_string(target.getVectorBits());
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.getCpu());
    function.addFnAttr("target-features", features);
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
    function.setDoesNotThrow();
  }
}

CodeGenerator::CodeGenerator(Location location)
    : location(location), llvmContext(std::make_unique<llvm::LLVMContext>()) {
  llvmContext->setDiscardValueNames(true);
  forwardDiagnostics(*llvmContext, location);
}

CodeGenerator::~CodeGenerator() = default;

FailureOr<std::unique_ptr<CodeGenerator>>
CodeGenerator::create(ModuleOp module, const X86Target &target) {
  std::unique_ptr<CodeGenerator> generator(new CodeGenerator(module.getLoc()));
  generator->machine = createMachine(target);
  llvm::TargetMachine &machine = *generator->machine;

  // The translation folds offsets and picks alignments by the data layout.
  MLIRContext *context = module.getContext();
  Builder builder(context);
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(machine.getTargetTriple().str()));
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(
                      machine.createDataLayout().getStringRepresentation()));
  generator->constants.takeFrom(module);
  registerBuiltinDialectTranslation(*context);
  registerLLVMDialectTranslation(*context);
  generator->llvmModule = translateModuleToLLVMIR(
      module, *generator->llvmContext, "mp", /*disableVerification=*/true);
  if (!generator->llvmModule)
    return failure();

  // The translation's own check would print to stderr.
  std::string problems;
  llvm::raw_string_ostream os(problems);
  if (llvm::verifyModule(*generator->llvmModule, &os))
    return module.emitError("the LLVM IR is invalid: ") << problems;

  setFunctionAttributes(*generator->llvmModule, target);
  tidy(*generator->llvmModule, machine);
  return generator;
}

namespace {
/// LLVM's code generator takes one function after another through all of its
/// passes, and cannot be stopped. So this last pass empties those yet to come.
struct SkipIfCancelled : llvm::FunctionPass {
  SkipIfCancelled(function_ref<bool()> poll, bool &isCancelled)
      : FunctionPass(id), poll(poll), isCancelled(isCancelled) {}

  bool runOnFunction(llvm::Function &done) override {
    if (isCancelled || !poll())
      return false;
    isCancelled = true;
    llvm::LLVMContext &context = done.getContext();
    for (llvm::Function &function : llvm::make_range(
             std::next(done.getIterator()), done.getParent()->end())) {
      if (function.isDeclaration())
        continue;
      function.dropAllReferences();
      new llvm::UnreachableInst(
          context, llvm::BasicBlock::Create(context, "", &function));
    }
    return true;
  }

  static inline char id = 0;
  function_ref<bool()> poll;
  bool &isCancelled;
};

/// LLVM's own stream for objects writes to a vector, which we would have to
/// copy.
struct StringStream : llvm::raw_pwrite_stream {
  ~StringStream() override { flush(); }

  void write_impl(const char *data, size_t size) override {
    bytes.append(data, size);
  }
  void pwrite_impl(const char *data, size_t size, uint64_t offset) override {
    flush();
    bytes.replace(offset, size, data, size);
  }
  uint64_t current_pos() const override { return bytes.size(); }

  std::string bytes;
};
} // namespace

FailureOr<std::string> CodeGenerator::emit(OutputFormat format,
                                           function_ref<bool()> isCancelled) {
  // Code generation rewrites the IR.
  std::unique_ptr<llvm::Module> copy = llvm::CloneModule(*llvmModule);
  bool isObject = format == OutputFormat::Object;
  StringStream os;
  // Growing would copy the constants. Pages that stay unused cost nothing.
  os.bytes.reserve(constants.prepare(*copy, isObject) / 2 * 3);
  if (format == OutputFormat::LLVMIR) {
    (os << *copy).flush();
    return std::move(os.bytes);
  }

  for (llvm::Function &function : *copy)
    if (!function.isDeclaration())
      freezeLoopInputs(function);
  bool wasCancelled = false;
  {
    llvm::legacy::PassManager passes;
    if (machine->addPassesToEmitFile(passes, os, nullptr,
                                     isObject
                                         ? llvm::CodeGenFileType::ObjectFile
                                         : llvm::CodeGenFileType::AssemblyFile))
      return emitError(location, "this build of LLVM cannot emit x86 code");
    if (isCancelled)
      passes.add(new SkipIfCancelled(isCancelled, wasCancelled));
    passes.run(*copy);
  }
  if (wasCancelled || llvmContext->getDiagHandlerPtr()->HasErrors)
    return failure();
  os.flush();
  if (isObject)
    constants.writeInto(os.bytes);
  return std::move(os.bytes);
}
