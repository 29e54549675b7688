// The innermost loops of a contraction whose sums stay in the matrix unit.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H

#include "../Problem.h"
#include "Amx.h"

namespace mlir::mp {

/// One run of tiles down a column of the result. Its memrefs are laid out as
/// those of a `TileCall`. `lhs` and `sums` have room for whole squares.
struct MatrixCall {
  Value lhs, rhs, sums;
  /// Where the tile starts in `sums` and in `rhs`.
  Index sumsColumn, rhsColumn, rhsK;
  Index rows, depth;
  /// Whether the sums go on from `sums`, and not from zero.
  Value resumes;
  /// Whether `rhs` is packed weights, which may have to come from memory.
  bool prefetches;
};

/// Tiles of 2 x 2 squares of sums. With two squares of each operand they take
/// all registers, and each square that is loaded is multiplied twice.
class MatrixTiles {
public:
  /// `scratch` is one worker's, and `[kScratchRows, kMatrixSide]` of words.
  MatrixTiles(Emitter &e, const Problem &problem, Value scratch)
      : e(e), problem(problem), scratch(scratch),
        unit(e, problem.multiplier, scratch) {}
  /// After the unit's own scratch memory comes that of `padRhs`.
  static constexpr int64_t kScratchRows =
      MatrixUnit::kScratchRows + 2 * kMatrixSide;

  /// Emits `body`, which may multiply unless it `hasFewRows`.
  void enclose(Value hasFewRows, function_ref<void()> body);

  /// Fills each row of a packed left operand up to a whole square with zeros.
  void padLhs(Value lhs, Index rows, Index depth);
  void multiply(const MatrixCall &call);

private:
  using Pair = std::array<Square, 2>;

  /// Copies the first `rows` of each square above rows of zeros.
  Pair padRhs(const Pair &squares, Index rows);
  void emitTile(const MatrixCall &call, int64_t height, Index row,
                const Pair &edge);

  Emitter &e;
  const Problem &problem;
  Value scratch;
  MatrixUnit unit;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H
