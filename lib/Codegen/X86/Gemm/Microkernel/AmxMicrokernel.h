// The microkernel whose accumulators stay in AMX registers.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMXMICROKERNEL_H

#include "../Problem.h"
#include "Amx.h"
#include "Microkernel.h"

namespace mlir::mp {

/// `lhs` and `accs` are padded to AMX tiles.
struct AmxCall : TileOperands {
  Index rows;
  /// Whether `rhs` is packed weights, which may have to come from memory.
  bool prefetches;
};

/// Keeps 2 x 2 AMX tiles of accumulators. With two tiles of each operand that
/// takes all registers, and each tile that is loaded is multiplied twice.
class AmxMicrokernel {
public:
  /// `scratch` is one worker's, and `[kScratchRows, kAmxSide]` of packed
  /// i32.
  AmxMicrokernel(Emitter &e, const Problem &problem, Value scratch)
      : e(e), problem(problem), scratch(scratch),
        unit(e, problem.dot, scratch) {}
  /// After the unit's own scratch memory comes that of `padRhs`.
  static constexpr int64_t kScratchRows = AmxUnit::kScratchRows + 2 * kAmxSide;

  /// Emits `body`, which may multiply unless it `isSmallM`.
  void enclose(Value isSmallM, function_ref<void()> body);

  /// Pads each row of a packed left operand with zeros, up to a whole AMX tile.
  void padLhs(Value lhs, Index rows, Index stepsK);
  void multiply(const AmxCall &call);

private:
  using Pair = std::array<AmxTile, 2>;

  /// Copies the first `rows` of each tile, and pads the copy with zeros.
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
