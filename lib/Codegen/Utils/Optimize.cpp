#include "mp/Codegen/Utils/Optimize.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"

using namespace mlir;

void mp::optimize(llvm::Module &module, llvm::TargetMachine &machine,
                  StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager sccs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(sccs);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, sccs, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    llvm::reportFatalInternalError(std::move(error));
  passes.run(module, modules);
}

namespace {
struct ForwardDiagnostics : llvm::DiagnosticHandler {
  explicit ForwardDiagnostics(Location location) : location(location) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    bool isError = info.getSeverity() == llvm::DS_Error;
    if (!isError && info.getSeverity() != llvm::DS_Warning)
      return true;
    std::string text;
    llvm::raw_string_ostream os(text);
    llvm::DiagnosticPrinterRawOStream printer(os);
    info.print(printer);
    (isError ? emitError(location) : emitWarning(location))
        << "LLVM: " << StringRef(text).rtrim();
    return true;
  }

  Location location;
};
} // namespace

void mp::forwardDiagnostics(llvm::LLVMContext &context, Location location) {
  context.setDiagnosticHandler(std::make_unique<ForwardDiagnostics>(location));
}
