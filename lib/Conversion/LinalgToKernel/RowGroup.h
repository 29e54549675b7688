// Finds the linalg ops that can run as one row program.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_ROWGROUP_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_ROWGROUP_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::mp {

/// Whether `op` is of a form that a row program can hold.
bool fitsRowProgram(linalg::LinalgOp op);

/// Whether `op` is a float sum that says `reassoc`, and whose last loop is the
/// last of its result. The gradients of a norm's parameters are.
bool sumsRowsFreely(linalg::LinalgOp op);

/// Whether the reduction `op` is better off as an `mpk.reduce_rows`, on a
/// target where that may combine any loops.
bool prefersReducingRows(linalg::LinalgOp op);

/// A tensor that an op reads or makes, and the indices of its dimensions whose
/// size is not 1. Those are the same for every alias of the tensor.
struct TensorAccess {
  Value tensor;
  SmallVector<AffineExpr> position;
  /// For each of those dimensions, the loop that has its size, or null.
  SmallVector<AffineExpr> spans;
};

/// Ops of one block that share their loops: some over rows, then one over
/// columns.
class RowGroup {
public:
  /// For each loop of a member, a loop of the group, or 0 if its size is 1.
  using Loops = SmallVector<AffineExpr>;

  /// Gathers all that can join `seed`, which must fit a row program. Without
  /// `fixedOrders`, the group is empty if the seed reduces loops that are
  /// neither all rows nor the columns.
  RowGroup(linalg::LinalgOp seed, bool fixedOrders);

  unsigned getNumLoops() const { return numLoops; }
  AffineExpr getColumnLoop() const;

  /// In the order of their block.
  SmallVector<linalg::LinalgOp> getMembers() const;
  const Loops &getLoops(Operation *member) const {
    return members.find(member)->second.loops;
  }
  /// Where the group's loops access an operand of a member.
  AffineMap getMap(OpOperand &operand) const;
  /// A dimension of `operand` that has the size of `loop`. Its map cannot tell,
  /// as a window `o + k` reads `k` once a loop `o` of size 1 is dropped.
  std::optional<unsigned> findSpannedDim(OpOperand &operand,
                                         AffineExpr loop) const;
  bool reducesRows(linalg::LinalgOp member) const;
  bool contains(Operation *op) const { return members.contains(op); }

  /// Whether anything but a member uses `value`, itself or through an alias.
  bool escapes(Value value) const;

  /// The other ops, between the first member and the last, that wait for a
  /// member. Fails if they could not run after the whole group.
  FailureOr<SmallVector<Operation *>> findDependents() const;

private:
  struct Member {
    Loops loops;
    SmallVector<TensorAccess> accesses;
  };

  std::optional<Loops> matchLoops(linalg::LinalgOp op) const;
  bool coversLoops(linalg::LinalgOp op, const Loops &loops) const;
  bool canReduceRows(linalg::LinalgOp op, const Loops &loops) const;
  bool hasConsistentAccesses() const;
  bool isCandidate(Operation *op) const;
  void add(linalg::LinalgOp op, const Loops &loops);
  bool tryToAdd(linalg::LinalgOp op, const Loops &loops);
  void tryToAddWithUser(linalg::LinalgOp op);
  SetVector<Operation *> findNeighbours() const;
  void grow();
  void reconsiderAround(Operation *member);

  MLIRContext *context;
  bool fixedOrders;
  /// Whether the reductions run over rows and columns as over one long row.
  bool isFlat = false;
  unsigned numLoops = 0;
  llvm::MapVector<Operation *, Member> members;
  /// The ops within `kFusionReach` of the seed, numbered in their order.
  DenseMap<Operation *, int64_t> places;
  /// Ops that could not join, and around which nothing has changed since.
  DenseSet<Operation *> refused;
  /// The tensors that the members read or make.
  DenseSet<Value> accessed;
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_ROWGROUP_H
