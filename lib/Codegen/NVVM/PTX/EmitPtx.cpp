// The mp-emit-ptx pass. Upstream's gpu-module-to-binary looks for a CUDA
// toolkit, and its -O pipelines would mostly cost compile time.

#include "mp/Codegen/NVVM/Passes.h"

#include "../Utils/Dialects.h"
#include "NarrowStores.h"
#include "mp/Codegen/NVVM/Target.h"
#include "mp/Codegen/Utils/NarrowFloats.h"
#include "mp/Codegen/Utils/Optimize.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/RunTool.h"

#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

namespace mlir::mp {
#define GEN_PASS_DEF_EMITPTXPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static std::unique_ptr<llvm::TargetMachine> createMachine(StringRef chip,
                                                          StringRef features) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const llvm::Target *nvptx = llvm::TargetRegistry::lookupTarget(triple, error);
  assert(nvptx && "registered above");
  // Then each sum and product says `.rn`, which keeps ptxas from fusing them.
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  return std::unique_ptr<llvm::TargetMachine>(
      nvptx->createTargetMachine(triple, chip, features, options, std::nullopt,
                                 std::nullopt, llvm::CodeGenOptLevel::Less));
}

/// Kernels state no bound on their threads: given one, ptxas spills some.
static LogicalResult markKernels(gpu::GPUModuleOp device) {
  for (auto function : device.getOps<LLVM::LLVMFuncOp>()) {
    if (function.isExternal())
      return emitError(function.getLoc())
             << "a GPU kernel cannot call '" << function.getName() << "'";
    nvvm::markKernel(function);
  }
  return success();
}

static FailureOr<std::string> compile(gpu::GPUModuleOp device,
                                      llvm::TargetMachine &machine) {
  if (failed(markKernels(device)))
    return failure();
  hideFloats(device, isSmallFloat);
  device->setDiscardableAttr(
      LLVM::LLVMDialect::getDataLayoutAttrName(),
      StringAttr::get(device.getContext(),
                      machine.createDataLayout().getStringRepresentation()));
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  forwardDiagnostics(context, device.getLoc());
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(device, context, "mp");
  if (!module)
    return failure();
  module->setTargetTriple(machine.getTargetTriple());
  optimize(*module, machine,
           "function(early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
           "loop-mssa(loop-rotate,licm),early-cse<memssa>,adce,simplifycfg)");

  SmallString<0> ptx;
  llvm::raw_svector_ostream os(ptx);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, os, nullptr,
                                  llvm::CodeGenFileType::AssemblyFile))
    return emitError(device.getLoc(), "this build of LLVM cannot emit PTX");
  passes.run(*module);
  if (context.getDiagHandlerPtr()->HasErrors)
    return failure();
  return nvvm::maskNarrowStores(ptx);
}

namespace {
struct EmitPtxPass : mp::impl::EmitPtxPassBase<EmitPtxPass> {
  using EmitPtxPassBase::EmitPtxPassBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void runOnOperation() override {
    llvm::Expected<NVVMTarget> target = NVVMTarget::get(chip);
    if (!target) {
      emitError(getOperation().getLoc(), toString(target.takeError()));
      return signalPassFailure();
    }
    std::string features = "+ptx" + std::to_string(target->ptxVersion);
    std::unique_ptr<llvm::TargetMachine> machine =
        createMachine(chip, features);
    for (auto device :
         llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>())) {
      FailureOr<std::string> ptx = compile(device, *machine);
      if (failed(ptx))
        return signalPassFailure();
      replaceByBinary(device, *ptx, features, target->capability);
    }
  }

  void replaceByBinary(gpu::GPUModuleOp device, StringRef ptx,
                       StringRef features, int64_t capability) {
    Emitter e(device);
    SmallVector<Attribute> objects;
    auto add = [&](gpu::CompilationTarget format, StringRef bytes) {
      Attribute target = nvvm::getTargetAttr(&getContext(), chip, features);
      objects.push_back(
          gpu::ObjectAttr::get(target, format, e.getStringAttr(bytes)));
    };
    add(gpu::CompilationTarget::Assembly, ptx);
    if (!ptxas.empty()) {
      llvm::Expected<std::string> cubin = runTool(
          "assemble the PTX", {ptxas, "-arch", chip}, "kernels.ptx", ptx.str());
      if (cubin)
        add(gpu::CompilationTarget::Binary, *cubin);
      else
        emitWarning(e.getLoc(), "there is no cubin, so the driver will compile "
                                "the PTX: " +
                                    toString(cubin.takeError()));
    }
    gpu::BinaryOp::create(e, device.getName(), Attribute(), objects)
        ->setDiscardableAttr(kCapabilityAttr, e.getI64IntegerAttr(capability));
    device.erase();
  }
};
} // namespace
