#include "Blocks.h"

#include "../Generic/Layout.h"
#include "Gemv/Gemv.h"
#include "Microkernel/AmxMicrokernel.h"
#include "Packing/Packing.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::mp;

Blocks::Blocks(const Problem &problem, const Schedule &schedule, Regime regime)
    : problem(problem), schedule(schedule), e(problem.e),
      layout(schedule.getRhsLayout(problem.op)),
      segment(schedule.getSegment(problem.op)), fewRows(regime.fewRows),
      extraRows(problem.sumsRhs ? 1 : 0) {
  // In a loop, the operands are themselves tiles of something larger.
  bool isInLoop = problem.op->getParentOfType<LoopLikeOpInterface>();
  bool isAlongN = layout == RhsLayout::AlongN;
  packsRhs = layout != RhsLayout::Panels;
  hasPanels = !packsRhs || layout == RhsLayout::DensePanels;
  packN = isAlongN ? schedule.many.stripN : schedule.getManyRowsGranule();
  prefetchesSource = !hasPanels && segment > 1 && !isInLoop &&
                     (problem.rhs.isInnermost(problem.n) ||
                      problem.rhs.isInnermost(problem.k));
  hasFewRows =
      regime.hasFewRows || fewRows <= extraRows
          ? e.intConstant(e.getI1Type(), regime.hasFewRows.value_or(false))
          : problem.sizeM <= fewRows - extraRows;

  // Even an empty sum has one leaf. Dividing by constants, not by `leafK`, is
  // faster, and lets the planner bound the scratch memory.
  leafK = max(problem.depth, 1);
  if (std::optional<int64_t> group = schedule.getGroupSteps(problem.op)) {
    leaves = ceilDiv(leafK, *group);
    leafK = e.select(hasFewRows, std::max(schedule.few.blockK, *group), *group);
    if (schedule.few.blockK > *group)
      leaves = e.select(hasFewRows, ceilDiv(leaves, 2), leaves);
  }

  // With a shallow K, writing the result costs as much as computing it. Blocks
  // then have few rows, so that their accumulators stay in L1.
  Value isShallow =
      problem.depth <= std::min(schedule.shallowK, schedule.many.blockK);
  blockM =
      e.select(isShallow, std::min(schedule.shallowBlockM, schedule.blockM),
               schedule.blockM);
  prefetchesDest =
      e.both(isShallow, problem.batch.size * problem.sizeM * problem.sizeN >
                            kCachedElements);

  // Packed float weights get no narrow tile: they are seldom narrow, and the
  // first call of a linear layer would have more microkernels to compile.
  endsNarrow = streamsOneRow = e.intConstant(e.getI1Type(), 0);
  if (schedule.tileN != schedule.lanes &&
      (!hasPanels || problem.op.isInteger()))
    endsNarrow = (problem.sizeN + (schedule.tileN - 1)) % schedule.tileN <
                 schedule.lanes;
  if (isAlongN)
    streamsOneRow = e.both(hasFewRows, equal(problem.sizeM + extraRows, 1));
  keepsRhs = e.both(isShallow, problem.sizeM > max(blockM, fewRows));
  granule = e.select(hasFewRows, schedule.getFewRowsGranule(),
                     schedule.getManyRowsGranule());

  // Equal blocks of K cover a leaf.
  Index covered = min(max(problem.depth, 1), leafK);
  Index count = ceilDiv(covered, byRegime(&Blocking::blockK));
  blockK = roundUp(ceilDiv(covered, count), std::max(kBlockMultiple, segment));
  splitsDepth = blockK < problem.depth;

  // A single row uses the other rows' accumulators for more columns, and so
  // reads the right operand in longer runs. In a loop, that would loosen the
  // bound from which the size of the scratch memory is taken.
  Index widening = isInLoop ? e.index(1) : e.select(streamsOneRow, fewRows, 1);
  stripN = byRegime(&Blocking::stripN) * widening;
  // With one block of K no accumulators wait, so all strips share their
  // scratch.
  blockN =
      e.select(splitsDepth, byRegime(&Blocking::blockN) * widening, stripN);
  // A kept NC block has as many elements as a strip with a full block of K.
  slabN = e.select(keepsRhs,
                   max(e.index(schedule.many.blockK) / blockK, 1) *
                       schedule.many.stripN,
                   max(problem.sizeN, 1));
  hasLargeRhs = problem.sizeN * problem.depth > kNearElements;
}

std::pair<Index, Index> BlockPosition::getNext(Index end) const {
  Emitter &e = end.getEmitter();
  Value sameDepth = end < blockColumns.end;
  Value deeper = depth.end < problem.depth;
  return {e.select(sameDepth, end, e.select(deeper, blockColumns.begin, end)),
          e.select(sameDepth, depth.begin, e.select(deeper, depth.end, 0))};
}

namespace {
/// A buffer that holds a share of `size` elements for each worker.
struct Shares {
  Value all;
  Index size;
};
} // namespace

std::function<WorkerScratch(Index)>
mp::allocateWorkerScratch(const Blocks &blocks, Index workers) {
  Emitter &e = blocks.e;
  const Problem &problem = blocks.problem;
  const Schedule &schedule = blocks.schedule;
  int64_t tileN = schedule.tileN;
  auto padColumns = [&](Index limit) {
    return min(limit, roundUp(problem.sizeN, blocks.granule));
  };
  auto allocate = [&](bool isNeeded, Index size, Type type) -> Shares {
    if (!isNeeded)
      return {nullptr, size};
    // Microkernels stride over rows, which the hardware prefetchers follow much
    // further than a stream.
    size = size + e.select(workers > 1, 16 * kWorkerGap, 0);
    return {allocateScratch(workers * size, type), size};
  };

  // AMX takes as many rows at once as steps of K. Strides are padded so that
  // rows do not meet in the same cache sets.
  Index rows = roundUp(min(problem.sizeM, blocks.blockM) + blocks.extraRows,
                       schedule.tileK);
  Index lhsRows = BlockCopy::transposes(problem.lhs, problem.m)
                      ? roundUp(rows, kBlockMultiple)
                      : rows;
  Index lhsStride = blocks.byRegime(&Blocking::blockK) + kBlockMultiple;
  Index rhsColumns =
      padColumns(e.select(blocks.keepsRhs, blocks.slabN, blocks.packN));
  Index rhsPanels = e.select(blocks.hasFewRows, 0, rhsColumns) / tileN;
  Index rhsStride = blocks.blockK * tileN + kBlockMultiple;
  Index sumsStride = padColumns(blocks.blockN) + kBlockMultiple;
  Index slots = SumTree{blocks.leaves}.countSlots();
  Index slotRows = rows + e.select(blocks.streamsOneRow, 0, schedule.tileM);

  Type operandType = problem.multiplier.getOperandType().getElementType();
  Type accType = problem.op.getAccType();
  // The select of two products, and the minimum below, only give the planner
  // tighter bounds on these sizes.
  Shares lhs =
      allocate(true,
               e.select(blocks.hasFewRows,
                        min(lhsRows, kBlockMultiple) *
                            (schedule.few.blockK + kBlockMultiple),
                        lhsRows * (schedule.many.blockK + kBlockMultiple)),
               operandType);
  int64_t slab = schedule.many.blockK * schedule.many.stripN;
  Index rhsBound = roundUp(e.index(slab + slab / tileN), kBlockMultiple);
  Shares rhs = allocate(blocks.packsRhs, min(rhsPanels * rhsStride, rhsBound),
                        operandType);
  Shares sums = allocate(true, slots * slotRows * sumsStride, accType);
  Shares segmentSums = allocate(
      blocks.layout == RhsLayout::AlongN && blocks.segment > 1,
      e.select(blocks.hasFewRows, min(rows, blocks.fewRows) * sumsStride, 0),
      accType);
  Shares lhsSums =
      allocate(problem.sumsLhs, roundUp(rows, kBlockMultiple), accType);
  int64_t stageSize = StreamedStrip::getStageSize(problem);
  Shares stage = allocate(blocks.layout == RhsLayout::AlongK,
                          e.index(stageSize), problem.rhs.getElementType());
  Shares exponents = allocate(problem.multiplier.needsProof(),
                              e.index(kBlockMultiple), e.getI32Type());
  Shares squares = allocate(schedule.usesMatrixUnit(),
                            e.index(MatrixTiles::kScratchRows * kMatrixSide),
                            e.getI32Type());

  return [=, &e, blockK = blocks.blockK](Index worker) -> WorkerScratch {
    auto view = [&](const Shares &buffer, ArrayRef<IndexLike> sizes,
                    ArrayRef<IndexLike> strides) -> Value {
      return buffer.all ? buildView(e, buffer.all, worker * buffer.size, sizes,
                                    strides)
                        : nullptr;
    };
    return {.lhs = view(lhs, {asDynamic(lhsRows), asDynamic(lhsStride)},
                        {asDynamic(lhsStride)}),
            .rhs = view(rhs, {asDynamic(rhsPanels), asDynamic(blockK), tileN},
                        {asDynamic(rhsStride), tileN}),
            .sums = view(
                sums,
                {asDynamic(slots), asDynamic(slotRows), asDynamic(sumsStride)},
                {asDynamic(slotRows * sumsStride), asDynamic(sumsStride)}),
            .lhsSums =
                view(lhsSums, {asDynamic(roundUp(rows, kBlockMultiple))}, {}),
            .segmentSums =
                view(segmentSums, {asDynamic(rows), asDynamic(sumsStride)},
                     {asDynamic(sumsStride)}),
            .stage = view(stage, {stageSize}, {}),
            .exponents = view(exponents, {2}, {}),
            .squares = view(squares, {MatrixTiles::kScratchRows, kMatrixSide},
                            {kMatrixSide})};
  };
}

static int64_t getPanelWidth(Value panels) {
  return cast<MemRefType>(panels.getType()).getShape().back();
}

// A constant stride between the rows of a panel frees the tile's registers.
void mp::guardPanels(Emitter &e, const Problem &problem) {
  Value panels = problem.rhs.getAccess().getMemRef();
  Layout layout(e, panels);
  int64_t row = layout.getRank() - 2;
  e.guard(e.either(equal(layout.getStride(row), getPanelWidth(panels)),
                   e.either(e.dim(panels, row) <= 1, equal(problem.sizeN, 0))),
          "each panel of packed weights must be contiguous");
}

Value mp::viewPanels(Emitter &e, const Problem &problem, const Point &matrix) {
  const Access &access = problem.rhs.getAccess();
  Value panels = access.getMemRef();
  Layout layout(e, panels);
  int64_t row = layout.getRank() - 2, width = getPanelWidth(panels);
  Index offset = layout.getOffset(access.getIndices(e, matrix));
  Index rows = problem.multiplier.swapsFields() ? e.index(problem.op.getDepth())
                                                : e.dim(panels, row);
  return buildView(
      e, layout.getBase(), offset,
      {asDynamic(ceilDiv(problem.sizeN, width)), asDynamic(rows), width},
      {layout.getStride(row - 1), width});
}

Value mp::viewDest(Emitter &e, const Problem &problem, const Point &start) {
  Layout layout(e, problem.dest.getMemRef());
  Index offset = layout.getOffset(problem.dest.getIndices(e, start));
  return buildView(e, layout.getBase(), offset,
                   {asDynamic(problem.sizeM - start[problem.m]),
                    asDynamic(problem.sizeN - start[problem.n])},
                   {layout.getStride(problem.m)});
}
