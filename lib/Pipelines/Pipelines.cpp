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

/// From mp ops and linalg on tensors to kernel functions on memrefs, in which
/// each kernel family is one op. `cpu` is absent for a GPU.
static void addKernelFormation(OpPassManager &pm,
                               std::optional<std::string> cpu,
                               bool checkRanges) {
  bool tileAttention = cpu.has_value(), fixedOrders = cpu.has_value();
  pm.addPass(createCheckLimitsPass());
  pm.addPass(createLegalizeSourcePass());
  pm.addNestedPass<func::FuncOp>(createDefineValuesPass());
  if (checkRanges)
    pm.addNestedPass<func::FuncOp>(createCheckRangesPass());
  pm.addPass(createToLinalgPass({tileAttention}));
  pm.addPass(createConvertElementwiseToLinalgPass());
  pm.addNestedPass<func::FuncOp>(createExpandAggregatesPass());
  pm.addNestedPass<func::FuncOp>(createIsolateContractionsPass({fixedOrders}));
  // Guards come before any simplification, which assumes that sizes agree.
  pm.addNestedPass<func::FuncOp>(createGuardShapesPass());
  // Memory safety never rests on a range that nobody checks.
  if (checkRanges)
    pm.addPass(createDropGuardsPass());
  pm.addPass(createKeepRuntimeCallsPass());
  pm.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  pm.addNestedPass<func::FuncOp>(createScalarizeShapesPass());
  pm.addNestedPass<func::FuncOp>(createDelayStateWritesPass());
  if (cpu)
    pm.addNestedPass<func::FuncOp>(createFuseX86MultiplyAddsPass({*cpu}));
  pm.addNestedPass<func::FuncOp>(createFormContractionsPass({fixedOrders}));
  pm.addNestedPass<func::FuncOp>(createFormRowProgramsPass({fixedOrders}));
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
}

/// From kernels on memrefs and vectors to a plan and a body for each.
static void addPlanning(OpPassManager &pm) {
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

/// From planned kernels to the LLVM dialect and the kernel ABI.
static void addX86Lowering(OpPassManager &pm, const std::string &cpu) {
  pm.addPass(createConvertComplexToStandardPass());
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

void mp::buildX86PlanPipeline(OpPassManager &pm, const ToX86Options &options) {
  const std::string &cpu = options.cpu;
  addKernelFormation(pm, cpu, options.checkRanges);
  pm.addNestedPass<func::FuncOp>(createMarkX86TileLoopsPass());
  // From here on, an scf.forall is a step that a back end has made parallel.
  pm.addPass(createForallToForLoopPass());
  pm.addNestedPass<func::FuncOp>(createLowerX86SmallProductsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createMirrorX86ColumnsPass());
  pm.addNestedPass<func::FuncOp>(createChooseX86SchedulePass({cpu}));
  pm.addPass(createLowerX86ContractionsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createLowerX86RowsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createThreadX86LoopsPass());
  pm.addNestedPass<func::FuncOp>(createVectorizeX86RowOpsPass({cpu}));
  pm.addNestedPass<func::FuncOp>(createLowerToLoopsPass());
  addPlanning(pm);
}

void mp::buildToX86Pipeline(OpPassManager &pm, const ToX86Options &options) {
  buildX86PlanPipeline(pm, options);
  addX86Lowering(pm, options.cpu);
}

void mp::buildNVVMPlanPipeline(OpPassManager &pm,
                               const ToNVVMOptions &options) {
  addKernelFormation(pm, /*cpu=*/std::nullopt, options.checkRanges);
  pm.addPass(createForallToForLoopPass());
  pm.addNestedPass<func::FuncOp>(createSplitNVVMHostCodePass());
  pm.addNestedPass<func::FuncOp>(createChooseNVVMSchedulePass());
  pm.addNestedPass<func::FuncOp>(createLowerNVVMContractionsPass());
  pm.addNestedPass<func::FuncOp>(createLowerNVVMRowsPass());
  pm.addNestedPass<func::FuncOp>(createLowerNVVMSortPass());
  pm.addNestedPass<func::FuncOp>(createLowerNVVMScansPass());
  pm.addNestedPass<func::FuncOp>(createMapNVVMLoopsPass());
  pm.addNestedPass<func::FuncOp>(createLowerToLoopsPass());
  pm.addPass(createOffloadNVVMScalarsPass());
  addPlanning(pm);
}

void mp::buildToNVVMPipeline(OpPassManager &pm, const ToNVVMOptions &options) {
  buildNVVMPlanPipeline(pm, options);
  pm.addPass(createOutlineNVVMKernelsPass());

  OpPassManager &device = pm.nest("gpu.module");
  device.addPass(createConvertComplexToStandardPass());
  device.addNestedPass<func::FuncOp>(createExpandMathPass());
  device.addNestedPass<func::FuncOp>(createExpandNVVMFloatsPass());
  device.addPass(createCSEPass());
  addExpansion(device);
  addLLVMConversion(device, /*hasLibm=*/false);
  pm.addPass(createEmitPtxPass({options.chip, options.ptxas}));

  addX86Lowering(pm, NVVMTarget::kHostCpu.str());
}
