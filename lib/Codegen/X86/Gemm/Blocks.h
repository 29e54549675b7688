// The cache blocks of one call of a contraction, and their scratch memory.

#ifndef MP_LIB_CODEGEN_X86_GEMM_BLOCKS_H
#define MP_LIB_CODEGEN_X86_GEMM_BLOCKS_H

#include "Convolution/Band.h"
#include "mp/Support/SumTree.h"

namespace mlir::mp {

/// Which calls have a small M, and so read the right operand in place.
struct Regime {
  int64_t maxSmallM;
  /// Whether all calls that get here have one, or none, if that is known.
  std::optional<bool> isSmallM = std::nullopt;
};

/// What a schedule means for the sizes that a call has.
struct Blocks {
  /// Emits the run-time choices and sizes.
  Blocks(const Problem &problem, const Schedule &schedule, Regime regime);

  Index byRegime(int64_t Blocking::*size) const {
    return e.select(isSmallM, schedule.few.*size, schedule.many.*size);
  }

  const Problem &problem;
  const Schedule &schedule;
  Emitter &e;

  RhsLayout layout;
  bool packsRhs, hasPanels;
  /// Whether microkernels can prefetch what is packed next.
  bool prefetchesSource;
  int64_t segment, maxSmallM;
  /// 1 if a row of ones sums the right operand.
  int64_t extraRows;
  /// The columns that are packed at once: as few as will read memory well, so
  /// that the microkernels find them in L1.
  int64_t packN;

  Value isSmallM, streamsOneRow, hasBlocksOfK, prefetchesDest, hasLargeRhs;
  /// Whether the last column of tiles is one vector wide.
  Value endsNarrow;
  /// Whether all blocks of rows share the packed right operand of an NC block.
  Value keepsRhs;
  /// The steps of K in a leaf of the `SumTree`, and the number of leaves. A
  /// leaf is a group of the blocked order, or two groups in a transposed GEMV.
  Index leafK = unset(e), leaves = e.index(1);
  Index blockM = unset(e), blockK = unset(e);
  Index stripN = unset(e), blockN = unset(e), blockNC = unset(e);
  /// Blocks of columns are multiples of this.
  Index granule = unset(e);
  /// Of a convolution.
  std::optional<BandLayout> band;
};

/// Where the loop nest stands.
struct BlockPosition {
  const Problem &problem;
  /// The batch loops are set, and the others are zero.
  Point matrix;
  Span ncBlock, rows, blockColumns, steps;

  Point getRowStart(Index row) const {
    return problem.rows.place(matrix, rows.begin + row);
  }
  /// The right operand at column `n`, and step `k` of the block.
  Point locateRhs(Index n, Index k) const {
    return advance(advance(matrix, problem.n, n), problem.k, steps.begin + k);
  }
  /// The column and the k at which the right operand is read next, after the
  /// columns up to `end`.
  std::pair<Index, Index> getNext(Index end) const;
};

/// One worker's scratch memory. What a contraction does not need is null.
struct WorkerScratch {
  /// `[row, k]` and `[column / tileN, k, column % tileN]`, packed.
  Value lhs, rhs;
  /// `[slot, row, column]`: the stack of a `SumTree`. A slot has a tile's rows
  /// to spare.
  Value accs;
  /// `[row]`.
  Value lhsSums;
  /// `[row, column]`, for `Gemv::emitAlongN`.
  Value segmentAccs;
  /// For `Gemv::emitAlongK`.
  Value stage;
  /// For `BlockPacker::cannotFlush`.
  Value exponents;
  /// For `AmxMicrokernel`.
  Value amxTiles;
  /// Of a convolution: its band, `lhs` as elements for `Band::pack`, and
  /// `[column, row]` for `writeResults`.
  BandScratch band;
  Value lhsElements, transposed;
};

/// Allocates the scratch memory of all workers. Returns a function that emits
/// the views of one worker's share.
std::function<WorkerScratch(Index worker)>
allocateWorkerScratch(const Blocks &blocks, Index workers);

/// The panels of the right operand that `matrix` reads, as `[column / W, row,
/// column % W]`.
Value viewPanels(Emitter &e, const Problem &problem, const Point &matrix);
/// Checks that the rows of each panel are adjacent, as that view assumes.
void guardPanels(Emitter &e, const Problem &problem);

/// The result from `start` on, in the type of a slot of `WorkerScratch::accs`.
Value viewDest(Emitter &e, const Problem &problem, const Point &start);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_BLOCKS_H
