#include "mp/Driver/Lower.h"

#include "SelfCheck/Paths.h"
#include "mp/Codegen/NVVM/Target.h"
#include "mp/Codegen/X86/Target.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Pipelines/Pipelines.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

#include <cstdlib>

using namespace mlir;
using namespace mlir::mp;

using GuardsByKernel = llvm::StringMap<std::vector<Guard>>;

namespace {
/// Lets the driver read the module between two stages.
struct InspectPass : PassWrapper<InspectPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InspectPass)
  explicit InspectPass(std::function<void(ModuleOp)> read)
      : read(std::move(read)) {}

  void runOnOperation() override {
    read(getOperation());
    markAllAnalysesPreserved();
  }

  std::function<void(ModuleOp)> read;
};
} // namespace

static void collectGuards(Operation *function, bool isOnEntry,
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

static GuardsByKernel collectGuards(ModuleOp planned) {
  GuardsByKernel guards;
  SymbolTable symbols(planned);
  for (auto kernel : planned.getOps<func::FuncOp>()) {
    if (auto plan = kernel->getAttrOfType<FlatSymbolRefAttr>(kPlanAttr)) {
      std::vector<Guard> &own = guards[kernel.getName()];
      collectGuards(symbols.lookup(plan.getAttr()), /*isOnEntry=*/true, own);
      collectGuards(kernel, /*isOnEntry=*/false, own);
    }
  }
  return guards;
}

static void collectSchedules(ModuleOp scheduled,
                             const std::optional<X86Target> &cpu,
                             LoweredModule &lowered) {
  scheduled.walk([&](ContractOp op) {
    lowered.schedules.push_back(
        {op->getParentOfType<func::FuncOp>().getName().str(), op.getLoc(),
         op->getAttrOfType<ScheduleAttr>(kScheduleAttr)});
    lowered.paths |= cpu ? findPaths(op, *cpu) : 0;
  });
}

FailureOr<LoweredModule>
mp::lowerToLLVMDialect(ModuleOp source, StringRef target, bool checkRanges,
                       std::unique_ptr<PassInstrumentation> observer) {
  bool isGpu = NVVMTarget::claims(target);
  StageOptions options = {target.str(), isGpu, isGpu ? findPtxas() : "",
                          checkRanges};
  // The pipeline reports an unknown CPU.
  std::optional<X86Target> cpu =
      llvm::expectedToOptional(X86Target::get(target));
  SumLog sums;
  GuardsByKernel guards;
  LoweredModule lowered{sums.watchCopyOf(source), {}, {}};

  auto pm = PassManager::on<ModuleOp>(source.getContext());
  auto inspect = [&](auto read) {
    pm.addPass(std::make_unique<InspectPass>(read));
  };
  buildStages(pm, Stage::Legalize, Stage::Schedule, options);
  inspect([&](ModuleOp module) { collectSchedules(module, cpu, lowered); });
  buildStages(pm, Stage::Codegen, Stage::Codegen, options);
  inspect([&](ModuleOp module) { sums.collect(module); });
  buildStages(pm, Stage::Plan, Stage::Plan, options);
  inspect([&](ModuleOp module) { guards = collectGuards(module); });
  buildStages(pm, Stage::LLVM, Stage::LLVM, options);
  if (observer)
    pm.addInstrumentation(std::move(observer));
  const char *verifyEach = std::getenv("MP_VERIFY_EACH");
  pm.enableVerifier(verifyEach && verifyEach[0]);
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
  buildStages(pm, Stage::Legalize, Stage::Codegen,
              {.target = target.str(), .isGpu = NVVMTarget::claims(target)});
  pm.enableVerifier(false);
  ScopedDiagnosticHandler silence(source.getContext(),
                                  [](Diagnostic &) { return success(); });
  SumLog sums;
  OwningOpRef<ModuleOp> copy = sums.watchCopyOf(source);
  if (failed(pm.run(*copy)))
    return {};
  sums.collect(*copy);
  return sums;
}

StringRef mp::getPtx(ModuleOp lowered) {
  for (auto global : lowered.getOps<LLVM::GlobalOp>())
    if (global->hasAttr(kPtxAttr))
      return cast<StringAttr>(global.getValueAttr()).getValue().drop_back();
  return "";
}
