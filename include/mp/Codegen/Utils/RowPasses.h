// Orders the body of a row program into passes over the columns of a row.

#ifndef MP_CODEGEN_UTILS_ROWPASSES_H
#define MP_CODEGEN_UTILS_ROWPASSES_H

#include "mp/Codegen/Utils/Access.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {

class RowPasses {
public:
  explicit RowPasses(RowsOp op);

  /// Whether `value` differs from column to column.
  bool varies(Value value) const { return varying.contains(value); }

  /// The first pass that can know `value`: how many reductions over the
  /// columns it waits for, one after another.
  int64_t getPass(Value value) const { return passes.lookup(value); }

  /// Whether destination `i` has an element for each row and column.
  bool isElementDest(unsigned i) const;

  /// What one pass over the columns does.
  struct Pass {
    SmallVector<ReduceOp> reductions;
    SmallVector<ReduceRowsOp> rowReductions;
    /// The positions of the destinations that it writes.
    SmallVector<unsigned> dests;
    /// The costly values that it leaves in scratch for later passes.
    SmallVector<Value> kept;
  };
  ArrayRef<Pass> getPasses() const { return list; }

  /// Keeps what is the same in every row, such as widened weights. A thread
  /// runs it once.
  const Pass &getPrologue() const { return prologue; }

  /// Computes the scalars that become known before pass `number`, for the row
  /// that begins at `start`. `scalars` has those of the earlier passes.
  void emitScalars(Emitter &e, int64_t number, const Point &start,
                   IRMapping &scalars) const;

  /// The work for one element, counted in multiply-adds.
  int64_t getCost() const { return cost; }

private:
  Pass &addPass(int64_t pass);
  int64_t estimateCost(Value value, DenseSet<Value> &seen) const;
  void require(Value value, int64_t pass, DenseSet<Value> &seen);

  mutable RowsOp op;
  /// The values that differ from column to column, and from row to row.
  DenseSet<Value> varying, perRow;
  DenseMap<Value, int64_t> passes;
  Pass prologue;
  SmallVector<Pass, 3> list;
  /// The pass that first computes a value, and the values that are kept.
  DenseMap<Value, int64_t> computedIn;
  DenseSet<Value> kept;
  int64_t cost = 0;
};

/// The loops and passes of a row program, which both back ends start from.
struct RowDims {
  RowDims(Emitter &e, RowsOp op);

  Value getYielded(unsigned dest) {
    return op.getBody()->getTerminator()->getOperand(dest);
  }
  /// The elements of the inputs that do not vary along the row at `start`.
  IRMapping loadScalars(const Point &start);

  Emitter &e;
  RowsOp op;
  RowPasses passes;
  unsigned column;
  Index columns;
  LoopGroup rows;
};

/// Replaces a copy of scalars by a row program, and one of complex numbers or
/// vectors by linalg. Bufferization copies a tensor where it cannot use it in
/// place.
void makeRowProgram(memref::CopyOp copy);
/// The scalar that `op` writes to all of a memref, if that is all it does.
Value matchFilledScalar(linalg::LinalgOp op);
/// Replaces `op` by a row program, if it fills several rows of a memref with
/// one scalar.
void makeFillRowProgram(linalg::LinalgOp op);

/// If `op` is pointwise and reads an input across its rows, replaces it by
/// linalg, for which each target transposes tiles. Returns whether it did.
bool leaveToTiles(RowsOp op);

/// The inputs of `op`, which is on memrefs, and then its destinations.
SmallVector<Access> getAccesses(RowsOp op);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_ROWPASSES_H
