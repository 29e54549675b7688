// The packed left operand and the accumulators, as the GEMV kernels use them.

#ifndef MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMVSCRATCH_H
#define MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMVSCRATCH_H

#include "../../Threading/Partition.h"
#include "Gemv.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::mp {

struct GemvScratch {
  Emitter &e;
  const Gemv &gemv;
  int64_t lanes = gemv.problem.lanes;
  const DotInstruction &dot = gemv.problem.dot;
  VectorType accType = dot.getAccType();

  Value loadLhs(Index row, Index k) {
    return broadcast(e, memref::LoadOp::create(e, gemv.lhs, toValues({row, k})),
                     lanes);
  }
  Value loadAcc(Index row, Index column) {
    return vector::LoadOp::create(e, accType, gemv.accs,
                                  toValues({row, gemv.accColumn + column}));
  }
  void storeAcc(Value acc, Index row, Index column) {
    vector::StoreOp::create(e, acc, gemv.accs,
                            toValues({row, gemv.accColumn + column}));
  }
  /// Clears `columns` accumulators of each row, unless they resume.
  void start(Index columns) {
    e.when(gemv.resumes, nullptr, [&] {
      forEachAcc(columns, [&](Index row, Index column) {
        storeAcc(getZero(), row, column);
      });
    });
  }
  void forEachAcc(Index columns, function_ref<void(Index, Index)> body) {
    e.loop(0, gemv.rows, 1, [&](Index row) {
      e.loop(0, columns, lanes, [&](Index column) { body(row, column); });
    });
  }
  Value getZero() { return buildZero(e, accType); }
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMVSCRATCH_H
