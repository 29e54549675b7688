// An mpk.contract on memrefs, seen as a batch of M x N x K products.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PROBLEM_H
#define MP_LIB_CODEGEN_X86_GEMM_PROBLEM_H

#include "Operand.h"

namespace mlir::mp {

/// An operand or a result of more elements is taken to come from memory.
inline constexpr int64_t kCachedElements = 2 << 20;
/// One of more is taken to come from beyond L2.
inline constexpr int64_t kNearElements = 1 << 17;

struct Problem {
  Problem(Emitter &e, ContractOp op, const Multiplier &multiplier);

  /// A point with every loop at zero.
  Point getOrigin(Emitter &e) const { return Point(k + 2, e.index(0)); }

  /// Whether the sums differ from the result, or lie otherwise in memory.
  bool needsEpilogue() const;

  ContractOp op;
  const Multiplier &multiplier;
  int64_t lanes;
  Factor lhs, rhs;
  Access dest;
  SmallVector<Access> extras;
  /// A product without an N or an M, such as a dot product, has a loop of one
  /// iteration in their place, which no map uses.
  unsigned k, n, lastM;
  /// `depth` counts steps of the multiplier.
  Index depth, columns;
  LoopGroup rows, batch;
  /// What packing subtracts, and whether the epilogue needs each factor's sums;
  /// see FactorSums.h.
  Value lhsZeroPoint;
  bool sumsLhs, sumsRhs;
};

/// A small matrix is over before the hardware has seen a stream in it. So this
/// prefetches those after `matrix`, as if the batch lay without gaps. It does
/// nothing unless vectors have 512 bits.
void prefetchLaterMatrices(const Problem &problem, const Point &matrix);

/// A rectangle of finished sums.
struct FinishedSums {
  /// `[row, column]`, and the first column of the rectangle.
  Value sums;
  Index sumsColumn;
  Index rows, columns;
  /// `[row]`, if the problem has them.
  Value lhsSums;
  function_ref<Point(Index row)> getRowStart;
  /// The loop that the columns run along.
  unsigned loop;
  /// Whether the code should be short rather than fast.
  bool isBrief = false;
};

/// Runs the epilogue on `block`, and writes the result.
void emitEpilogue(Emitter &e, const Problem &problem,
                  const FinishedSums &block);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_PROBLEM_H
