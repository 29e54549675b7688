// The microkernel: the innermost loops of a contraction. It computes one tile
// of the result, whose accumulators stay in registers.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_MICROKERNEL_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_MICROKERNEL_H

#include "../Packing/Unpacking.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::mp {

/// What a microkernel prefetches of its right operand.
enum class Prefetch : uint8_t {
  None,
  /// What it reads a little later, as no other tile shares these panels.
  Ahead,
  /// Its share of the next column of tiles.
  NextColumn,
  /// Its share of what will be packed next.
  Source
};

inline constexpr int64_t kPaceUnit = 1 << 12;

struct MicrokernelShape {
  int64_t rows, columns, unroll;
  const DotInstruction &dot;
  /// Null if a row of the panels is one step.
  const Unpacker *unpacker;
  Prefetch prefetch;
  /// Whether it finds the least exponent of its right operand.
  bool searches = false;
  /// See `Schedule::getSegment`.
  int64_t segment = 1;
  /// The steps that share a scale, unless all do.
  std::optional<int64_t> scaleGroup = std::nullopt;
  /// Whether each column has its own element of a band.
  bool isDepthwise = false;
};

/// What a microkernel, on vectors or AMX, multiplies down a column of the
/// result.
struct TileOperands {
  /// `[row, k]`, packed; or the elements of a `Band`.
  Value lhs;
  /// `[column / W, k, column % W]`, in a type that `DotInstruction` widens.
  Value rhs;
  /// `[row, column]`: where the accumulators resume from.
  Value accs;
  /// Where the tile starts in `accs` and in `rhs`.
  Index accColumn, rhsColumn, rhsK;
  Index stepsK;
  /// Whether accumulation continues from `accs`, and not from zero.
  Value resumes;
};

struct MicrokernelCall : TileOperands {
  /// Where the accumulators end up. With scales this must be `accs`.
  Value results;
  /// The rows of `lhs` and `accs`. The last tile may run beyond them.
  Index rowBegin, rowEnd;
  /// Where the tile starts in `scales`: `[column / W, group, column % W]` or
  /// null.
  Index scaleColumn, scaleK;
  Value scales = nullptr;
  /// Where in `rhs` the next column of tiles starts. Its prefetching is spread
  /// over all tiles of this column: each step of K covers `pace` elements of a
  /// panel, and the tiles above `rowBegin` have covered `covered`.
  Index nextColumn = getZero(), nextK = getZero();
  Index pace = getZero(), covered = getZero();
  /// For `Prefetch::Source`: `LinePairs::view`. Then `pace` and `covered` count
  /// its pairs, times `kPaceUnit`.
  Value ahead = nullptr;
  /// If the tile searches `rhs`: `WorkerScratch::exponents`.
  Value exponents = nullptr;
  /// The tables of a `Band`.
  Value rowOffsets = nullptr, stepOffsets = nullptr;

private:
  Index getZero() const { return stepsK.getEmitter().index(0); }
};

/// Emits each distinct microkernel of a module once, as a function. That keeps
/// the register allocation of the hot loop apart from the loops around it.
class Microkernels {
public:
  explicit Microkernels(SymbolTable &symbols) : symbols(symbols) {}

  void call(Emitter &e, const MicrokernelShape &shape,
            const MicrokernelCall &call);

private:
  SymbolTable &symbols;
  DenseMap<std::pair<StringAttr, Type>, func::FuncOp> functions;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_MICROKERNEL_H
