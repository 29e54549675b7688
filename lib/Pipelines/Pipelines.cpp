#include "mp/Pipelines/Pipelines.h"

#include "mp/Codegen/NVVM/Passes.h"
#include "mp/Codegen/NVVM/Target.h"
#include "mp/Codegen/Passes.h"
#include "mp/Codegen/X86/Passes.h"
#include "mp/Codegen/X86/Target.h"
#include "mp/Conversion/Passes.h"
#include "mp/Transforms/Passes.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::mp;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

static void addLegalize(OpPassManager &pm, const StageOptions &options) {
  bool tileAttention = !options.isGpu, fixedOrders = !options.isGpu;
  pm.addPass(createCheckLimitsPass());
  pm.addPass(createLegalizeTypesPass());
  pm.addPass(createLegalizeSourcePass());
  pm.addNestedPass<func::FuncOp>(createDefineValuesPass());
  if (options.checkRanges)
    pm.addNestedPass<func::FuncOp>(createCheckRangesPass());
  pm.addPass(createToLinalgPass({tileAttention}));
  pm.addPass(createConvertElementwiseToLinalgPass());
  pm.addNestedPass<func::FuncOp>(createExpandAggregatesPass());
  pm.addNestedPass<func::FuncOp>(createIsolateContractionsPass({fixedOrders}));
  // Guards come before any simplification, which assumes that sizes agree.
  pm.addNestedPass<func::FuncOp>(createGuardShapesPass());
  // Memory safety never rests on a range that nobody checks.
  if (options.checkRanges)
    pm.addPass(createDropGuardsPass());
  pm.addPass(createKeepRuntimeCallsPass());
  pm.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  pm.addNestedPass<func::FuncOp>(createScalarizeShapesPass());
  pm.addNestedPass<func::FuncOp>(createDelayStateWritesPass());
}

static void addFuse(OpPassManager &pm, const StageOptions &options) {
  bool fixedOrders = !options.isGpu;
  if (!options.isGpu)
    pm.addNestedPass<func::FuncOp>(
        createFuseX86MultiplyAddsPass({options.target}));
  pm.addNestedPass<func::FuncOp>(createFormContractionsPass({fixedOrders}));
  // On a GPU each check would be a launch, and perhaps a wait, of its own.
  if (!options.isGpu)
    pm.addNestedPass<func::FuncOp>(createHoistGuardsPass());
  pm.addNestedPass<func::FuncOp>(createFormRowProgramsPass({fixedOrders}));
}

static void addBufferize(OpPassManager &pm) {
  pm.addNestedPass<func::FuncOp>(createProtectStateReadsPass());
  pm.addPass(createMakeKernelsPass());
  pm.addNestedPass<func::FuncOp>(createResolveControlFlowPass());
  pm.addNestedPass<func::FuncOp>(createKeepDestinationsPass());
  addCleanup(pm);

  pm.addNestedPass<func::FuncOp>(createWriteResultsInPlacePass());
  pm.addNestedPass<func::FuncOp>(createAdoptResultBuffersPass());
  pm.addNestedPass<func::FuncOp>(createKeepDestinationsPass());
  pm.addPass(createBufferizePass());
  addCleanup(pm);
  pm.addPass(createCanonicalizerPass());
  pm.addNestedPass<func::FuncOp>(createAdoptResultBuffersPass());
}

static void addPlan(OpPassManager &pm) {
  pm.addNestedPass<func::FuncOp>(createWidenAccessesPass());
  pm.addPass(createPlanKernelsPass());
  pm.addNestedPass<func::FuncOp>(createVerifyPlansPass());
}

/// Leaves only what the conversions to the LLVM dialect take.
static void addExpansion(OpPassManager &pm) {
  pm.addNestedPass<func::FuncOp>(createExpandReshapesPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
}

static void addLLVMConversion(OpPassManager &pm, bool hasLibm) {
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createConvertVectorToLLVMPass());
  pm.addPass(createConvertMathToLLVMPass());
  if (hasLibm)
    pm.addPass(createConvertMathToLibmPass());
  pm.addPass(createConvertToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
  pm.addPass(createCheckLoweredPass());
}

/// An unknown CPU is reported by the first x86 pass, when the pipeline runs.
static bool hasFma(StringRef cpu) {
  std::optional<X86Target> target =
      llvm::expectedToOptional(X86Target::get(cpu));
  return target && target->hasFma();
}

static void addX86ToLLVM(OpPassManager &pm, const std::string &cpu) {
  pm.addNestedPass<func::FuncOp>(createExpandX86DivisionsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createLowerX86GathersPass({cpu}));
  // Math on 16-bit floats leaves conversions, which the next step expands.
  pm.addNestedPass<func::FuncOp>(createExpandMathPass({hasFma(cpu)}));
  pm.addNestedPass<func::FuncOp>(createExpandX86FloatsPass({cpu}));
  pm.addPass(createReportX86LibraryCallsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createLowerX86MasksPass({cpu}));
  pm.addPass(createCSEPass());
  addExpansion(pm);
  pm.addPass(createEmitAbiPass());
  addLLVMConversion(pm, /*hasLibm=*/true);
  pm.addPass(createHideX86HalvesPass({cpu}));
}

static void addX86Schedule(OpPassManager &pm, const std::string &cpu) {
  pm.addNestedPass<func::FuncOp>(createMarkX86TileLoopsPass());
  // From here on, an scf.forall is a step that a back end has made parallel.
  pm.addPass(createForallToForLoopPass());
  pm.addNestedPass<func::FuncOp>(createLowerX86SmallProductsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createMirrorX86ColumnsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createChooseX86SchedulePass({cpu}));
}

static void addX86Codegen(OpPassManager &pm, const std::string &cpu) {
  pm.addPass(createLowerX86ContractionsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createLowerX86RowsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createThreadX86LoopsPass());
  pm.addNestedPass<func::FuncOp>(createVectorizeX86NestsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createVectorizeX86RowOpsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createLowerToLoopsPass());
}

static void addNVVMSchedule(OpPassManager &pm, const std::string &chip) {
  pm.addPass(createForallToForLoopPass());
  pm.addNestedPass<func::FuncOp>(createSplitNVVMHostCodePass());
  pm.addNestedPass<func::FuncOp>(createChooseNVVMSchedulePass({chip}));
}

static void addNVVMCodegen(OpPassManager &pm) {
  pm.addNestedPass<func::FuncOp>(createLowerNVVMContractionsPass());
  pm.addNestedPass<func::FuncOp>(createLowerNVVMRowsPass());
  pm.addNestedPass<func::FuncOp>(createLowerNVVMSortPass());
  pm.addNestedPass<func::FuncOp>(createLowerNVVMScansPass());
  pm.addNestedPass<func::FuncOp>(createMapNVVMLoopsPass());
  pm.addNestedPass<func::FuncOp>(createLowerToLoopsPass());
  pm.addPass(createOffloadNVVMScalarsPass());
}

static void addNVVMToLLVM(OpPassManager &pm, const StageOptions &options) {
  pm.addPass(createOutlineNVVMKernelsPass());

  OpPassManager &device = pm.nest("gpu.module");
  device.addNestedPass<func::FuncOp>(createExpandMathPass());
  device.addNestedPass<func::FuncOp>(createExpandNVVMFloatsPass());
  device.addPass(createCSEPass());
  addExpansion(device);
  addLLVMConversion(device, /*hasLibm=*/false);
  pm.addPass(createEmitPtxPass({options.target, options.ptxas}));

  addX86ToLLVM(pm, NVVMTarget::kHostCpu.str());
}

static void addStage(OpPassManager &pm, Stage stage,
                     const StageOptions &options) {
  bool isGpu = options.isGpu;
  const std::string &target = options.target;
  switch (stage) {
  case Stage::Legalize:
    return addLegalize(pm, options);
  case Stage::Fuse:
    return addFuse(pm, options);
  case Stage::Bufferize:
    return addBufferize(pm);
  case Stage::Schedule:
    return isGpu ? addNVVMSchedule(pm, target) : addX86Schedule(pm, target);
  case Stage::Codegen:
    return isGpu ? addNVVMCodegen(pm) : addX86Codegen(pm, target);
  case Stage::Plan:
    return addPlan(pm);
  case Stage::LLVM:
    return isGpu ? addNVVMToLLVM(pm, options) : addX86ToLLVM(pm, target);
  }
}

void mp::addCallback(OpPassManager &pm,
                     std::function<LogicalResult(ModuleOp)> run) {
  struct Callback : PassWrapper<Callback, OperationPass<ModuleOp>> {
    MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Callback)
    void runOnOperation() override {
      if (failed(call(getOperation())))
        signalPassFailure();
    }
    std::function<LogicalResult(ModuleOp)> call;
  };
  auto pass = std::make_unique<Callback>();
  pass->call = std::move(run);
  pm.addPass(std::move(pass));
}

void mp::buildStages(OpPassManager &pm, Stage first, Stage last,
                     const StageOptions &options) {
  for (Stage stage : llvm::enum_seq_inclusive(
           first, last, llvm::force_iteration_on_noniterable_enum))
    addStage(pm, stage, options);
}

void mp::buildToX86Pipeline(OpPassManager &pm, const ToX86Options &options) {
  buildStages(pm, Stage::Legalize, Stage::LLVM,
              {.target = options.cpu, .checkRanges = options.checkRanges});
}

void mp::buildToNVVMPipeline(OpPassManager &pm, const ToNVVMOptions &options) {
  buildStages(pm, Stage::Legalize, Stage::LLVM,
              {.target = options.chip,
               .isGpu = true,
               .ptxas = options.ptxas,
               .checkRanges = options.checkRanges});
}
