// Moves a part of a linalg body into an op of its own.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_BODYSLICE_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_BODYSLICE_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::mp {

/// Loops of a linalg op, outermost first, that become one.
using JoinedLoops = SmallVector<unsigned>;

/// What the body of a linalg op does to compute one value.
class BodySlice {
public:
  BodySlice(linalg::LinalgOp op, Value root, bool countsUnitLoops = false);

  Value getRoot() const { return root; }
  /// Whether it needs neither the destination nor a region.
  bool isMovable() const { return movable; }
  bool variesWith(unsigned loop) const { return loops[loop]; }
  /// Whether it reads with `tensor.extract`, and has no tensor among its
  /// inputs.
  bool isGather() const;
  /// An input that varies with every loop that the value varies with.
  OpOperand *getLargestInput() const;
  /// Whether each index of its inputs is a loop or 0.
  bool hasPlainMaps() const;
  /// Whether it computes one index from the positions in both loops.
  bool joins(unsigned outer, unsigned inner) const;

  /// A tensor of the values, with a dimension for each of `dims`. `sizes` are
  /// those of the op's loops. The value must not vary with any other loop.
  Value materialize(Emitter &e, ArrayRef<JoinedLoops> dims,
                    ArrayRef<Index> sizes) const;
  /// For a value that the body computes from elements at one position, which
  /// may be in a window: the input that has all of that position. Else null.
  OpOperand *getWindowedInput() const;
  /// A tensor of the values, with the sizes of that input.
  Value materializeLike(Emitter &e, OpOperand *input) const;

private:
  IRMapping mapInputs(ValueRange elements) const;
  void add(Value value);
  Value build(Emitter &e, ArrayRef<JoinedLoops> dims,
              ArrayRef<Index> sizes) const;

  mutable linalg::LinalgOp op;
  Value root;
  /// Each comes after those that it uses.
  SetVector<Operation *> ops;
  SetVector<OpOperand *> tensors, scalars;
  /// Loops of size 1 are among them only with `countsUnitLoops`. A gather then
  /// has them all, since its position in such a loop has been folded to 0.
  llvm::SmallBitVector loops;
  bool movable = true;
};

/// The dimensions that a reshape joins, if each of `dims` has one for each of
/// its loops.
SmallVector<ReassociationIndices> getReassociation(ArrayRef<JoinedLoops> dims);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_BODYSLICE_H
