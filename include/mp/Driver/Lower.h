// The second stage: mp ops and linalg to the LLVM dialect.

#ifndef MP_DRIVER_LOWER_H
#define MP_DRIVER_LOWER_H

#include "mp/Analysis/Numerics/Contract.h"
#include "mp/Dialect/MP/IR/Schedule.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::mp {

/// Paths of the x86 back end that have never run natively, a bit for each.
using PathSet = uint32_t;

/// How a back end chose to run one op.
struct ChosenSchedule {
  std::string kernel;
  Location location;
  ScheduleAttr schedule;
};

struct LoweredModule {
  OwningOpRef<ModuleOp> module;
  /// One for each kernel.
  std::vector<Contract> contracts;
  /// One for each contraction.
  std::vector<ChosenSchedule> schedules;
  /// Those that the kernels take.
  PathSet paths = 0;
};

/// Sees the op that a pass is about to run on, and may fail that pass.
using PassCheck = std::function<LogicalResult(Operation *)>;
void checkBeforePasses(PassManager &pm, PassCheck check);

/// Runs `mp-to-x86` or `mp-to-nvvm`, as `target` asks, on a copy of `source`,
/// and verifies the result. With MP_VERIFY_EACH set, it verifies after every
/// pass.
FailureOr<LoweredModule> lowerToLLVMDialect(ModuleOp source, StringRef target,
                                            bool checkRanges,
                                            PassCheck check = nullptr);

/// Lowers a copy of `source` only until its sums are emitted, and in silence.
/// If that fails, the log knows no order. Like the kernels, it does without the
/// paths that the self-check has objected to.
SumLog findOrders(ModuleOp source, std::string target);

/// The PTX in what that made, or "" for a CPU.
StringRef getPtx(ModuleOp lowered);

} // namespace mlir::mp

#endif // MP_DRIVER_LOWER_H
