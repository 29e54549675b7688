// The mp-lower-nvvm-contractions pass. A block of the tiled kernel runs:
//
//   start the copies of the first steps of K
//   for each step, in loops over the blocks and groups of a sum if it has those
//     wait for its copies, and for all warps to leave the step before
//     if an operand needs it: convert it in shared memory, and wait again
//     start the copies of a further step
//     each warp multiplies its part
//   pass the accumulators through shared memory, so threads get pieces of rows
//   for each piece: the epilogue

#include "mp/Codegen/NVVM/Passes.h"

#include "../Utils/Dialects.h"
#include "BlockedOrder.h"
#include "Depthwise.h"
#include "Gemv.h"
#include "Tile.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERNVVMCONTRACTIONSPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// Blocks that run at the same time cover a band of this many rows of blocks,
/// so they share both operands in the L2 cache.
constexpr int64_t kBandRows = 8;
constexpr int64_t kMaxEpilogueWidth = 8;

static Index countBlocks(const Problem &problem, const Schedule &schedule) {
  return problem.batch.size * ceilDiv(problem.sizeM, schedule.blockM) *
         ceilDiv(problem.sizeN, schedule.blockN);
}

namespace {

class TiledEmitter {
public:
  TiledEmitter(Emitter &e, const Problem &problem, const Schedule &schedule)
      : e(e), problem(problem), schedule(schedule),
        lhs(e, problem, schedule, ContractOp::kLhs),
        rhs(e, problem, schedule, ContractOp::kRhs),
        accs(problem.accType, schedule.blockM, schedule.blockN),
        order(e, problem, schedule) {}

  void emit() {
    int64_t width = std::min(kMaxEpilogueWidth,
                             kVectorBytes / problem.dest.getElementBytes());
    Value isAligned = problem.isResultAligned(width);
    Index blocksM = ceilDiv(problem.sizeM, schedule.blockM);
    Index blocksN = ceilDiv(problem.sizeN, schedule.blockN);
    TileTraits traits = getTraits(schedule.tile);
    Grid grid = {traits.name, countBlocks(problem, schedule),
                 schedule.getNumThreads(), schedule.getSharedBytes(problem.op)};
    order.launch(grid, [&](const Thread &thread, Index number) {
      Block block = locateBlock(number, blocksM, blocksN);
      lhs.place(thread, block.origin, block.row);
      rhs.place(thread, block.origin, block.column);
      int64_t warpsN = schedule.blockN / schedule.warpN;
      WarpPart part = {e,
                       problem,
                       schedule,
                       lhs,
                       rhs,
                       thread.getWarp() / warpsN * schedule.warpM,
                       thread.getWarp() % warpsN * schedule.warpN,
                       thread.getLane()};
      std::unique_ptr<Tile> tile = traits.create(part);
      SmallVector<Value> totals = sumOverK(*tile, thread);
      syncBlock(e);
      tile->store(totals, accs);
      syncBlock(e);
      e.when(
          isAligned, [&] { emitEpilogue(thread, block, width); },
          [&] { emitEpilogue(thread, block, 1); });
    });
  }

private:
  struct Block {
    Point origin;
    Index row, column;
  };

  Block locateBlock(Index number, Index blocksM, Index blocksN) {
    Index inMatrix = number % (blocksM * blocksN);
    Index top = inMatrix / (blocksN * kBandRows) * kBandRows;
    Index inBand = inMatrix - top * blocksN;
    Index height = min(blocksM - top, kBandRows);
    return {problem.getMatrix(number / (blocksM * blocksN)),
            (top + inBand % height) * schedule.blockM,
            inBand / height * schedule.blockN};
  }

  /// How many steps the copies run ahead, and the least that it can be.
  std::pair<Index, int64_t> countStepsAhead() {
    int64_t most = schedule.stages - 1, least = most;
    Index ahead = e.index(most);
    for (const StagedOperand *operand : {&lhs, &rhs})
      if (int64_t steps = operand->conversionSteps; steps > 0 && steps < most) {
        ahead = e.select(operand->isConverted, min(ahead, steps), ahead);
        least = std::min(least, steps);
      }
    return {ahead, ahead.getConstant().value_or(least)};
  }

  SmallVector<Value> sumOverK(const Tile &tile, const Thread &thread) {
    int64_t blockK = schedule.getBlockK(problem.op);
    auto [ahead, leastAhead] = countStepsAhead();
    // Every step commits a group, if an empty one, so that waits can count
    // them.
    auto copy = [&](Index stage, Index k) {
      e.when(k < problem.sizeK, [&] {
        lhs.copy(stage, k);
        rhs.copy(stage, k);
      });
      commitCopies(e);
    };
    e.loop(0, ahead, 1, [&](Index step) { copy(step, step * blockK); });

    // The loop also carries the stage of this step, and the next to be filled.
    auto emitStep = [&](Index k, ValueRange before) {
      Index stage = e.index(before.drop_back().back());
      Index vacant = e.index(before.back());
      e.dispatch(ahead, leastAhead,
                 ahead.getConstant().value_or(schedule.stages - 1),
                 [&](int64_t steps) { waitForCopies(e, steps - 1); });
      syncBlock(e);
      e.when(e.either(lhs.isConverted, rhs.isConverted), [&] {
        lhs.convert(k);
        rhs.convert(k);
        syncBlock(e);
      });
      copy(vacant, k + ahead * blockK);
      SmallVector<Value> after = tile.multiply(stage, before.drop_back(2));
      for (Index number : {stage, vacant})
        after.push_back(e.select(number < schedule.stages - 1, number + 1, 0));
      return after;
    };
    return order.sum(thread, tile.getZeros(), toValues({e.index(0), ahead}),
                     [&](Index begin, Index end, ValueRange start) {
                       return e.loop(begin, end, blockK, start, emitStep);
                     });
  }

  void emitEpilogue(const Thread &thread, const Block &block, int64_t width) {
    int64_t piecesPerRow = schedule.blockN / width;
    auto type = VectorType::get(width, problem.accType);
    Index rows = min(problem.sizeM - block.row, schedule.blockM);
    // Lanes follow the result's memory, which has the pixels of a convolution
    // innermost if its channels come first.
    bool goesDown = problem.op.isConvolution() &&
                    !problem.dest.isContiguousAlong(problem.n);
    Index height = goesDown ? e.index(schedule.blockM) : rows;
    e.loop(
        thread.id, height * piecesPerRow, thread.numThreads, [&](Index piece) {
          Index row = goesDown ? piece % height : piece / piecesPerRow;
          Index column =
              (goesDown ? piece / height : piece % piecesPerRow) * width;
          Value exists = block.column + column < problem.sizeN;
          e.when(goesDown ? e.both(exists, row < rows) : exists, [&] {
            Shared shared(e);
            Value ofLhs, ofRhs;
            if (problem.lhs.isSummed)
              ofLhs = broadcast(
                  e, shared.load(problem.accType, accs.locateLhs(row)), width);
            if (problem.rhs.isSummed)
              ofRhs = shared.load(type, accs.locateRhs(column));
            Point point = problem.columns.place(
                problem.rows.place(block.origin, block.row + row),
                block.column + column);
            problem.finish(point, shared.load(type, accs.locate(row, column)),
                           ofLhs, ofRhs);
          });
        });
  }

  Emitter &e;
  const Problem &problem;
  const Schedule &schedule;
  StagedOperand lhs, rhs;
  SharedAccs accs;
  BlockedOrder order;
};

} // namespace

static void recordOrder(const Problem &problem, const Schedule &schedule,
                        bool isSmallM) {
  ContractOp op = problem.op;
  if (op.isInteger())
    return;
  Summation order =
      isSmallM ? getGemvOrder(problem) : Summation::inBlocks(problem.accType);
  order.fusesProducts = problem.accType.getIntOrFloatBitWidth() >= 32;
  if (!isSmallM && getTraits(schedule.tile).usesTensorCores)
    order = Summation::onTensorCores(
        cast<FloatType>(schedule.getStagedType(op, ContractOp::kLhs)));
  if (schedule.fewRows > 0 && !op.isConvolution()) {
    order.when = isSmallM ? SumCondition::SmallM : SumCondition::LargeM;
    order.rows = schedule.fewRows;
  }
  recordSum(op, order);
}

/// Whether the blocks would leave multiprocessors idle, or be half empty.
static Value isTooLarge(Emitter &e, const Problem &problem,
                        const Schedule &schedule) {
  return e.either(countBlocks(problem, schedule) < schedule.minBlocks,
                  e.either(problem.sizeM <= schedule.blockM / 2,
                           problem.sizeN <= schedule.blockN / 2));
}

static Index countBlocks(Emitter &e, const Problem &problem,
                         ArrayRef<Schedule> choices) {
  Index blocks = countBlocks(problem, choices.front());
  if (choices.size() == 1)
    return blocks;
  Index smaller = countBlocks(e, problem, choices.drop_front());
  return e.select(isTooLarge(e, problem, choices.front()), smaller, blocks);
}

static void launchTiles(Emitter &e, const Problem &problem,
                        ArrayRef<Schedule> choices) {
  auto emit = [&] { TiledEmitter(e, problem, choices.front()).emit(); };
  if (choices.size() == 1)
    return emit();
  e.when(
      isTooLarge(e, problem, choices.front()),
      [&] { launchTiles(e, problem, choices.drop_front()); }, emit);
}

static void lower(ContractOp op, const Schedule &schedule) {
  Emitter e(op);
  Problem problem(e, op);
  if (takesDirectKernel(op)) {
    launchDirectKernel(e, problem);
    return op.erase();
  }
  Value isSmallM = schedule.fewRows > 0 && !op.isConvolution()
                       ? problem.sizeM <= schedule.fewRows
                       : e.boolConstant(false);
  std::vector<Schedule> choices = schedule.getChoices(op);
  Index blocks = countBlocks(e, problem, choices);
  blocks = e.select(isSmallM, countGemvBlocks(problem), blocks);
  e.guard(blocks <= kMaxBlocks, MP_ERROR_OVERFLOW,
          {"the product needs more than 2^31 - 1 blocks: split the batch"});

  e.when(
      isSmallM,
      [&] {
        recordOrder(problem, schedule, /*isSmallM=*/true);
        launchGemv(e, problem);
      },
      [&] {
        recordOrder(problem, schedule, /*isSmallM=*/false);
        launchTiles(e, problem, choices);
      });
  op.erase();
}

namespace {
struct LowerNVVMContractionsPass
    : Launching<
          mp::impl::LowerNVVMContractionsPassBase<LowerNVVMContractionsPass>> {
  void runOnOperation() override {
    getOperation().walk([&](ContractOp op) {
      if (op.getResult())
        return;
      FailureOr<Schedule> schedule = Schedule::get(op);
      if (failed(schedule))
        return signalPassFailure();
      lower(op, *schedule);
    });
  }
};
} // namespace
