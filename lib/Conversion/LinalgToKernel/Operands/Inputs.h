// Follows an input of a contraction back through the ops that only move it.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_INPUTS_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_INPUTS_H

#include "mp/Support/Linalg.h"

namespace mlir::mp {

using Position = SmallVector<AffineExpr>;

/// A tensor, and where the loops of the `mpk.contract` read it.
struct Input {
  Value tensor;
  Position position;
  /// Whether another op reads it too, or a tensor that was moved from it.
  bool isShared = false;

  bool uses(unsigned loop) const {
    return llvm::any_of(
        position, [&](AffineExpr expr) { return expr.isFunctionOfDim(loop); });
  }
};

Value stripCasts(Value tensor);

/// The loops of `op` when it computes the element at `position`. Reduction
/// loops are left null.
Position getLoopsAt(linalg::LinalgOp op, ArrayRef<AffineExpr> position);

/// Positions are written in the loops of the result, then `k`, and then any
/// taps: the reduction loops that `k` joins, if there are several.
class InputReader {
public:
  /// Emits sizes and views before `op`.
  explicit InputReader(Operation *op) : e(op) {}

  /// A constant, or a symbol that stands for `size`.
  AffineExpr toExpr(Index size);
  /// The position in one dimension that joins dimensions of `sizes`.
  AffineExpr linearize(ArrayRef<AffineExpr> position, ArrayRef<Index> sizes);

  static Input read(linalg::LinalgOp op, OpOperand *operand,
                    ArrayRef<AffineExpr> loops);
  /// The source of a linalg op that merely moves, or extends, its elements.
  std::optional<Input> undoMove(const Input &input, bool allowExtension);
  /// The source of a reshape. Of the sizes that it has joined, all but the
  /// outermost must be static.
  std::optional<Input> undoReshape(const Input &input);

  Input undoMoves(Input input, bool allowExtension);
  /// The same, through reshapes too.
  Input undoAll(Input input, bool allowExtension);

  /// Reshapes `input` so that a dimension which is indexed by `row * length +
  /// rest` becomes two, as those of flat weights must. `operand` is what the
  /// product reads, whose static sizes show that `rest` is below `length`.
  Input split(Input input, const Input &operand);

  /// Reshapes `input` so that one loop indexes a dimension wherever it can, and
  /// writes any taps that remain in terms of `k`.
  Input join(Input input);

  /// If a filter has its taps innermost, but not in their order, neither K nor
  /// N would be contiguous. This then gives a copy with N innermost.
  Input transposeIfScattered(const Input &filter);

  Emitter e;
  SmallVector<Value> symbols;
  unsigned k = 0;
  SmallVector<Index> tapSizes;

private:
  bool areTaps(ArrayRef<AffineExpr> position) const;
  AffineExpr findLoop(const Input &input, size_t begin, size_t end) const;
  Position getTapsOfK();
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_INPUTS_H
