#include "mp/Pipelines/Pipelines.h"

#include "mp/Analysis/Passes.h"
#include "mp/Codegen/NVVM/Passes.h"
#include "mp/Codegen/NVVM/Target.h"
#include "mp/Codegen/Passes.h"
#include "mp/Codegen/X86/Passes.h"
#include "mp/Conversion/Passes.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/MP.h"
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
