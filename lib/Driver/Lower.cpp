#include "mp/Driver/Lower.h"

#include "SelfCheck/Paths.h"
#include "SelfCheck/SelfCheck.h"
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
struct BeforePasses : PassInstrumentation {
  explicit BeforePasses(PassCheck check) : check(std::move(check)) {}
  void runBeforePass(Pass *pass, Operation *root) override {
    if (failed(check(root)))
      signalPassFailure(pass);
  }
  PassCheck check;
};
} // namespace

void mp::checkBeforePasses(PassManager &pm, PassCheck check) {
  pm.addInstrumentation(std::make_unique<BeforePasses>(std::move(check)));
}

/// Lets the driver read the module between two stages.
static void inspect(PassManager &pm,
                    const std::function<void(ModuleOp)> &read) {
  addCallback(pm, [read](ModuleOp module) {
    read(module);
    return success();
  });
}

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

static void collectSchedules(ModuleOp scheduled, StringRef target,
                             LoweredModule &lowered) {
  std::optional<X86Target> cpu =
      llvm::expectedToOptional(X86Target::get(target));
  scheduled.walk([&](ContractOp op) {
    lowered.schedules.push_back(
        {op->getParentOfType<func::FuncOp>().getName().str(), op.getLoc(),
         op->getAttrOfType<ScheduleAttr>(kScheduleAttr)});
    lowered.paths |= cpu ? findPaths(op, *cpu) : 0;
  });
}

/// Adds the stages that fill in `sums`, and the schedules and paths of
/// `lowered`.
static void buildUntilSums(PassManager &pm, const StageOptions &options,
                           LoweredModule &lowered, SumLog &sums) {
  buildStages(pm, Stage::Legalize, Stage::Schedule, options);
  inspect(pm, [&](ModuleOp module) {
    collectSchedules(module, options.target, lowered);
  });
  buildStages(pm, Stage::Codegen, Stage::Codegen, options);
  inspect(pm, [&](ModuleOp module) { sums.collect(module); });
}

FailureOr<LoweredModule> mp::lowerToLLVMDialect(ModuleOp source,
                                                StringRef target,
                                                bool checkRanges,
                                                PassCheck check) {
  bool isGpu = NVVMTarget::claims(target);
  StageOptions options = {target.str(), isGpu, isGpu ? findPtxas() : "",
                          checkRanges};
  SumLog sums;
  GuardsByKernel guards;
  LoweredModule lowered{sums.watchCopyOf(source), {}, {}};

  auto pm = PassManager::on<ModuleOp>(source.getContext());
  buildUntilSums(pm, options, lowered, sums);
  buildStages(pm, Stage::Plan, Stage::Plan, options);
  inspect(pm, [&](ModuleOp module) { guards = collectGuards(module); });
  buildStages(pm, Stage::LLVM, Stage::LLVM, options);
  if (check)
    checkBeforePasses(pm, std::move(check));
  const char *verifyEach = std::getenv("MP_VERIFY_EACH");
  pm.enableVerifier(verifyEach && verifyEach[0]);
  if (failed(pm.run(*lowered.module)) || failed(verify(*lowered.module)))
    return failure();

  std::optional<X86Target> cpu =
      llvm::expectedToOptional(X86Target::get(target));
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

SumLog mp::findOrders(ModuleOp source, std::string target) {
  SumLog sums;
  LoweredModule lowered{sums.watchCopyOf(source), {}, {}};
  StageOptions options = {.target = target,
                          .isGpu = NVVMTarget::claims(target)};
  auto pm = PassManager::on<ModuleOp>(source.getContext());
  buildUntilSums(pm, options, lowered, sums);
  pm.enableVerifier(false);
  ScopedDiagnosticHandler silence(source.getContext(),
                                  [](Diagnostic &) { return success(); });
  if (failed(pm.run(*lowered.module)))
    return {};
  if (hasSteppedAside(lowered.paths, target))
    return findOrders(source, target);
  return sums;
}

StringRef mp::getPtx(ModuleOp lowered) {
  for (auto global : lowered.getOps<LLVM::GlobalOp>())
    if (global->hasAttr(kPtxAttr))
      return cast<StringAttr>(global.getValueAttr()).getValue().drop_back();
  return "";
}
