// What the name of a target stands for.

#ifndef MP_DRIVER_TARGET_H
#define MP_DRIVER_TARGET_H

#include "mp/Codegen/NVVM/Target.h"
#include "mp/Codegen/X86/Target.h"
#include "mp/Reference/TargetModel.h"

#include "mlir/IR/BuiltinOps.h"

#include <optional>

namespace mlir::mp {

struct Target {
  /// Describes "host", an LLVM x86-64 CPU name, or a chip such as "sm_80".
  static llvm::Expected<Target> get(llvm::StringRef name);

  /// Whether this machine has the CPU's features, and the GPU if there is one.
  bool runsHere() const;
  /// With a `source`, the model has the summation orders of its kernels, which
  /// it finds when they are first needed.
  reference::TargetModel getModel(ModuleOp source = nullptr) const;
  /// All about this target and its tools that compiled code depends on.
  std::string getFingerprint() const;

  std::string name;
  /// What runs the object code. With a GPU, that only launches kernels.
  X86Target cpu;
  std::optional<NVVMTarget> gpu;
};

} // namespace mlir::mp

#endif // MP_DRIVER_TARGET_H
