// The choices for one contraction. Passes.td describes them.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_SCHEDULE_H
#define MP_LIB_CODEGEN_NVVM_GEMM_SCHEDULE_H

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Schedule.h"

namespace mlir::mp::nvvm {

struct Schedule : NVVMSchedule {
  /// The op's schedule for `chip`, with defaults for the entries that it lacks.
  static FailureOr<Schedule> get(ContractOp op, StringRef chip = "");

  /// Blocks and warps of half the height and width, as far as they can shrink.
  Schedule halve() const;
  /// This, and the ever smaller ones that the host may take in its place.
  std::vector<Schedule> getChoices(ContractOp op) const;

  int64_t getNumThreads() const;
  /// The type of an operand in shared memory.
  Type getStagedType(ContractOp op, ContractOp::InputPosition side) const;
  /// The part of K that one stage holds.
  int64_t getBlockK(ContractOp op) const;
  int64_t getStageBytes(ContractOp op) const;
  int64_t getSharedBytes(ContractOp op) const;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_SCHEDULE_H
