// The body of a linalg op on memrefs, for a vector of iterations.

#ifndef MP_CODEGEN_UTILS_LOCKSTEP_BODY_H
#define MP_CODEGEN_UTILS_LOCKSTEP_BODY_H

#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/Lockstep/Analysis.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::mp {

/// Emits the `lanes` of iterations from `at` on, of which there is at least
/// one. If the op takes pairs, the first is even.
class LockstepBody {
public:
  LockstepBody(Emitter &e, linalg::LinalgOp op,
               const LockstepAnalysis &analysis, Point at, const Lanes &lanes)
      : e(e), op(op), analysis(analysis), at(std::move(at)), lanes(lanes) {}
  virtual ~LockstepBody() = default;

  /// Gives an operand's element a value, so that it is not loaded: a scalar if
  /// it is uniform, and otherwise a vector.
  void setElement(OpOperand &operand, Value value);

  /// Loads the other elements, and computes.
  void emit() { emit(/*combines=*/true); }
  /// The same, without the ops that read a destination: a reduction's steps.
  void emitTerms() { emit(/*combines=*/false); }

  /// The lanes of a value of the body. It is not remembered if it is made from
  /// a scalar, as it may be needed outside the current block.
  Value getVector(Value value);
  Value getResult(OpOperand &dest) {
    return getVector(op.getMatchingYieldValue(&dest)->get());
  }
  void storeResult(OpOperand &dest) {
    storeLanes(Access(dest), getResult(dest), at, lanes);
  }
  /// `emit`, and `storeResult` for each destination.
  void emitAndStore();

protected:
  virtual Value loadLanes(const Access &access, const Point &point,
                          const Lanes &along) {
    return access.load(e, point, along);
  }
  virtual void storeLanes(const Access &access, Value vector,
                          const Point &point, const Lanes &along) {
    access.store(e, vector, point, along);
  }

  Emitter &e;

private:
  void emit(bool combines);
  /// The value in the first lane, unless it is arbitrary.
  Index getIndex(Value value);
  SmallVector<Value> getVectors(ValueRange values);
  SmallVector<Type> getVectorTypes(TypeRange types) const;
  /// The lanes that exist and take the current branch, or null for all.
  Value getActive();

  /// Returns the vectors that `block` yields. It may be null.
  SmallVector<Value> emitBlock(Block *block);
  void emitOp(Operation &inner);
  void emitLoop(scf::ForOp loop);
  void emitBranch(scf::IfOp branch);
  void emitGuard(cf::AssertOp guard);
  /// The elements that the lanes read, if the last index is `index`.
  int64_t countElements(Value index) const;
  Value emitLoad(memref::LoadOp load);
  Value emitRowLoad(memref::LoadOp load);
  Value emitGather(memref::LoadOp load);
  void emitPrefetch(memref::PrefetchOp hint);

  linalg::LinalgOp op;
  const LockstepAnalysis &analysis;
  Point at;
  Lanes lanes;
  IRMapping scalars, vectors;
  /// In a branch that only some lanes take: those lanes.
  Value branchMask;
};

/// The number of the first lane of `mask` that is set.
Index findFirstLane(Emitter &e, Value mask);
/// Whether any lane of `mask` is set.
Value buildAnyOf(Emitter &e, Value mask);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_LOCKSTEP_BODY_H
