#include "mp/Driver/Lower.h"

#include "SelfCheck/Paths.h"
#include "mp/Codegen/NVVM/Target.h"
#include "mp/Codegen/X86/Target.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Pipelines/Pipelines.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

#include <cstdlib>

using namespace mlir;
using namespace mlir::mp;

using GuardsByKernel = llvm::StringMap<std::vector<Guard>>;

namespace {
/// Keeps the guards that are left once each kernel has its plan.
struct GuardRecorder : PassInstrumentation {
  explicit GuardRecorder(GuardsByKernel &guards) : guards(guards) {}

  void runAfterPass(Pass *pass, Operation *root) override {
    if (pass->getArgument() != "mp-plan-kernels")
      return;
    SymbolTable symbols(root);
    for (auto kernel : cast<ModuleOp>(root).getOps<func::FuncOp>()) {
      if (auto plan = kernel->getAttrOfType<FlatSymbolRefAttr>(kPlanAttr)) {
        std::vector<Guard> &own = guards[kernel.getName()];
        collect(symbols.lookup(plan.getAttr()), /*isOnEntry=*/true, own);
        collect(kernel, /*isOnEntry=*/false, own);
      }
    }
  }

  static void collect(Operation *function, bool isOnEntry,
                      std::vector<Guard> &found) {
    DenseSet<StringRef> seen;
    // A guard that repeats the condition of an earlier one never fails.
    DenseSet<std::pair<Block *, Value>> asserted;
    function->walk([&](cf::AssertOp guard) {
      if (!matchPattern(guard.getArg(), m_One()) &&
          asserted.insert({guard->getBlock(), guard.getArg()}).second &&
          seen.insert(guard.getMsg()).second)
        found.push_back({guard.getMsg().str(), isOnEntry});
    });
  }

  GuardsByKernel &guards;
};
} // namespace

FailureOr<LoweredModule>
mp::lowerToLLVMDialect(ModuleOp source, StringRef target, bool checkRanges,
                       std::unique_ptr<PassInstrumentation> observer) {
  auto pm = PassManager::on<ModuleOp>(source.getContext());
  bool isGpu = NVVMTarget::claims(target);
  if (isGpu)
    buildToNVVMPipeline(pm, {.chip = target.str(),
                             .ptxas = findPtxas(),
                             .checkRanges = checkRanges});
  else
    buildToX86Pipeline(pm, {.cpu = target.str(), .checkRanges = checkRanges});
  GuardsByKernel guards;
  pm.addInstrumentation(std::make_unique<GuardRecorder>(guards));
  if (observer)
    pm.addInstrumentation(std::move(observer));
  const char *verifyEach = std::getenv("MP_VERIFY_EACH");
  pm.enableVerifier(verifyEach && verifyEach[0]);

  SumLog sums;
  LoweredModule lowered{sums.watchCopyOf(source), {}};
  // The pipeline reports an unknown CPU.
  std::optional<X86Target> cpu =
      llvm::expectedToOptional(X86Target::get(target));
  if (cpu)
    pm.addInstrumentation(watchPaths(*cpu, lowered.paths));
  if (failed(pm.run(*lowered.module)) || failed(verify(*lowered.module)))
    return failure();
  std::string name = (cpu ? cpu->getName() : target).str();
  using enum Contract::Hardware;
  Contract::Hardware hardware = isGpu ? TensorCores : X86;
  if (cpu && cpu->hasFma())
    hardware = X86WithFma;
  for (auto kernel : source.getOps<func::FuncOp>())
    if (auto own = guards.find(kernel.getName()); own != guards.end())
      lowered.contracts.push_back(
          Contract::get(kernel, name, hardware, sums, std::move(own->second)));
  return lowered;
}

SumLog mp::findOrders(ModuleOp source, StringRef target) {
  auto pm = PassManager::on<ModuleOp>(source.getContext());
  if (NVVMTarget::claims(target))
    buildNVVMPlanPipeline(pm, {.chip = target.str()});
  else
    buildX86PlanPipeline(pm, {.cpu = target.str()});
  pm.enableVerifier(false);
  ScopedDiagnosticHandler silence(source.getContext(),
                                  [](Diagnostic &) { return success(); });
  SumLog sums;
  if (failed(pm.run(*sums.watchCopyOf(source))))
    return {};
  return sums;
}

StringRef mp::getPtx(ModuleOp lowered) {
  for (auto global : lowered.getOps<LLVM::GlobalOp>())
    if (global->hasAttr(kPtxAttr))
      return cast<StringAttr>(global.getValueAttr()).getValue().drop_back();
  return "";
}
