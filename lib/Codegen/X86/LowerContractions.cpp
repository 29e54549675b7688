// The mp-lower-x86-contractions pass: the cache blocking of one thread's part.
//
//   for each slab of columns             all of them, unless K is shallow
//     for each block of rows
//       for each block of columns        partial sums wait in scratch
//         for each group of K            a leaf of the tree of sums
//           for each block of K
//             pack the left operand      rows x K, for L2
//             for each strip of columns
//               pack the right operand   unless it is panels, or is kept
//               for each column of tiles its K x tile_n slice stays in L1
//                 run the tiles
//               merge sums, after a group's last block
//               run the epilogue, after the last group

#include "mp/Codegen/X86/Passes.h"

#include "BlockPacker.h"
#include "MatrixTile.h"
#include "Orders.h"
#include "PassTarget.h"
#include "RegisterTile.h"
#include "Schedule.h"
#include "Streaming.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERX86CONTRACTIONSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

namespace {

struct Position : BlockPosition {
  Span strip;
  /// Whether the packed right operand has yet to be filled.
  Value lacksRhs;
  /// Whether an earlier block of K has begun this group's sums.
  Value resumes;
  /// Those sums, and where the tiles leave them, from `blockColumns.begin` on.
  Value sums, results;
};

class ContractionEmitter {
public:
  ContractionEmitter(ContractOp op, const Schedule &schedule,
                     const X86Target &target, RegisterTiles &tiles)
      : e(op), multiplier(op, schedule, target), expansion(op, multiplier),
        problem(e, op, multiplier), schedule(schedule), tiles(tiles),
        scales(op.hasScales() ? op.getInputs()[ContractOp::kScales] : Value()),
        blocks(problem, schedule) {}

  void emit() {
    if (blocks.hasPanels)
      guardPanels(e, problem);
    Index workers = countWorkers(problem);
    ContractionScratch scratch(blocks, workers);
    Index smallest =
        min(min(problem.batch.size, problem.rows.size), problem.columns);
    e.when(smallest > 0, [&] {
      emitParts(e, problem, workers,
                std::max(schedule.tileM, blocks.fewRows + 1), blocks.granule,
                [&](Index worker, const Part &part) {
                  own = scratch.view(worker);
                  Point matrix =
                      problem.batch.place(problem.getOrigin(e), part.matrix);
                  if (blocks.hasPanels)
                    panels = viewPanels(e, problem, matrix);
                  if (!schedule.usesMatrixUnit())
                    return emitPart(matrix, part);
                  matrixTiles.emplace(e, problem, own.squares);
                  matrixTiles->enclose(blocks.hasFewRows,
                                       [&] { emitPart(matrix, part); });
                });
    });
  }

private:
  void emitPart(const Point &matrix, const Part &part) {
    Index numBlocks = ceilDiv(part.rows.size(), blocks.blockM);
    forEachSpan(part.columns, blocks.slabN, [&](Span slab) {
      e.loop(0, numBlocks, 1, [&](Index block) {
        Span rows = getPart(part.rows, block, numBlocks);
        Value lacksRhs = equal(e.select(blocks.keepsRhs, block, 0), 0);
        forEachSpan(slab, blocks.blockN, [&](Span columns) {
          Span none = {e.index(0), e.index(0)};
          emitGroups({problem, matrix, slab, rows, columns, none}, lacksRhs);
        });
      });
    });
  }

  void emitGroups(BlockPosition at, Value lacksRhs) {
    SumTree tree = {blocks.groups};
    e.loop(0, tree.leaves, 1, [&](Index leaf) {
      Index begin = leaf * blocks.groupK;
      Index end = min(begin + blocks.groupK, problem.depth);
      Value sums = viewSlot(e, own.sums, SumTree::getSlot(leaf));
      e.loop(begin, max(end, 1), blocks.blockK, [&](Index k) {
        at.depth = {k, min(k + blocks.blockK, end)};
        Position block = {at, at.blockColumns, lacksRhs, k > begin, sums, sums};
        emitBlock(block, [&](Position strip) {
          e.when(equal(at.depth.end, end), [&] {
            tree.merge(leaf, [&](Index slot) { mergeStrip(strip, slot); });
          });
          strip.strip.begin = max(strip.strip.begin, inPlaceEnd);
          e.when(e.both(equal(at.depth.end, problem.depth),
                        strip.strip.size() > 0),
                 [&] { finishStrip(strip); });
        });
      });
    });
  }

  void emitBlock(Position at, function_ref<void(Position)> afterStrip) {
    e.when(e.either(blocks.splitsDepth,
                    equal(at.blockColumns.begin, at.slab.begin)),
           [&] {
             BlockPacker{e, schedule, own, at}.packLhs();
             if (matrixTiles)
               matrixTiles->padLhs(own.lhs, at.rows.size(), at.depth.size());
           });
    forEachSpan(at.blockColumns, blocks.stripN, [&](Span strip) {
      at.strip = strip;
      e.when(
          blocks.hasFewRows,
          [&] { blocks.hasPanels ? multiplyFewRows(at) : stream(at); },
          [&] { multiplyManyRows(at); });
      afterStrip(at);
    });
  }

  /// The packed left operand, with its stride as a constant.
  Value viewLhs(const Blocking &blocking) {
    auto strides =
        StridedLayoutAttr::get(e.getContext(), ShapedType::kDynamic,
                               {blocking.blockK + kBlockMultiple, 1});
    auto type = MemRefType::Builder(cast<MemRefType>(own.lhs.getType()));
    return memref::CastOp::create(e, MemRefType(type.setLayout(strides)),
                                  own.lhs);
  }

  /// Runs tiles over `rows` of the column `n`, which was packed to `place`.
  /// They follow `above` tiles, of `total`.
  void runTiles(const Position &at, const Blocking &blocking, TileShape shape,
                Index n, Index place, Span rows, Index above, Index total) {
    recordChain(blocks);
    auto [nextColumn, nextK] = at.getNext(n + shape.columns);
    bool inPlace = shape.expansion || !blocks.packsRhs;
    Value rhs = inPlace ? panels : own.rhs;
    Index pace = ceilDiv(e.dim(rhs, 2), total);
    shape.segment = blocks.segment;
    shape.scaleGroup = problem.op.getScaleGroup();
    tiles.call(e, shape,
               {.lhs = viewLhs(blocking),
                .rhs = rhs,
                .sums = at.sums,
                .results = at.results,
                .rowBegin = rows.begin,
                .rowEnd = rows.end,
                .sumsColumn = n - at.blockColumns.begin,
                .rhsColumn = place,
                .rhsK = inPlace ? at.depth.begin : e.index(0),
                .depth = at.depth.size(),
                .resumes = at.resumes,
                .nextColumn = nextColumn,
                .nextK = nextK,
                .pace = pace,
                .covered = above * at.depth.size() * pace,
                .scales = scales,
                .scaleColumn = n,
                .scaleK = at.depth.begin});
  }

  void multiplyFewRows(const Position &at) {
    Index rows = problem.rows.size + blocks.extraRows, zero = e.index(0);
    e.dispatch(
        rows, rows.getConstant().value_or(1 + blocks.extraRows),
        rows.getConstant().value_or(blocks.fewRows), [&](int64_t height) {
          bool expands = blocks.layout == RhsLayout::DensePanels;
          TileShape shape = {
              .rows = height,
              .columns = schedule.getFewRowsWidth(height, blocks.layout),
              // A wide tile has work enough in half the steps, and
              // compiles faster.
              .unroll =
                  expands ? expansion.getUnroll() : (schedule.unroll + 1) / 2,
              .multiplier = multiplier,
              .expansion = expands ? &expansion : nullptr,
              // One row of floats keeps the hardware prefetcher busy by itself.
              .prefetch = height > 1 || problem.op.isInteger()
                              ? Prefetch::Ahead
                              : Prefetch::None};
          e.loop(at.strip.begin, at.strip.end, shape.columns, [&](Index n) {
            runTiles(at, schedule.few, shape, n, n, {zero, rows}, zero,
                     e.index(1));
          });
        });
  }

  void multiplyManyRows(const Position &at) {
    forEachSpan(at.strip, blocks.packN, [&](Span columns) {
      Index place = columns.begin;
      if (blocks.packsRhs) {
        place = e.select(blocks.keepsRhs, columns.begin - at.slab.begin, 0);
        e.when(at.lacksRhs, [&] {
          BlockPacker packer = {e, schedule, own, at};
          blocks.hasPanels ? packer.expandRhs(expansion, panels, columns, place)
                           : packer.packRhs(columns, place);
        });
      }
      e.loop(0, columns.size(), schedule.tileN, [&](Index n) {
        if (problem.needsEpilogue())
          e.when(blocks.prefetchesDest,
                 [&] { prefetchDest(at, columns.begin + n); });
        if (matrixTiles)
          return multiplySquares(at, columns.begin + n, place + n);
        auto multiply = [&](int64_t width, int64_t unroll) {
          multiplyColumn(at, columns.begin + n, place + n, width, unroll);
        };
        e.when(
            e.both(blocks.endsNarrow, columns.size() - n <= schedule.lanes),
            [&] { multiply(schedule.lanes, (schedule.unroll + 1) / 2); },
            [&] { multiply(schedule.tileN, schedule.unroll); });
      });
    });
  }

  /// So that the result arrives while the tiles run.
  void prefetchDest(const Position &at, Index n) {
    if (!problem.dest.isContiguousAlong(problem.n))
      return;
    Point start = advance(at.getRowStart(e.index(0)), problem.n, n);
    e.loop(0, at.rows.size(), 1, [&](Index row) {
      problem.dest.prefetch(e, advance(start, problem.lastM, row));
    });
  }

  /// The rows are cut into tiles whose heights differ by 1 at most: a short
  /// tile has too few chains of sums to keep the multipliers busy.
  void multiplyColumn(Position at, Index n, Index place, int64_t width,
                      int64_t unroll) {
    if (!problem.needsEpilogue()) {
      Point start =
          advance(at.getRowStart(e.index(0)), problem.n, at.blockColumns.begin);
      Value isFinal =
          e.both(n < inPlaceEnd, equal(at.depth.end, problem.depth));
      at.results = arith::SelectOp::create(
          e, isFinal, viewDest(e, problem, start), at.sums);
    }
    Index rows = at.rows.size() + blocks.extraRows;
    Index total = ceilDiv(rows, schedule.tileM);
    Index low = rows / total, numTall = rows % total;
    Index tallEnd = numTall * (low + 1);
    int64_t lowest = std::min((schedule.tileM + 1) / 2, blocks.fewRows + 1);
    int64_t highest =
        std::min(schedule.tileM, (problem.rows.size + blocks.extraRows)
                                     .getConstant()
                                     .value_or(INT64_MAX));
    e.loop(e.select(equal(numTall, 0), 1, 0), 2, 1, [&](Index pass) {
      Value isTall = equal(pass, 0);
      Span span = {e.select(isTall, 0, tallEnd),
                   e.select(isTall, tallEnd, rows)};
      Index above = e.select(isTall, 0, numTall);
      e.dispatch(low + 1 - pass, lowest, highest, [&](int64_t height) {
        runTiles(at, schedule.many,
                 {height, width, unroll, multiplier, nullptr,
                  blocks.packsRhs ? Prefetch::None : Prefetch::NextColumn},
                 n, place, span, above, total);
      });
    });
  }

  void multiplySquares(const Position &at, Index n, Index place) {
    recordSquares(blocks);
    matrixTiles->multiply(
        {.lhs = viewLhs(schedule.many),
         .rhs = blocks.packsRhs ? own.rhs : panels,
         .sums = at.sums,
         .sumsColumn = n - at.blockColumns.begin,
         .rhsColumn = place,
         .rhsK = blocks.packsRhs ? e.index(0) : at.depth.begin,
         .rows = at.rows.size() + blocks.extraRows,
         .depth = at.depth.size(),
         .resumes = at.resumes,
         .prefetches = !blocks.packsRhs});
  }

  void stream(const Position &at) {
    StreamedStrip strip = {.problem = problem,
                           .lhs = viewLhs(schedule.few),
                           .sums = at.sums,
                           .sumsColumn = at.strip.begin - at.blockColumns.begin,
                           .resumes = at.resumes,
                           .origin = at.locateRhs(at.strip.begin, e.index(0)),
                           .rows = at.rows.size() + blocks.extraRows,
                           .columns = at.strip.size(),
                           .depth = at.depth.size(),
                           .segment = blocks.segment};
    blocks.layout == RhsLayout::AlongKUnordered ? recordDots(blocks)
                                                : recordChain(blocks);
    if (blocks.layout == RhsLayout::AlongK)
      strip.emitAlongK(e, own.stage);
    else if (blocks.layout == RhsLayout::AlongKUnordered)
      strip.emitDots(e);
    else
      e.when(
          blocks.streamsOneRow,
          [&] {
            StreamedStrip one = strip;
            one.rows = e.index(1);
            one.emitAlongN(e, own.segmentSums);
          },
          [&] { strip.emitAlongN(e, own.segmentSums); });
  }

  /// Adds the strip's sums in `slot` to those in the slot below.
  void mergeStrip(const Position &at, Index slot) {
    Index first = at.strip.begin - at.blockColumns.begin;
    e.loop(0, at.rows.size(), 1, [&](Index row) {
      e.loop(first, first + at.strip.size(), schedule.lanes, [&](Index column) {
        auto load = [&](Index from) -> Value {
          return vector::LoadOp::create(e, multiplier.getSumType(), own.sums,
                                        toValues({from, row, column}));
        };
        Value below = load(slot - 1);
        vector::StoreOp::create(e, arith::AddFOp::create(e, below, load(slot)),
                                own.sums, toValues({slot - 1, row, column}));
      });
    });
  }

  void finishStrip(const Position &at) {
    emitEpilogue(e, problem,
                 {.sums = viewSlot(e, own.sums, e.index(0)),
                  .sumsColumn = at.strip.begin - at.blockColumns.begin,
                  .rows = at.rows.size(),
                  .columns = at.strip.size(),
                  .lhsSums = own.lhsSums,
                  .getRowStart = [&](Index row) {
                    return advance(at.getRowStart(row), problem.n,
                                   at.strip.begin);
                  }});
  }

  Emitter e;
  Multiplier multiplier;
  Expansion expansion;
  Problem problem;
  const Schedule &schedule;
  RegisterTiles &tiles;
  Value scales;
  Blocks blocks;
  /// Up to this column, tiles write the result itself, and no epilogue runs.
  /// Those of the matrix unit would write rows beyond it.
  Index inPlaceEnd =
      !problem.needsEpilogue() && !schedule.usesMatrixUnit()
          ? e.select(e.either(blocks.hasFewRows, blocks.groups > 1), 0,
                     roundDown(problem.columns, schedule.tileN))
          : e.index(0);

  // The operands of the register tiles, in the part that is being emitted.
  WorkerScratch own;
  Value panels;
  std::optional<MatrixTiles> matrixTiles;
};

struct LowerX86ContractionsPass
    : WithX86Target<
          mp::impl::LowerX86ContractionsPassBase<LowerX86ContractionsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    SmallVector<ContractOp> ops;
    getOperation().walk([&](ContractOp op) {
      if (!op.getResult())
        ops.push_back(op);
    });
    SymbolTable symbols(getOperation());
    RegisterTiles tiles(symbols);
    for (ContractOp op : ops) {
      Schedule schedule;
      if (failed(schedule.read(op)) || failed(schedule.verify(op)))
        return signalPassFailure();
      schedule.fitOrder(op);
      if (!llvm::is_contained(
              cast<MemRefType>(op.getDest().getType()).getShape(), 0))
        ContractionEmitter(op, schedule, target, tiles).emit();
      op.erase();
    }
  }
};

} // namespace
