#include "LaneOperand.h"

#include "../Packing/Transpose.h"
#include "mp/Analysis/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;

/// The loops of an operand's view.
constexpr unsigned kLane = 0, kLine = 1, kStep = 2;

LaneOperand::LaneOperand(const Problem &problem, DotInstruction::Side side,
                         unsigned batchLoop)
    : problem(problem), e(problem.e), side(side),
      operand(side == ContractOp::kLhs ? problem.lhs : problem.rhs),
      layout(e, operand.getAccess()) {
  Point origin = problem.getOrigin();
  bool isLhs = side == ContractOp::kLhs;
  lines = isLhs ? problem.sizeM : problem.sizeN;
  batchStride = layout.getDistance(origin, batchLoop, 1);
  lineStride = layout.getDistance(origin, isLhs ? problem.m : problem.n, 1);
  stepStride = layout.getDistance(origin, problem.k, 1);
  height = TransposedColumns::getHeight(operand);
}

Index LaneOperand::getLaneStride(Value areOfOneMatrix) const {
  return e.select(areOfOneMatrix, stepStride * kBlockTerms, batchStride);
}

void LaneOperand::transpose(const LaneBlocks &blocks, Index line, Index k,
                            unsigned inner, std::optional<Index> count,
                            Use use) {
  // The view is by lane and then by `inner`. With all else in its offset, a
  // lane's address is one addition.
  Index offset = layout.getOffset(blocks.origin) + line * lineStride +
                 (inner == kStep ? k : k * stepStride);
  Value memref = buildView(
      e, layout.getBase(), offset,
      {blocks.lanes, inner == kStep ? blocks.stepsK - k : lines - line},
      {blocks.isDense ? e.index(kBlockTerms)
                      : getLaneStride(blocks.areOfOneMatrix)});
  AffineMap map = AffineMap::getMultiDimMapWithTargets(
      kStep + 1, {kLane, inner}, e.getContext());
  GemmOperand source = {Access(memref, map), side, problem.dot, kStep,
                        blocks.stepsK};
  Index zero = e.index(0);
  TransposedColumns(e, source, inner, kLane, problem.lanes, {zero, zero, zero},
                    zero, blocks.lanes)
      .load(zero, count, [&](int64_t row, int64_t column, Value vector) {
        if (column == 0)
          use(row, source.widen(e, vector));
      });
}

void LaneOperand::loadSteps(const LaneBlocks &blocks, Index line, Index k,
                            std::optional<Index> count, Use use) {
  transpose(blocks, line, k, kStep, count, use);
}

void LaneOperand::loadLines(const LaneBlocks &blocks, Index line, Index k,
                            Use use) {
  transpose(blocks, line, k, kLine, min(lines - line, height), use);
}

void LaneOperand::prefetch(ArrayRef<LaneOperand *> operands,
                           const LaneBlocks &blocks, Index line, Index k,
                           int64_t steps) {
  const Problem &problem = operands.front()->problem;
  Emitter &e = operands.front()->e;
  int64_t lanes = problem.lanes;
  Index lines = operands.front()->lines, first = blocks.origin[problem.k];
  Index later = line + min(lines, kLinesAtOnce);
  Value wraps = later >= lines;
  Index inBatch = (max(lines * problem.stepsK, kBlockTerms) +
                   line * problem.stepsK + first) *
                      lanes -
                  first;
  auto streams = llvm::map_to_vector<2>(operands, [&](LaneOperand *operand) {
    Index inBlocks =
        later * operand->lineStride +
        e.select(wraps,
                 e.index(lanes * kBlockTerms) - lines * operand->lineStride, 0);
    return buildView(e, operand->layout.getBase(),
                     operand->layout.getOffset(blocks.origin) + k * lanes +
                         e.select(blocks.areOfOneMatrix, inBlocks, inBatch),
                     {steps * lanes}, {});
  });
  int64_t step = kCacheLineBits / operands.front()->operand.getElementBits();
  auto emit = [&](unsigned locality) {
    for (int64_t i = 0; i < steps * lanes; i += step)
      for (Value stream : streams)
        e.prefetch(stream, e.index(i), locality);
  };
  Value isFromMemory =
      problem.batch.size * (problem.sizeM + problem.sizeN) * problem.stepsK >
      8 * kCachedElements;
  // From memory, the non-temporal hint is an eighth faster on Zen 5. What it
  // fetches must be read before it leaves L1.
  e.when(
      e.both(isFromMemory, e.either(blocks.areOfOneMatrix,
                                    lines * problem.stepsK <= 2 * kBlockTerms)),
      [&] { emit(0); }, [&] { emit(3); });
}
