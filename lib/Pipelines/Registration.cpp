#include "mp/Pipelines/Pipelines.h"

#include "mp/Analysis/Passes.h"
#include "mp/Codegen/NVVM/Passes.h"
#include "mp/Codegen/NVVM/Target.h"
#include "mp/Codegen/Passes.h"
#include "mp/Codegen/X86/Passes.h"
#include "mp/Conversion/Passes.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Dialect/TMTensor/IR/TMTensor.h"
#include "mp/Transforms/Passes.h"
#include "mp/Transforms/Tiling.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

using namespace mlir;

namespace {
template <typename Flags>
struct TargetFlags : PassPipelineOptions<Flags> {
  detail::PassOptions::Option<bool> checkRanges{
      *this, "check-ranges",
      llvm::cl::desc("Check the ranges that arguments declare, on each call")};
};

struct ToX86Flags : TargetFlags<ToX86Flags> {
  Option<std::string> cpu{*this, "cpu",
                          llvm::cl::desc("'host', or an LLVM x86 CPU name"),
                          llvm::cl::init(mp::ToX86Options().cpu)};
};

struct ToNVVMFlags : TargetFlags<ToNVVMFlags> {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("sm_80 or a later chip"),
                           llvm::cl::init(mp::ToNVVMOptions().chip)};
  Option<std::string> ptxas{
      *this, "ptxas",
      llvm::cl::desc("The path of ptxas, to embed a cubin too")};
};

struct StageFlags : TargetFlags<StageFlags> {
  Option<std::string> target{
      *this, "target",
      llvm::cl::desc("'host', an LLVM x86 CPU name, or a chip such as sm_90"),
      llvm::cl::init(mp::StageOptions().target)};
};
} // namespace

constexpr std::tuple<mp::Stage, StringLiteral, StringLiteral> kStages[] = {
    {mp::Stage::Legalize, "mp-legalize-pipeline",
     "Stage 1: lower the source to guarded linalg on tensors, without calls"},
    {mp::Stage::Fuse, "mp-fuse-pipeline",
     "Stage 2: fuse linalg into mpk.contract and mpk.rows"},
    {mp::Stage::Bufferize, "mp-bufferize-pipeline",
     "Stage 3: make kernel functions on memrefs"},
    {mp::Stage::Schedule, "mp-schedule-pipeline",
     "Stage 4: choose each contraction's kernel and tile sizes"},
    {mp::Stage::Codegen, "mp-codegen-pipeline",
     "Stage 5: emit threads, loops and vectors, or GPU launches"},
    {mp::Stage::Plan, "mp-plan-pipeline",
     "Stage 6: split each kernel into a plan and a body"},
    {mp::Stage::LLVM, "mp-llvm-pipeline",
     "Stage 7: emit the kernel ABI and any PTX, in the LLVM dialect"}};

/// On a module between two stage pipelines: the number of the last, and the
/// target so far. No dialect has this prefix, so all other tools ignore them.
constexpr StringLiteral kStageAttr = "mp_pipeline.stage",
                        kTargetAttr = "mp_pipeline.target";

static StringRef getPipelineName(mp::Stage stage) {
  return std::get<1>(kStages[llvm::to_underlying(stage)]);
}

/// Refuses a module that is not ready for `stage` and `target`, and records
/// them for the next. IR that was written by hand may enter at any stage.
static LogicalResult enterStage(ModuleOp module, mp::Stage stage,
                                StringRef target) {
  auto refuse = [&] {
    return emitError(module.getLoc()) << getPipelineName(stage);
  };
  int number = llvm::to_underlying(stage) + 1;
  auto last = module->getAttrOfType<IntegerAttr>(kStageAttr);
  if (last && last.getValue() != number - 1)
    return refuse() << " is stage " << number
                    << ", but the module comes from stage "
                    << last.getValue().getLimitedValue()
                    << ": run the stages in order, or remove '" << kStageAttr
                    << "'";
  auto findSourceOp = [](Operation *op) {
    return WalkResult(
        failure(isa_and_present<mp::MPDialect>(op->getDialect())));
  };
  if (stage != mp::Stage::Legalize &&
      module.walk(findSourceOp).wasInterrupted())
    return refuse() << " takes no mp ops: run the stages in order, from "
                    << getPipelineName(mp::Stage::Legalize);

  Builder b(module);
  if (stage != mp::Stage::Bufferize && stage != mp::Stage::Plan) {
    auto former = module->getAttrOfType<StringAttr>(kTargetAttr);
    if (former && former != target)
      return refuse() << " has the target '" << target
                      << "', but the stages before it had '"
                      << former.getValue() << "'";
    module->setAttr(kTargetAttr, b.getStringAttr(target));
  }
  module->setAttr(kStageAttr, b.getI64IntegerAttr(number));
  // The last stage leaves just what the whole pipeline does.
  if (stage == mp::Stage::LLVM) {
    module->removeAttr(kStageAttr);
    module->removeAttr(kTargetAttr);
  }
  return success();
}

void mp::registerOwnDialects(DialectRegistry &registry) {
  registry.insert<MPDialect, KernelDialect>();
  registerTilingInterfaceModels(registry);
}

void mp::registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerOwnDialects(registry);
  // Bytecode does not load a dialect that only the names of attributes mention,
  // and those would go unverified.
  registry.addExtension(+[](MLIRContext *context, func::FuncDialect *) {
    context->loadDialect<MPDialect>();
  });
}

void mp::registerSourceDialects(DialectRegistry &registry) {
  registerDialects(registry);
  registry.insert<tm_tensor::TMTensorDialect>();
}

void mp::registerPassesAndPipelines() {
  registerMPAnalysisPasses();
  registerMPTransformsPasses();
  registerMPConversionPasses();
  registerCommonCodegenPasses();
  registerX86CodegenPasses();
  registerNVVMCodegenPasses();
  for (auto [stage, name, description] : kStages)
    PassPipelineRegistration<StageFlags>(
        name, description, [stage](OpPassManager &pm, const StageFlags &flags) {
          addCallback(
              pm, [stage, target = flags.target.getValue()](ModuleOp module) {
                return enterStage(module, stage, target);
              });
          buildStages(pm, stage, stage,
                      {.target = flags.target,
                       .isGpu = NVVMTarget::claims(flags.target),
                       .checkRanges = flags.checkRanges});
        });
  PassPipelineRegistration<ToX86Flags>(
      "mp-to-x86", "Lower mp ops and linalg to x86 kernels in the LLVM dialect",
      [](OpPassManager &pm, const ToX86Flags &flags) {
        buildToX86Pipeline(
            pm, {.cpu = flags.cpu, .checkRanges = flags.checkRanges});
      });
  PassPipelineRegistration<ToNVVMFlags>(
      "mp-to-nvvm",
      "Lower mp ops and linalg to PTX, and its launcher in the LLVM dialect",
      [](OpPassManager &pm, const ToNVVMFlags &flags) {
        buildToNVVMPipeline(pm, {.chip = flags.chip,
                                 .ptxas = flags.ptxas,
                                 .checkRanges = flags.checkRanges});
      });
}
