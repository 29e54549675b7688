// The paths of the x86 back end that have never run natively: those of AMX.

#ifndef MP_LIB_DRIVER_SELFCHECK_PATHS_H
#define MP_LIB_DRIVER_SELFCHECK_PATHS_H

#include "mp/Codegen/X86/Target.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Driver/Lower.h"

namespace mlir::mp {

struct UnprovenPath {
  /// What a warning calls it.
  StringRef name;
  /// What it needs, and so what a target gives up to avoid it.
  StringRef feature;
  /// Whether a product takes this path, once it is scheduled.
  bool (*isTakenBy)(ContractOp product);
  /// Kernels that take it, as mp/Runtime/Core/Probe.h describes them.
  StringRef (*getProbe)();

  /// The objection to it if its probe fails.
  std::string describeDifference() const;
};

/// Bit i of a `PathSet` stands for path i.
ArrayRef<UnprovenPath> getUnprovenPaths();
SmallVector<const UnprovenPath *> getMembers(PathSet paths);

/// Those that `product` takes on `target`, now that it has its schedule.
PathSet findPaths(ContractOp product, const X86Target &target);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_SELFCHECK_PATHS_H
