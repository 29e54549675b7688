#include "mp/Driver/Target.h"

#include "mp/Driver/Lower.h"
#include "mp/Runtime/CUDA/Cuda.h"

#include "llvm/Support/Chrono.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::mp;

llvm::Expected<Target> Target::get(llvm::StringRef name) {
  Target target;
  target.name = name;
  if (NVVMTarget::claims(name)) {
    if (llvm::Error error = NVVMTarget::get(name).moveInto(target.gpu))
      return error;
    name = NVVMTarget::kHostCpu;
  }
  if (llvm::Error error = X86Target::get(name).moveInto(target.cpu))
    return error;
  return target;
}

bool Target::runsHere() const {
  return cpu.getFeaturesMissingOnHost().empty() &&
         (!gpu || ::mp::runtime::getCudaCapability(0) >= gpu->capability);
}

reference::TargetModel Target::getModel(ModuleOp source) const {
  reference::TargetModel model = {.fusesMultiplyAdd = gpu || cpu.hasFma(),
                                  .reordersSums = gpu.has_value()};
  if (source)
    model.findOrders =
        [source, target = name,
         sums = std::make_shared<std::optional<SumLog>>()](Operation *op) {
          if (!*sums)
            *sums = findOrders(source, target);
          return (*sums)->getOrders(op);
        };
  return model;
}

std::string Target::getFingerprint() const {
  if (!gpu)
    return (cpu.getCpu() + " " + cpu.getFeatureString()).str();
  std::string ptxas = findPtxas();
  llvm::sys::fs::file_status status;
  std::ignore = llvm::sys::fs::status(ptxas, status);
  return llvm::formatv(
      "sm_{0} {1} {2}", gpu->capability, ptxas,
      status.getLastModificationTime().time_since_epoch().count());
}
