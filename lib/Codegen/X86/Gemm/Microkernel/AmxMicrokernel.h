// The innermost loops of a contraction whose sums stay in the matrix unit.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H

#include "../Problem.h"
#include "Amx.h"

namespace mlir::mp {

/// One run of tiles down a column of the result. Its memrefs are laid out as
/// those of a `MicrokernelCall`. `lhs` and `accs` have room for whole squares.
struct AmxCall {
  Value lhs, rhs, accs;
  /// Where the tile starts in `accs` and in `rhs`.
  Index accColumn, rhsColumn, rhsK;
  Index rows, stepsK;
  /// Whether the sums go on from `accs`, and not from zero.
  Value resumes;
  /// Whether `rhs` is packed weights, which may have to come from memory.
  bool prefetches;
};

/// Tiles of 2 x 2 squares of sums. With two squares of each operand they take
/// all registers, and each square that is loaded is multiplied twice.
class AmxMicrokernel {
public:
  /// `scratch` is one worker's, and `[kScratchRows, kMatrixSide]` of words.
  AmxMicrokernel(Emitter &e, const Problem &problem, Value scratch)
      : e(e), problem(problem), scratch(scratch),
        unit(e, problem.dot, scratch) {}
  /// After the unit's own scratch memory comes that of `padRhs`.
  static constexpr int64_t kScratchRows =
      AmxUnit::kScratchRows + 2 * kMatrixSide;

  /// Emits `body`, which may multiply unless it `isSmallM`.
  void enclose(Value isSmallM, function_ref<void()> body);

  /// Fills each row of a packed left operand up to a whole square with zeros.
  void padLhs(Value lhs, Index rows, Index stepsK);
  void multiply(const AmxCall &call);

private:
  using Pair = std::array<AmxTile, 2>;

  /// Copies the first `rows` of each square above rows of zeros.
  Pair padRhs(const Pair &amxTiles, Index rows);
  void emitTile(const AmxCall &call, int64_t height, Index row,
                const Pair &edge);

  Emitter &e;
  const Problem &problem;
  Value scratch;
  AmxUnit unit;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H
