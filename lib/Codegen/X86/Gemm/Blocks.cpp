#include "Blocks.h"

#include "../Generic/Layout.h"
#include "Convolution/Results.h"
#include "Gemv/Gemv.h"
#include "Microkernel/AmxMicrokernel.h"
#include "Packing/Packing.h"
#include "mp/Codegen/Utils/Storage.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::mp;

Blocks::Blocks(const Problem &problem, const Schedule &schedule, Regime regime)
    : problem(problem), schedule(schedule), e(problem.e),
      layout(schedule.getRhsLayout(problem.op)),
      segment(schedule.getSegment(problem.op)), maxSmallM(regime.maxSmallM),
      extraRows(problem.sumsRhs ? 1 : 0) {
  // In a loop, the operands are themselves tiles of something larger.
  bool isInLoop = problem.op->getParentOfType<LoopLikeOpInterface>();
  bool isAlongN = layout == RhsLayout::AlongN;
  packsRhs = layout != RhsLayout::Panels;
  hasPanels = !packsRhs || layout == RhsLayout::DensePanels;
  packN = isAlongN ? schedule.many.stripN : schedule.getLargeMGranule();
  prefetchesSource = !hasPanels && segment > 1 && !isInLoop &&
                     !problem.op.isDepthwise() &&
                     (problem.rhs.isInnermost(problem.n) ||
                      problem.rhs.isInnermost(problem.k));
  isSmallM = regime.isSmallM || maxSmallM <= extraRows
                 ? e.boolConstant(regime.isSmallM.value_or(false))
                 : problem.sizeM <= maxSmallM - extraRows;

  // Even an empty sum has one leaf. Dividing by constants, not by `leafK`, is
  // faster, and lets the planner bound the scratch memory.
  leafK = max(problem.stepsK, 1);
  if (std::optional<int64_t> group = schedule.getGroupSteps(problem.op)) {
    leaves = ceilDiv(leafK, *group);
    leafK = e.select(isSmallM, std::max(schedule.few.blockK, *group), *group);
    if (schedule.few.blockK > *group)
      leaves = e.select(isSmallM, ceilDiv(leaves, 2), leaves);
  }

  // With a shallow K, writing the result costs as much as computing it. Blocks
  // then have few rows, so that their accumulators stay in L1.
  Value isShallow =
      problem.stepsK <= std::min(schedule.shallowK, schedule.many.blockK);
  blockM =
      e.select(isShallow, std::min(schedule.shallowBlockM, schedule.blockM),
               schedule.blockM);
  prefetchesDest =
      e.both(isShallow, problem.batch.size * problem.sizeM * problem.sizeN >
                            kCachedElements);

  // Packed float weights get no narrow tile: they are seldom narrow, and the
  // first call of a linear layer would have more microkernels to compile.
  endsNarrow = streamsOneRow = e.boolConstant(false);
  if (schedule.tileN != schedule.lanes &&
      (!hasPanels || problem.op.isInteger()))
    endsNarrow = (problem.sizeN + (schedule.tileN - 1)) % schedule.tileN <
                 schedule.lanes;
  if (isAlongN)
    streamsOneRow = e.both(isSmallM, equal(problem.sizeM + extraRows, 1));
  keepsRhs = e.both(isShallow, problem.sizeM > max(blockM, maxSmallM));
  granule = e.select(isSmallM, schedule.getSmallMGranule(),
                     schedule.getLargeMGranule());

  // Equal blocks of K cover a leaf.
  Index covered = min(max(problem.stepsK, 1), leafK);
  Index count = ceilDiv(covered, byRegime(&Blocking::blockK));
  blockK = roundUp(ceilDiv(covered, count), std::max(kBlockMultiple, segment));
  hasBlocksOfK = blockK < problem.stepsK;

  // A single row uses the other rows' accumulators for more columns, and so
  // reads the right operand in longer runs. In a loop, that would loosen the
  // bound from which the size of the scratch memory is taken.
  Index widening =
      isInLoop ? e.index(1) : e.select(streamsOneRow, maxSmallM, 1);
  stripN = byRegime(&Blocking::stripN) * widening;
  // With one block of K no accumulators wait, so all strips share their
  // scratch.
  blockN =
      e.select(hasBlocksOfK, byRegime(&Blocking::blockN) * widening, stripN);
  // A kept NC block has as many elements as a strip with a full block of K.
  blockNC = e.select(keepsRhs,
                     max(e.index(schedule.many.blockK) / blockK, 1) *
                         schedule.many.stripN,
                     max(problem.sizeN, 1));
  hasLargeRhs = problem.sizeN * problem.stepsK > kNearElements;
  if (problem.op.isConvolution())
    band.emplace(problem, schedule);
}

std::pair<Index, Index> BlockPosition::getNext(Index end) const {
  Emitter &e = end.getEmitter();
  Value staysAtK = end < blockColumns.end;
  Value hasMoreK = steps.end < problem.stepsK;
  return {e.select(staysAtK, end, e.select(hasMoreK, blockColumns.begin, end)),
          e.select(staysAtK, steps.begin, e.select(hasMoreK, steps.end, 0))};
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
    // A band grows with K, however few results there are.
    if (blocks.band)
      size = e.select(
          min(min(problem.batch.size, problem.sizeM), problem.sizeN) > 0, size,
          0);
    // Microkernels stride over rows, which the hardware prefetchers follow much
    // further than a stream.
    size = size + e.select(workers > 1, 16 * kWorkerGap, 0);
    return {allocateScratch(type, workers * size), size};
  };

  // AMX takes as many rows at once as steps of K. Strides are padded so that
  // rows do not meet in the same cache sets.
  Index rows = roundUp(min(problem.sizeM, blocks.blockM) + blocks.extraRows,
                       schedule.tileK);
  // Some kernels round the rows up to whole tiles.
  const std::optional<BandLayout> &band = blocks.band;
  if (band)
    rows = roundUp(rows + band->spareRows, kBlockMultiple);
  else if (blocks.layout == RhsLayout::Codes)
    rows = max(rows, blocks.maxSmallM);
  Index lhsRows = BlockCopy::transposes(problem.lhs, problem.m)
                      ? roundUp(rows, kBlockMultiple)
                      : rows;
  Index lhsStride = blocks.byRegime(&Blocking::blockK) + kBlockMultiple;
  Index rhsColumns =
      padColumns(e.select(blocks.keepsRhs, blocks.blockNC, blocks.packN));
  Index rhsPanels = e.select(blocks.isSmallM, 0, rhsColumns) / tileN;
  Index rhsStride = blocks.blockK * tileN + kBlockMultiple;
  Index accStride = padColumns(blocks.blockN) + kBlockMultiple;
  Index slots = SumTree{blocks.leaves}.countSlots();
  Index slotRows = rows + e.select(blocks.streamsOneRow, 0, schedule.tileM);

  Type operandType = problem.dot.getOperandType().getElementType();
  Type accType = problem.op.getAccType();
  // The select of two products, and the minimum below, only give the planner
  // tighter bounds on these sizes.
  Shares lhs =
      allocate(!band,
               e.select(blocks.isSmallM,
                        min(lhsRows, kBlockMultiple) *
                            (schedule.few.blockK + kBlockMultiple),
                        lhsRows * (schedule.many.blockK + kBlockMultiple)),
               operandType);
  // A band is packed element by element, and multiplied step by step.
  Value lhsBytes;
  if (band && !readsBand(problem.op)) {
    Shares bytes =
        allocate(true, lhs.size * getByteSize(operandType), e.getI8Type());
    lhs.size = bytes.size / getByteSize(operandType);
    lhsBytes = bytes.all;
  }
  auto viewLhsAs = [&](Type type, int64_t perStep) -> Value {
    return memref::ViewOp::create(
        e, MemRefType::get(ShapedType::kDynamic, type), lhsBytes, e.index(0),
        Value(workers * lhs.size * perStep));
  };
  int64_t dotK = problem.dot.getDotK();
  Shares lhsElements = {nullptr, lhs.size * dotK};
  if (lhsBytes) {
    lhs.all = viewLhsAs(operandType, 1);
    lhsElements.all = viewLhsAs(band->element, dotK);
  }
  Index none = e.index(0);
  Shares elements =
      allocate(band.has_value(), band ? band->size * band->planes : none,
               band ? band->element : operandType);
  Shares rowOffsets =
      allocate(band.has_value(), band ? band->rows + band->spareRows : none,
               e.getIndexType());
  Shares stepOffsets =
      allocate(band.has_value(), problem.sizeK, e.getIndexType());
  Index transposedStride = roundUp(rows, 2 * kBlockMultiple) + kBlockMultiple;
  Shares transposed = allocate(band && transposesResults(problem),
                               transposedStride * kBlockMultiple, accType);
  int64_t ncBlock = schedule.many.blockK * schedule.many.stripN;
  Index rhsBound = roundUp(e.index(ncBlock + ncBlock / tileN), kBlockMultiple);
  Shares rhs = allocate(blocks.packsRhs, min(rhsPanels * rhsStride, rhsBound),
                        operandType);
  Shares accs = allocate(true, slots * slotRows * accStride, accType);
  Shares segmentAccs = allocate(
      !band && blocks.layout == RhsLayout::AlongN && blocks.segment > 1,
      e.select(blocks.isSmallM, min(rows, blocks.maxSmallM) * accStride, 0),
      accType);
  Index sumRows = roundUp(rows, kBlockMultiple) + (band ? kBlockMultiple : 0);
  Shares lhsSums = allocate(problem.sumsLhs, sumRows, accType);
  bool hasCodes = blocks.layout == RhsLayout::Codes;
  int64_t stageSize =
      hasCodes ? Gemv::getCodeStageSize(problem) : Gemv::getStageSize(problem);
  Shares stage =
      allocate(!band && (hasCodes || blocks.layout == RhsLayout::AlongK),
               e.index(stageSize),
               hasCodes ? e.getI32Type() : problem.rhs.getElementType());
  Shares exponents = allocate(problem.dot.needsProof(), e.index(kBlockMultiple),
                              e.getI32Type());
  Shares amxTiles = allocate(schedule.usesAmx(),
                             e.index(AmxMicrokernel::kScratchRows * kAmxSide),
                             e.getI32Type());

  return [=, &e, blockK = blocks.blockK](Index worker) -> WorkerScratch {
    auto view = [&](const Shares &buffer, ArrayRef<IndexLike> sizes,
                    ArrayRef<IndexLike> strides) -> Value {
      return buffer.all ? buildView(e, buffer.all, worker * buffer.size, sizes,
                                    strides)
                        : nullptr;
    };
    auto viewAll = [&](const Shares &buffer) {
      return view(buffer, {asDynamic(buffer.size)}, {});
    };
    return {
        .lhs = view(lhs, {asDynamic(lhsRows), asDynamic(lhsStride)},
                    {asDynamic(lhsStride)}),
        .rhs = view(rhs, {asDynamic(rhsPanels), asDynamic(blockK), tileN},
                    {asDynamic(rhsStride), tileN}),
        .accs = view(
            accs, {asDynamic(slots), asDynamic(slotRows), asDynamic(accStride)},
            {asDynamic(slotRows * accStride), asDynamic(accStride)}),
        .lhsSums = view(lhsSums, {asDynamic(sumRows)}, {}),
        .segmentAccs =
            view(segmentAccs, {asDynamic(rows), asDynamic(accStride)},
                 {asDynamic(accStride)}),
        .stage = view(stage, {stageSize}, {}),
        .exponents = view(exponents, {2}, {}),
        .amxTiles = view(amxTiles, {AmxMicrokernel::kScratchRows, kAmxSide},
                         {kAmxSide}),
        .band = {viewAll(elements), viewAll(rowOffsets), viewAll(stepOffsets)},
        .lhsElements =
            view(lhsElements, {asDynamic(lhsRows), asDynamic(lhsStride * dotK)},
                 {asDynamic(lhsStride * dotK)}),
        .transposed =
            view(transposed, {kBlockMultiple, asDynamic(transposedStride)},
                 {asDynamic(transposedStride)})};
  };
}

static int64_t getPanelWidth(Value panels) {
  return cast<MemRefType>(panels.getType()).getShape().back();
}

// A constant stride between a panel's rows frees registers in the microkernel.
void mp::guardPanels(Emitter &e, const Problem &problem) {
  Value panels = problem.rhs.getAccess().getMemRef();
  Layout layout(e, panels);
  int64_t row = layout.getRank() - 2;
  e.guard(e.either(equal(layout.getStride(row), getPanelWidth(panels)),
                   e.either(e.dim(panels, row) <= 1, equal(problem.sizeN, 0))),
          "each panel of packed weights must be contiguous");
}

Value mp::viewPanels(Emitter &e, const Problem &problem, const Point &matrix) {
  Value panels = problem.rhs.getAccess().getMemRef();
  Layout layout(e, problem.rhs.getAccess());
  int64_t row = layout.getRank() - 2, width = getPanelWidth(panels);
  Index offset = layout.getOffset(matrix);
  Index rows = problem.dot.swapsPairs() ? e.index(problem.op.getSizeK())
                                        : e.dim(panels, row);
  return buildView(
      e, layout.getBase(), offset,
      {asDynamic(ceilDiv(problem.sizeN, width)), asDynamic(rows), width},
      {layout.getStride(row - 1), width});
}

Value mp::viewDest(Emitter &e, const Problem &problem, const Point &start) {
  Layout layout(e, problem.dest);
  Index stride = problem.op.isConvolution()
                     ? asDynamic(layout.getDistance(start, problem.m, 1))
                     : layout.getStride(problem.m);
  return buildView(e, layout.getBase(), layout.getOffset(start),
                   {asDynamic(problem.sizeM - start[problem.m]),
                    asDynamic(problem.sizeN - start[problem.n])},
                   {stride});
}
