// The mp-lower-x86-contractions pass: the cache blocking of one thread's part.
//
//   for each NC block of columns         all of them, unless K is shallow
//     for each block of rows
//       for each block of columns        accumulators wait in scratch
//         for each leaf of the SumTree   one group of K, or two
//           for each block of K
//             pack the left operand      rows x K, for L2
//             for each strip of columns
//               run the macrokernel      see Macrokernel.cpp
//               merge the accumulators   after a leaf's last block
//               run the epilogue         after the last leaf
//
// A convolution runs that nest for each band of its image, which takes the
// place of the packed left operand; see Convolution/Band.h.

#include "mp/Codegen/X86/Passes.h"

#include "../Generic/Layout.h"
#include "../Target/PassTarget.h"
#include "Convolution/Results.h"
#include "Macrokernel.h"
#include "Packing/BlockPacker.h"
#include "SplitK.h"
#include "mp/Support/Walk.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERX86CONTRACTIONSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

namespace {

/// Emits the loops over one worker's `part` of the result.
struct PartEmitter {
  const Blocks &blocks;
  const SplitK &splits;
  const Part &part;
  Point matrix;
  Index inPlaceEnd;
  WorkerScratch own;
  Value panels;
  Microkernels &microkernels;
  AmxMicrokernel *amx;
  /// Takes one k in a step.
  const DotInstruction &plain;
  Emitter &e = blocks.e;
  const Problem &problem = blocks.problem;
  const Schedule &schedule = blocks.schedule;
  Index zero = e.index(0);
  Band *band = nullptr;

  void emit() {
    if (!blocks.hasPanels)
      prefetchLaterMatrices(problem, matrix);
    if (!blocks.band)
      return emitBlocks(part.rows, part.columns);

    Band image(*blocks.band, own.band, plain, matrix);
    band = &image;
    Index numBands = ceilDiv(part.rows.size(), blocks.band->rows);
    forEachSpan(part.columns, blocks.band->columns, [&](Span columns) {
      e.loop(0, numBands, 1, [&](Index number) {
        Span rows = getPart(part.rows, number, numBands);
        if (auto exponent = image.fill(rows, columns))
          if (own.exponents)
            e.store(e.convertInteger(*exponent, e.getI32Type()), own.exponents,
                    e.index(ContractOp::kLhs));
        emitBlocks(rows, columns);
      });
    });
    band = nullptr;
  }

  void emitBlocks(Span allRows, Span allColumns) {
    Index numBlocks = ceilDiv(allRows.size(), blocks.blockM);
    forEachSpan(allColumns, blocks.blockNC, [&](Span ncBlock) {
      e.loop(0, numBlocks, 1, [&](Index block) {
        Span rows = getPart(allRows, block, numBlocks);
        Value lacksRhs = equal(e.select(blocks.keepsRhs, block, 0), 0);
        forEachSpan(ncBlock, blocks.blockN, [&](Span columns) {
          emitLeaves({problem, matrix, ncBlock, rows, columns, {zero, zero}},
                     lacksRhs);
        });
      });
    });
  }

  /// The tiles of a convolution may run beyond a block of few rows.
  Index getInPlaceEnd(const BlockPosition &at) const {
    if (!band)
      return inPlaceEnd;
    return e.select(at.rows.size() < schedule.tileM * schedule.tileM, 0,
                    inPlaceEnd);
  }

  void emitLeaves(BlockPosition at, Value lacksRhs) {
    Span leaves = splits.getLeaves(part.split);
    SumTree tree = {leaves.size()};
    e.loop(0, tree.leaves, 1, [&](Index leaf) {
      Index begin = (leaves.begin + leaf) * blocks.leafK;
      Index end = min(begin + blocks.leafK, problem.stepsK);
      Value accs = viewSlot(e, own.accs, SumTree::getSlot(leaf));
      e.loop(begin, max(end, 1), blocks.blockK, [&](Index k) {
        at.steps = {k, min(k + blocks.blockK, end)};
        if (!readsBand(problem.op))
          packLhs(at);
        forEachSpan(at.blockColumns, blocks.stripN, [&](Span columns) {
          Macrokernel{blocks,
                      microkernels,
                      amx,
                      own,
                      panels,
                      at,
                      columns,
                      lacksRhs,
                      accs,
                      k > begin,
                      getInPlaceEnd(at),
                      readsBand(problem.op) ? band : nullptr}
              .multiply();
          e.when(equal(at.steps.end, end), [&] {
            tree.merge(leaf, [&](Index slot) {
              addToSlotBelow(own.accs, slot, at.rows.size(),
                             locateAccs(at, columns), schedule.lanes);
            });
            e.when(equal(leaf + 1, tree.leaves),
                   [&] { finishStrip(at, columns); });
          });
        });
      });
    });
  }

  void packLhs(const BlockPosition &at) {
    e.when(e.either(blocks.hasBlocksOfK,
                    equal(at.blockColumns.begin, at.ncBlock.begin)),
           [&] {
             BlockPacker{e, schedule, own, at}.packLhs(band);
             if (amx)
               amx->padLhs(own.lhs, at.rows.size(), at.steps.size());
           });
  }

  static Span locateAccs(const BlockPosition &at, Span columns) {
    return {columns.begin - at.blockColumns.begin,
            columns.end - at.blockColumns.begin};
  }

  void finishStrip(const BlockPosition &at, Span columns) {
    columns.begin = max(columns.begin, getInPlaceEnd(at));
    if (band)
      return e.when(columns.size() > 0,
                    [&] { writeResults(at, columns, own, plain); });
    Index first = locateAccs(at, columns).begin;
    Value accs = viewSlot(e, own.accs, zero);
    auto handOver = [&](Index row) {
      e.loop(0, columns.size(), schedule.lanes, [&](Index n) {
        splits.store(loadVector(e, accs, {row, first + n}, schedule.lanes),
                     part.split, part.matrix, at.rows.begin + row,
                     columns.begin + n);
      });
    };
    auto runEpilogue = [&] {
      emitEpilogue(e, problem,
                   {.accs = accs,
                    .accColumn = first,
                    .rows = at.rows.size(),
                    .columns = columns.size(),
                    .lhsSums = own.lhsSums,
                    .getRowStart =
                        [&](Index row) {
                          return advance(at.getRowStart(row), problem.n,
                                         columns.begin);
                        },
                    .loop = problem.n});
    };
    e.when(
        splits.getCount() > 1, [&] { e.loop(0, at.rows.size(), 1, handOver); },
        [&] { e.when(columns.size() > 0, runEpilogue); });
  }
};

} // namespace

static void emitContraction(Emitter &e, ContractOp op, const Schedule &given,
                            Regime regime, const X86Target &target,
                            Microkernels &microkernels) {
  Schedule schedule = given.fitToOrder(op);
  DotInstruction dot(op, schedule, target);
  Schedule single = schedule;
  single.dotK = single.tileK = 1;
  DotInstruction plain(op, single, target);
  Problem problem(e, op, dot);
  Blocks blocks(problem, schedule, regime);
  Index workers = countWorkers(problem);
  // Packed weights seldom have so few columns that split-K would pay, and the
  // first call of a linear layer would have more to compile.
  SplitK splits(problem, blocks.leaves,
                blocks.hasPanels || blocks.band ? e.index(1) : workers);
  // Up to this column, microkernels write the result itself, and no epilogue
  // runs. AMX cannot: it would write rows beyond the result.
  Index inPlaceEnd = e.index(0);
  if (!problem.needsEpilogue() && !schedule.usesAmx())
    inPlaceEnd = e.select(e.either(blocks.isSmallM, blocks.leaves > 1), 0,
                          roundDown(problem.sizeN, schedule.tileN));
  if (blocks.band && !problem.needsEpilogue())
    inPlaceEnd = e.select(hasEvenRows(problem), inPlaceEnd, 0);
  if (blocks.hasPanels)
    guardPanels(e, problem);
  auto viewScratch = allocateWorkerScratch(blocks, workers);

  auto emitPart = [&](Index worker, const Part &part) {
    WorkerScratch own = viewScratch(worker);
    Point matrix = problem.getMatrix(part.matrix);
    Value panels = blocks.hasPanels ? viewPanels(e, problem, matrix) : nullptr;
    auto emit = [&](AmxMicrokernel *amx) {
      PartEmitter{blocks, splits, part,         matrix, inPlaceEnd,
                  own,    panels, microkernels, amx,    plain}
          .emit();
    };
    if (!schedule.usesAmx())
      return emit(nullptr);
    AmxMicrokernel amx(e, problem, own.amxTiles);
    amx.enclose(blocks.isSmallM, [&] { emit(&amx); });
  };
  e.when(min(min(problem.batch.size, problem.sizeM), problem.sizeN) > 0, [&] {
    emitParts(e, problem, workers, splits.getCount(),
              std::max(schedule.tileM, blocks.maxSmallM + 1), blocks.granule,
              emitPart);
    splits.finish();
  });
}

namespace {

struct LowerX86ContractionsPass
    : WithX86Target<
          mp::impl::LowerX86ContractionsPassBase<LowerX86ContractionsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    auto ops = collect<ContractOp>(
        getOperation(), [](ContractOp op) { return !op.getResult(); });
    SymbolTable symbols(getOperation());
    Microkernels microkernels(symbols);
    for (ContractOp op : ops) {
      Schedule schedule;
      if (failed(schedule.read(op, target.getCpu())) ||
          failed(schedule.verify(op)))
        return signalPassFailure();
      if (!isEmpty(op))
        lower(op, schedule, microkernels);
      op.erase();
    }
  }

  void lower(ContractOp op, const Schedule &schedule,
             Microkernels &microkernels) {
    Emitter e(op);
    auto emit = [&](const Schedule &chosen, Regime regime) {
      emitContraction(e, op, chosen, regime, target, microkernels);
    };
    if (!schedule.takesFloatPairs(op) || op.isConvolution())
      return emit(schedule, {schedule.getMaxSmallM(op)});
    // Both forms give the same result. With a small M, pairing the right
    // operand would cost more than the dot instruction saves.
    Schedule single = schedule;
    single.dotK = 1;
    int64_t few = single.getMaxUnpairedM(op);
    e.when(
        GemmDims(e, op).sizeM <= few, [&] { emit(single, {few, true}); },
        [&] { emit(schedule, {few, false}); });
  }
};

} // namespace
