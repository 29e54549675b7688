// What the streaming kernels read and write besides the right operand.

#ifndef MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMVSCRATCH_H
#define MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMVSCRATCH_H

#include "../../Threading/Partition.h"
#include "Gemv.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::mp {

struct StreamedScratch {
  Emitter &e;
  const StreamedStrip &strip;
  int64_t lanes = strip.problem.lanes;
  const Multiplier &multiplier = strip.problem.multiplier;
  VectorType sumType = multiplier.getSumType();

  Value loadLhs(Index row, Index k) {
    return broadcast(
        e, memref::LoadOp::create(e, strip.lhs, toValues({row, k})), lanes);
  }
  Value loadSum(Index row, Index column) {
    return vector::LoadOp::create(e, sumType, strip.sums,
                                  toValues({row, strip.sumsColumn + column}));
  }
  void storeSum(Value sum, Index row, Index column) {
    vector::StoreOp::create(e, sum, strip.sums,
                            toValues({row, strip.sumsColumn + column}));
  }
  /// Zeroes `columns` sums of each row, unless they resume.
  void start(Index columns) {
    e.when(strip.resumes, nullptr, [&] {
      forEachSum(columns, [&](Index row, Index column) {
        storeSum(getZero(), row, column);
      });
    });
  }
  void forEachSum(Index columns, function_ref<void(Index, Index)> body) {
    e.loop(0, strip.rows, 1, [&](Index row) {
      e.loop(0, columns, lanes, [&](Index column) { body(row, column); });
    });
  }
  Value getZero() { return buildZero(e, sumType); }
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMVSCRATCH_H
