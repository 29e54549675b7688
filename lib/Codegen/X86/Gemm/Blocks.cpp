#include "Blocks.h"

#include "../Generic/Layout.h"
#include "Gemv/Gemv.h"
#include "Microkernel/AmxMicrokernel.h"
#include "Packing/Packing.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::mp;

Value Blocks::checkFewRows() const {
  if (regime.hasFewRows || fewRows <= extraRows)
    return e.intConstant(e.getI1Type(), regime.hasFewRows.value_or(false));
  return problem.sizeM <= fewRows - extraRows;
}

// In a loop, the operand is itself a tile.
bool Blocks::canPrefetchSource() const {
  return !hasPanels && segment > 1 &&
         (problem.rhs.isContiguousAlong(problem.n) ||
          problem.rhs.isContiguousAlong(problem.k)) &&
         !problem.op->getParentOfType<LoopLikeOpInterface>();
}

Index Blocks::getLeafDepth() const {
  std::optional<int64_t> steps = schedule.getGroupSteps(problem.op);
  if (!steps)
    return max(problem.depth, 1);
  return e.select(hasFewRows, std::max(schedule.few.blockK, *steps), *steps);
}

// Divisions by constants are faster, and keep scratch memory bounded.
Index Blocks::countLeaves() const {
  std::optional<int64_t> steps = schedule.getGroupSteps(problem.op);
  if (!steps)
    return e.index(1);
  Index groups = ceilDiv(max(problem.depth, 1), *steps);
  return schedule.few.blockK > *steps
             ? e.select(hasFewRows, ceilDiv(groups, 2), groups)
             : groups;
}

Index Blocks::balanceDepth() const {
  Index depth = min(max(problem.depth, 1), leafK);
  Index count = ceilDiv(depth, byRegime(&Blocking::blockK));
  return roundUp(ceilDiv(depth, count), std::max(kBlockMultiple, segment));
}

Value Blocks::hasLargeDest() const {
  return problem.batch.size * problem.sizeM * problem.sizeN > kCachedElements;
}

// Float weights do without: they are seldom narrow, and the first call of a
// linear layer would have to compile more tiles.
Value Blocks::hasNarrowEnd() const {
  if (schedule.tileN == schedule.lanes ||
      (hasPanels && !problem.op.isInteger()))
    return e.intConstant(e.getI1Type(), 0);
  Index last = problem.sizeN + (schedule.tileN - 1);
  return last % schedule.tileN < schedule.lanes;
}

// In a loop, scratch memory is as large as a bound on its size, which this
// would loosen.
Index Blocks::getWidening() const {
  if (problem.op->getParentOfType<LoopLikeOpInterface>())
    return e.index(1);
  return e.select(streamsOneRow, fewRows, 1);
}

std::pair<Index, Index> BlockPosition::getNext(Index end) const {
  Emitter &e = end.getEmitter();
  Value sameDepth = end < blockColumns.end;
  Value deeper = depth.end < problem.depth;
  return {e.select(sameDepth, end, e.select(deeper, blockColumns.begin, end)),
          e.select(sameDepth, depth.begin, e.select(deeper, depth.end, 0))};
}

static Index padColumns(const Blocks &blocks, Index limit) {
  return min(limit, roundUp(blocks.problem.sizeN, blocks.granule));
}

static Index countRhsColumns(const Blocks &blocks) {
  Emitter &e = blocks.e;
  return e.select(blocks.hasFewRows, 0,
                  padColumns(blocks, e.select(blocks.keepsRhs, blocks.slabN,
                                              blocks.packN)));
}

// Strides are padded so that rows do not meet in the same cache sets.
ContractionScratch::ContractionScratch(const Blocks &blocks, Index workers)
    : blocks(blocks), workers(workers),
      rows(roundUp(min(blocks.problem.sizeM, blocks.blockM) + blocks.extraRows,
                   blocks.schedule.tileK)),
      lhsRows(BlockCopy::transposes(blocks.problem.lhs, blocks.problem.m)
                  ? roundUp(rows, kBlockMultiple)
                  : rows),
      lhsStride(blocks.byRegime(&Blocking::blockK) + kBlockMultiple),
      rhsPanels(countRhsColumns(blocks) / blocks.schedule.tileN),
      rhsPanelStride(blocks.blockK * blocks.schedule.tileN + kBlockMultiple),
      sumsStride(padColumns(blocks, blocks.blockN) + kBlockMultiple),
      slots(SumTree{blocks.leaves}.countSlots()),
      slotRows(rows + blocks.e.select(blocks.streamsOneRow, 0,
                                      blocks.schedule.tileM)) {
  Emitter &e = blocks.e;
  const Problem &problem = blocks.problem;
  const Schedule &schedule = blocks.schedule;
  Type operandType = problem.multiplier.getOperandType().getElementType();
  Type accType = problem.multiplier.getSumType().getElementType();
  // Each regime has a product of its own, so that a bound on it is tight.
  Index lhsSize = e.select(blocks.hasFewRows,
                           min(lhsRows, kBlockMultiple) *
                               (schedule.few.blockK + kBlockMultiple),
                           lhsRows * (schedule.many.blockK + kBlockMultiple));
  lhs = allocate(true, lhsSize, operandType);
  // In a loop, the bounds on these two factors would not show what a slab
  // holds.
  int64_t slab = schedule.many.blockK * schedule.many.stripN;
  rhs = allocate(
      blocks.packsRhs,
      min(rhsPanels * rhsPanelStride,
          roundUp(e.index(slab + slab / schedule.tileN), kBlockMultiple)),
      operandType);
  sums = allocate(true, slots * slotRows * sumsStride, accType);
  segmentSums = allocate(
      blocks.layout == RhsLayout::AlongN && blocks.segment > 1,
      e.select(blocks.hasFewRows, min(rows, blocks.fewRows) * sumsStride, 0),
      accType);
  lhsSums = allocate(problem.sumsLhs, roundUp(rows, kBlockMultiple), accType);
  stage = allocate(blocks.layout == RhsLayout::AlongK,
                   e.index(StreamedStrip::getStageSize(problem)),
                   problem.rhs.getElementType());
  exponents = allocate(problem.multiplier.needsProof(), e.index(kBlockMultiple),
                       e.getI32Type());
  squares = allocate(schedule.usesMatrixUnit(),
                     e.index(MatrixTiles::kScratchRows * kMatrixSide),
                     e.getI32Type());
}

std::optional<ContractionScratch::Buffer>
ContractionScratch::allocate(bool isNeeded, Index size, Type type) const {
  if (!isNeeded)
    return std::nullopt;
  Emitter &e = blocks.e;
  // Tiles stride over rows, which the prefetchers follow much further than a
  // stream.
  size = size + e.select(workers > 1, 16 * kWorkerGap, 0);
  return Buffer{
      memref::AllocOp::create(e, MemRefType::get({ShapedType::kDynamic}, type),
                              Value(workers * size), e.getI64IntegerAttr(64)),
      size};
}

WorkerScratch ContractionScratch::view(Index worker) const {
  auto share = [&](const std::optional<Buffer> &buffer,
                   ArrayRef<IndexLike> sizes,
                   ArrayRef<IndexLike> strides) -> Value {
    return buffer ? buildView(blocks.e, buffer->all, worker * buffer->size,
                              sizes, strides)
                  : nullptr;
  };
  int64_t tileN = blocks.schedule.tileN;
  return {
      .lhs = share(lhs, {asDynamic(lhsRows), asDynamic(lhsStride)},
                   {asDynamic(lhsStride)}),
      .rhs = share(rhs, {asDynamic(rhsPanels), asDynamic(blocks.blockK), tileN},
                   {asDynamic(rhsPanelStride), tileN}),
      .sums = share(
          sums, {asDynamic(slots), asDynamic(slotRows), asDynamic(sumsStride)},
          {asDynamic(slotRows * sumsStride), asDynamic(sumsStride)}),
      .lhsSums = share(lhsSums, {asDynamic(roundUp(rows, kBlockMultiple))}, {}),
      .segmentSums =
          share(segmentSums, {asDynamic(rows), asDynamic(sumsStride)},
                {asDynamic(sumsStride)}),
      .stage = share(stage, {StreamedStrip::getStageSize(blocks.problem)}, {}),
      .exponents = share(exponents, {2}, {}),
      .squares = share(squares, {MatrixTiles::kScratchRows, kMatrixSide},
                       {kMatrixSide})};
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
