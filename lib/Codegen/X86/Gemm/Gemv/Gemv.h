// The GEMV kernels. With a small M, packing the right operand would cost more
// than multiplying by it, so they read it once, in place, in memory order.

#ifndef MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMV_H
#define MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMV_H

#include "../Problem.h"

namespace mlir::mp {

struct Gemv {
  const Problem &problem;
  /// `[row, k]`, packed, and `[row, column]`.
  Value lhs, accs;
  Index accColumn;
  /// Whether accumulation continues from `accs`, and not from zero.
  Value resumes;
  /// The first element of the right operand.
  Point origin;
  Index rows, columns, stepsK;
  /// See `Schedule::getSegment` and `Schedule::getGroupSteps`.
  int64_t segment;
  std::optional<int64_t> groupSteps;
  Emitter &e = problem.e;
  const DotInstruction &dot = problem.dot;
  int64_t lanes = problem.lanes;

  /// For an operand that is contiguous along N: updates all accumulators, in
  /// L1, once for every few steps of K. A segment is summed in `segmentAccs`.
  void emitAlongN(Value segmentAccs) const;
  /// The same for so few columns that each update would wait for the one
  /// before: the accumulators of several rows and segments stay in registers.
  void emitNarrow() const;
  static constexpr int64_t kNarrowColumns = 32;
  /// For an operand that is contiguous along K, if the sum may take any order:
  /// dot products, whose lanes run along K.
  void emitDots() const;
  /// The lanes of those. For floats they do not depend on the CPU.
  static int64_t getDotLanes(const Problem &problem);
  /// For one row, and an operand that is contiguous along K: transposes it,
  /// because a dot product across lanes would sum in another order.
  void emitAlongK(Value stage) const;
  /// How many elements of the right operand `stage` must hold.
  static int64_t getStageSize(const Problem &problem);
  /// For up to `mostRows`, and narrow codes that are contiguous along K. `lhs`
  /// and `accs` must have that many rows, and `accs` whole `granule`s.
  void emitCodes(Value stage, int64_t mostRows, int64_t granule) const;
  /// How many i32 its `stage` must hold.
  static int64_t getCodeStageSize(const Problem &problem);

protected:
  Value loadLhs(Index row, Index k) const {
    return broadcast(e, e.load(lhs, {row, k}), lanes);
  }
  Value loadAcc(Index row, Index column) const {
    return loadVector(e, accs, {row, accColumn + column}, lanes);
  }
  void storeAcc(Value acc, Index row, Index column) const {
    e.store(acc, accs, {row, accColumn + column});
  }
  Value getZero() const { return e.zero(dot.getAccType()); }
  /// Clears `width` accumulators of each row, unless they resume.
  void start(Index width) const;
  void forEachAcc(Index width, function_ref<void(Index, Index)> body) const;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_GEMV_GEMV_H
