#include "mp/Pipelines/Pipelines.h"

#include "mp/Analysis/Passes.h"
#include "mp/Codegen/NVVM/Passes.h"
#include "mp/Codegen/Passes.h"
#include "mp/Codegen/X86/Passes.h"
#include "mp/Conversion/Passes.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Transforms/Passes.h"
#include "mp/Transforms/Tiling.h"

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
} // namespace

void mp::registerOwnDialects(DialectRegistry &registry) {
  registry.insert<MPDialect, KernelDialect>();
  registerTilingInterfaceModels(registry);
}

void mp::registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerOwnDialects(registry);
}

void mp::registerPassesAndPipelines() {
  registerMPAnalysisPasses();
  registerMPTransformsPasses();
  registerMPConversionPasses();
  registerCommonCodegenPasses();
  registerX86CodegenPasses();
  registerNVVMCodegenPasses();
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
