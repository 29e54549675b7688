// The kernels of a library, compiled for one of its targets.

#ifndef MP_LIB_DRIVER_AOT_VARIANT_H
#define MP_LIB_DRIVER_AOT_VARIANT_H

#include "mp/Driver/Lower.h"

#include <string>
#include <vector>

namespace llvm {
class GlobalVariable;
} // namespace llvm

namespace mlir::mp::aot {

/// As `MpProbe`.
struct Probe {
  std::string objection;
  uint64_t digest = 0;
  llvm::GlobalVariable *table = nullptr;
};

struct Variant {
  /// As the user named it, and as LLVM does.
  std::string target, cpu;
  /// As in `MpVariant`.
  uint64_t features = 0;
  int64_t vectorBits = 0;
  std::vector<ChosenSchedule> schedules;
  std::vector<Contract> contracts;
  /// Its `MpKernelTable`, in the module of the library.
  llvm::GlobalVariable *table = nullptr;
  /// One for each unproven path that it takes.
  std::vector<Probe> probes;
};

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_VARIANT_H
