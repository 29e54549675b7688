// The choices for one contraction. Passes.td describes them.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_SCHEDULE_H
#define MP_LIB_CODEGEN_NVVM_GEMM_SCHEDULE_H

#include "mp/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::mp::nvvm {

enum class TileKind : uint8_t { Mma, Fma };

struct Schedule {
  /// The op's `mp.schedule`, with defaults for the entries that it lacks.
  static FailureOr<Schedule> get(ContractOp op);
  void write(ContractOp op) const;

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

  TileKind tile = TileKind::Fma;
  int64_t blockM = 0, blockN = 0, warpM = 0, warpN = 0, stages = 0;
  int64_t minBlocks = 0, fewRows = 0;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_SCHEDULE_H
