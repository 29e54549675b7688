// The cache blocks of one call of a contraction, and their scratch memory.

#ifndef MP_LIB_CODEGEN_X86_GEMM_BLOCKS_H
#define MP_LIB_CODEGEN_X86_GEMM_BLOCKS_H

#include "../Threading/Partition.h"
#include "mp/Support/SumTree.h"

namespace mlir::mp {

/// Which calls read the right operand in place.
struct Regime {
  int64_t fewRows;
  /// Whether all calls that get here do, or none, if that is known.
  std::optional<bool> hasFewRows = std::nullopt;
};

/// What a schedule means for the sizes that a call has.
struct Blocks {
  Blocks(const Problem &problem, const Schedule &schedule, Regime regime)
      : problem(problem), schedule(schedule), regime(regime) {}

  const Problem &problem;
  const Schedule &schedule;
  Regime regime;
  Emitter &e = problem.e;

  RhsLayout layout = schedule.getRhsLayout(problem.op);
  bool packsRhs = layout != RhsLayout::Panels;
  bool hasPanels = !packsRhs || layout == RhsLayout::DensePanels;
  int64_t segment = schedule.getSegment(problem.op);
  /// The row of ones that sums the right operand.
  int64_t extraRows = problem.sumsRhs ? 1 : 0;

  int64_t fewRows = regime.fewRows;
  Value hasFewRows = checkFewRows();
  /// The steps whose sums are a leaf of the tree, and the number of those. A
  /// leaf is a group, or a block of two.
  Index leafK = getLeafDepth();
  Index leaves = countLeaves();
  /// With so short a K, writing the result costs as much as computing it. So
  /// blocks have few rows, whose sums stay in L1.
  Value isShallow =
      problem.depth <= std::min(schedule.shallowK, schedule.many.blockK);
  Index blockM =
      e.select(isShallow, std::min(schedule.shallowBlockM, schedule.blockM),
               schedule.blockM);
  Value prefetchesDest = e.both(isShallow, hasLargeDest());
  /// Whether the last column of tiles is one vector wide.
  Value endsNarrow = hasNarrowEnd();
  Value streamsOneRow =
      layout == RhsLayout::AlongN
          ? e.both(hasFewRows, equal(problem.sizeM + extraRows, 1))
          : e.intConstant(e.getI1Type(), 0);
  /// Whether shallow blocks share a packed slab of the right operand.
  Value keepsRhs = e.both(isShallow, problem.sizeM > max(blockM, fewRows));

  Index granule = e.select(hasFewRows, schedule.getFewRowsGranule(),
                           schedule.getManyRowsGranule());
  Index blockK = balanceDepth();
  Value splitsDepth = blockK < problem.depth;
  Index stripN = byRegime(&Blocking::stripN) * getWidening();
  /// With one block of K no sums wait, so each strip reuses the same scratch.
  Index blockN = e.select(splitsDepth,
                          byRegime(&Blocking::blockN) * getWidening(), stripN);
  /// A slab has the elements of a strip that is a whole block deep.
  Index slabN = e.select(keepsRhs,
                         max(e.index(schedule.many.blockK) / blockK, 1) *
                             schedule.many.stripN,
                         max(problem.sizeN, 1));
  /// The columns that are packed at once: as few as will read memory well, so
  /// that the tiles find them in L1.
  int64_t packN = layout == RhsLayout::AlongN ? schedule.many.stripN
                                              : schedule.getManyRowsGranule();
  /// Whether tiles can prefetch what is packed next, and whether that is
  /// needed.
  bool prefetchesSource = canPrefetchSource();
  Value hasLargeRhs = problem.sizeN * problem.depth > kNearElements;

  Index byRegime(int64_t Blocking::*size) const {
    return e.select(hasFewRows, schedule.few.*size, schedule.many.*size);
  }

private:
  Value checkFewRows() const;
  bool canPrefetchSource() const;
  Index getLeafDepth() const;
  /// Even an empty sum has one.
  Index countLeaves() const;
  /// The size of equal blocks that cover a leaf.
  Index balanceDepth() const;
  /// Whether the result is too large to stay in the cache.
  Value hasLargeDest() const;
  Value hasNarrowEnd() const;
  /// A single row has room for the sums of as many more columns as it has fewer
  /// rows, and reads the right operand in runs that much longer.
  Index getWidening() const;
};

/// Where the loop nest stands.
struct BlockPosition {
  const Problem &problem;
  /// The batch loops are set, and the others are zero.
  Point matrix;
  Span slab, rows, blockColumns, depth;

  Point getRowStart(Index row) const {
    return problem.rows.place(matrix, rows.begin + row);
  }
  /// The right operand at column `n`, and step `k` of the block.
  Point locateRhs(Index n, Index k) const {
    return advance(advance(matrix, problem.n, n), problem.k, depth.begin + k);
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
  Value sums;
  /// `[row]`.
  Value lhsSums;
  /// `[row, column]`, for `StreamedStrip::emitAlongN`.
  Value segmentSums;
  /// For `StreamedStrip::emitAlongK`.
  Value stage;
  /// For `BlockPacker::cannotFlush`.
  Value exponents;
  /// For `MatrixTiles`.
  Value squares;
};

/// Allocates the scratch memory of all workers.
class ContractionScratch {
public:
  ContractionScratch(const Blocks &blocks, Index workers);

  WorkerScratch view(Index worker) const;

private:
  struct Buffer {
    Value all;
    /// Of one worker's share.
    Index size;
  };
  std::optional<Buffer> allocate(bool isNeeded, Index size, Type type) const;

  const Blocks &blocks;
  Index workers;
  /// The matrix unit takes as many rows at once as steps, so it rounds them up.
  Index rows, lhsRows, lhsStride, rhsPanels, rhsPanelStride, sumsStride;
  Index slots, slotRows;
  std::optional<Buffer> lhs, rhs, sums, lhsSums, segmentSums, stage, exponents,
      squares;
};

/// The panels of the right operand that `matrix` reads, as `[column / W, row,
/// column % W]`.
Value viewPanels(Emitter &e, const Problem &problem, const Point &matrix);
/// Checks that the rows of each panel are adjacent, as that view assumes.
void guardPanels(Emitter &e, const Problem &problem);

/// The result from `start` on, in the type of a slot of `WorkerScratch::sums`.
Value viewDest(Emitter &e, const Problem &problem, const Point &start);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_BLOCKS_H
