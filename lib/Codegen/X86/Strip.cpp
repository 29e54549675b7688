//   few rows: one wide tile, or a streaming kernel, reads the operand in place
//   else for each few columns
//     pack the right operand         unless it is panels, or is kept
//     for each column of tiles       its K x tile_n slice stays in L1
//       run the tiles

#include "Strip.h"

#include "BlockPacker.h"
#include "Orders.h"
#include "Streaming.h"
#include "Subnormals.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

/// A column of tiles.
struct Column {
  /// Where it starts in the result, and in the packed right operand.
  Index n, place;
  /// Where the tiles leave their sums.
  Value results;
  /// What they prefetch, if the right operand is packed.
  std::optional<MemoryRuns> ahead = std::nullopt;
};

class StripEmitter : Strip {
public:
  explicit StripEmitter(const Strip &strip) : Strip(strip) {}

  void emit() {
    e.when(
        blocks.hasFewRows,
        [&] { blocks.hasPanels ? multiplyFewRows() : stream(); },
        [&] { multiplyManyRows(); });
  }

private:
  /// The packed left operand, with its stride as a constant.
  Value viewLhs(const Blocking &blocking) {
    auto strides =
        StridedLayoutAttr::get(e.getContext(), ShapedType::kDynamic,
                               {blocking.blockK + kBlockMultiple, 1});
    auto type = MemRefType::Builder(cast<MemRefType>(own.lhs.getType()));
    return memref::CastOp::create(e, MemRefType(type.setLayout(strides)),
                                  own.lhs);
  }

  /// Runs tiles over `span` of the rows. They follow `above` tiles, of `total`.
  void runTiles(const Blocking &blocking, TileShape shape, const Column &column,
                Span span, Index above, Index total) {
    recordChain(blocks);
    bool inPlace = shape.expansion || !blocks.packsRhs;
    Value rhs = inPlace ? panels : own.rhs;
    shape.segment = blocks.segment;
    shape.scaleGroup = op.getScaleGroup();
    TileCall call = {.lhs = viewLhs(blocking),
                     .rhs = rhs,
                     .sums = sums,
                     .results = column.results,
                     .rowBegin = span.begin,
                     .rowEnd = span.end,
                     .sumsColumn = column.n - at.blockColumns.begin,
                     .rhsColumn = column.place,
                     .rhsK = inPlace ? at.depth.begin : zero,
                     .depth = at.depth.size(),
                     .resumes = resumes,
                     .nextColumn = zero,
                     .nextK = zero,
                     .pace = zero,
                     .covered = zero,
                     .ahead = nullptr,
                     .scales = op.hasScales()
                                   ? op.getInputs()[ContractOp::kScales]
                                   : Value(),
                     .scaleColumn = column.n,
                     .scaleK = at.depth.begin};
    if (shape.prefetch == Prefetch::NextColumn) {
      std::tie(call.nextColumn, call.nextK) =
          at.getNext(column.n + shape.columns);
      call.pace = ceilDiv(e.dim(rhs, 2), total);
      call.covered = above * call.depth * call.pace;
    } else if (shape.prefetch == Prefetch::Source) {
      Index segments = ceilDiv(max(call.depth, 1), shape.segment);
      call.ahead = column.ahead->view;
      call.pace = ceilDiv(column.ahead->lines, total * segments);
      call.covered = above * segments * call.pace;
    }
    tiles.call(e, shape, call);
  }

  void multiplyFewRows() {
    Index count = problem.rows.size + blocks.extraRows;
    e.dispatch(
        count, count.getConstant().value_or(1 + blocks.extraRows),
        count.getConstant().value_or(blocks.fewRows), [&](int64_t height) {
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
              .prefetch = height > 1 || op.isInteger() ? Prefetch::Ahead
                                                       : Prefetch::None};
          e.loop(columns.begin, columns.end, shape.columns, [&](Index n) {
            runTiles(schedule.few, shape, {n, n, sums}, {zero, count}, zero,
                     e.index(1));
          });
        });
  }

  void multiplyManyRows() {
    forEachSpan(columns, blocks.packN, [&](Span packed) {
      Index place = packed.begin;
      if (blocks.packsRhs) {
        place = e.select(blocks.keepsRhs, packed.begin - at.slab.begin, 0);
        e.when(lacksRhs, [&] {
          blocks.hasPanels ? packer.expandRhs(expansion, panels, packed, place)
                           : packer.packRhs(packed, place);
        });
      }
      e.loop(0, packed.size(), schedule.tileN, [&](Index n) {
        if (problem.needsEpilogue())
          e.when(blocks.prefetchesDest,
                 [&] { prefetchDest(packed.begin + n); });
        if (matrixTiles)
          return multiplySquares(packed.begin + n, place + n);
        Column column = {packed.begin + n, place + n,
                         chooseResults(packed.begin + n), findAhead(packed, n)};
        e.when(
            multiplier.needsProof() ? packer.cannotFlush()
                                    : e.intConstant(e.getI1Type(), 1),
            [&] { multiplyColumn(column, packed.size() - n); },
            [&] { multiplyNearZero(column); });
      });
    });
  }

  /// So that the result arrives while the tiles run.
  void prefetchDest(Index n) {
    if (!problem.dest.isContiguousAlong(problem.n))
      return;
    Point start = advance(at.getRowStart(zero), problem.n, n);
    e.loop(0, at.rows.size(), 1, [&](Index row) {
      problem.dest.prefetch(e, advance(start, problem.lastM, row));
    });
  }

  Value chooseResults(Index n) {
    if (problem.needsEpilogue())
      return sums;
    Point start =
        advance(at.getRowStart(zero), problem.n, at.blockColumns.begin);
    Value isFinal = e.both(n < inPlaceEnd, equal(at.depth.end, problem.depth));
    return arith::SelectOp::create(e, isFinal, viewDest(e, problem, start),
                                   sums);
  }

  /// The share that the column `n` of `packed` has of what is packed next.
  std::optional<MemoryRuns> findAhead(Span packed, Index n) {
    if (!blocks.prefetchesSource)
      return std::nullopt;
    auto [nextColumn, nextK] = at.getNext(packed.end);
    Index width = e.select(e.both(lacksRhs, blocks.hasLargeRhs),
                           min(problem.columns - nextColumn, blocks.packN), 0);
    return problem.rhs.findRuns(
        e, advance(advance(at.matrix, problem.n, nextColumn), problem.k, nextK),
        problem.n, width, min(problem.depth - nextK, blocks.blockK),
        n / schedule.tileN, blocks.packN / schedule.tileN);
  }

  void multiplyColumn(const Column &column, Index width) {
    e.when(
        e.both(blocks.endsNarrow, width <= schedule.lanes),
        [&] {
          cutIntoTiles(column, schedule.lanes, (schedule.unroll + 1) / 2);
        },
        [&] { cutIntoTiles(column, schedule.tileN, schedule.unroll); });
  }

  /// The rows are cut into tiles whose heights differ by 1 at most: a short
  /// tile has too few chains of sums to keep the multipliers busy.
  void cutIntoTiles(const Column &column, int64_t width, int64_t unroll) {
    Index total = ceilDiv(rows, schedule.tileM);
    Index low = rows / total, numTall = rows % total;
    Index tallEnd = numTall * (low + 1);
    int64_t lowest = std::min((schedule.tileM + 1) / 2, blocks.fewRows + 1);
    int64_t highest =
        std::min(schedule.tileM, (problem.rows.size + blocks.extraRows)
                                     .getConstant()
                                     .value_or(INT64_MAX));
    Prefetch prefetch = blocks.packsRhs ? Prefetch::None : Prefetch::NextColumn;
    if (column.ahead)
      prefetch = Prefetch::Source;
    e.loop(e.select(equal(numTall, 0), 1, 0), 2, 1, [&](Index pass) {
      Value isTall = equal(pass, 0);
      Span span = {e.select(isTall, 0, tallEnd),
                   e.select(isTall, tallEnd, rows)};
      Index above = e.select(isTall, 0, numTall);
      e.dispatch(low + 1 - pass, lowest, highest, [&](int64_t height) {
        runTiles(schedule.many,
                 {height, width, unroll, multiplier, nullptr, prefetch}, column,
                 span, above, total);
      });
    });
  }

  /// For blocks that are not known to suit the dot instruction. A few rows at a
  /// time take it if they and this column do, and else multiply-adds.
  void multiplyNearZero(const Column &column) {
    // Their chains just hide the latency of the dot instruction.
    constexpr int64_t kRows = 6;
    Multiplier plain = multiplier.withoutDot();
    auto run = [&](const Multiplier &chosen, int64_t height, Span span) {
      runTiles(schedule.many,
               {height, schedule.tileN, 1, chosen, nullptr, Prefetch::None},
               column, span, zero, e.index(1));
    };
    Index rhsExponent = packer.scanRhs(column.place);
    Index wholeEnd = roundDown(rows, kRows);
    e.loop(0, wholeEnd, kRows, [&](Index row) {
      Span span = {row, row + kRows};
      e.when(
          cannotFlush(packer.scanLhs(span), rhsExponent),
          [&] { run(multiplier, kRows, span); },
          [&] { run(plain, kRows / 2, span); });
    });
    run(plain, 1, {wholeEnd, rows});
  }

  void multiplySquares(Index n, Index place) {
    recordSquares(blocks);
    matrixTiles->multiply({.lhs = viewLhs(schedule.many),
                           .rhs = blocks.packsRhs ? own.rhs : panels,
                           .sums = sums,
                           .sumsColumn = n - at.blockColumns.begin,
                           .rhsColumn = place,
                           .rhsK = blocks.packsRhs ? zero : at.depth.begin,
                           .rows = rows,
                           .depth = at.depth.size(),
                           .resumes = resumes,
                           .prefetches = !blocks.packsRhs});
  }

  void stream() {
    StreamedStrip strip = {.problem = problem,
                           .lhs = viewLhs(schedule.few),
                           .sums = sums,
                           .sumsColumn = columns.begin - at.blockColumns.begin,
                           .resumes = resumes,
                           .origin = at.locateRhs(columns.begin, zero),
                           .rows = rows,
                           .columns = columns.size(),
                           .depth = at.depth.size(),
                           .segment = blocks.segment};
    blocks.layout == RhsLayout::AlongKUnordered ? recordDots(blocks)
                                                : recordChain(blocks);
    if (blocks.layout == RhsLayout::AlongK)
      return strip.emitAlongK(e, own.stage);
    if (blocks.layout == RhsLayout::AlongKUnordered)
      return strip.emitDots(e);
    auto emitWide = [&] {
      StreamedStrip one = strip;
      one.rows = e.index(1);
      e.when(
          blocks.streamsOneRow, [&] { one.emitAlongN(e, own.segmentSums); },
          [&] { strip.emitAlongN(e, own.segmentSums); });
    };
    if (blocks.segment == 1)
      return emitWide();
    e.when(
        problem.columns <= StreamedStrip::kNarrowColumns,
        [&] { strip.emitNarrow(e); }, emitWide);
  }

  Emitter &e = blocks.e;
  const Problem &problem = blocks.problem;
  const Schedule &schedule = blocks.schedule;
  const Multiplier &multiplier = problem.multiplier;
  ContractOp op = problem.op;
  Expansion expansion = {op, multiplier};
  BlockPacker packer = {e, schedule, own, at};
  Index zero = e.index(0);
  Index rows = at.rows.size() + blocks.extraRows;
};

} // namespace

void Strip::multiply() const { StripEmitter(*this).emit(); }
