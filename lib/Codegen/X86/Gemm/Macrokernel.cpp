//   small M: one wide microkernel, or a GEMV kernel, reads the rhs in place
//   else for each few columns
//     pack the right operand         unless it is panels, or is kept
//     for each column of tiles       its K x tile_n slice stays in L1
//       call the microkernel

#include "Macrokernel.h"

#include "Gemv/Gemv.h"
#include "Microkernel/Subnormals.h"
#include "Orders.h"
#include "Packing/BlockPacker.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

/// A column of tiles.
struct Column {
  /// Where it starts in the result, and in the packed right operand.
  Index n, place;
  /// Where the microkernel leaves its accumulators.
  Value results;
  /// What they prefetch, if the right operand is packed.
  std::optional<LinePairs> ahead = std::nullopt;
  /// The column's place among those that share that.
  std::optional<Index> turn = std::nullopt;
};

class MacrokernelEmitter : Macrokernel {
public:
  explicit MacrokernelEmitter(const Macrokernel &arguments)
      : Macrokernel(arguments) {}

  void emit() {
    rows = at.rows.size() + blocks.extraRows;
    numTiles = ceilDiv(rows, schedule.tileM);
    if (blocks.band)
      rows = max(rows, numTiles * getLowestTile());
    e.when(
        blocks.isSmallM,
        [&] { blocks.hasPanels ? multiplySmallM() : runGemv(); },
        [&] { multiplyLargeM(); });
  }

private:
  /// A convolution seldom has few rows. It pads them, and so has fewer
  /// microkernels to compile.
  int64_t getLowestTile() const {
    int64_t half = (schedule.tileM + 1) / 2;
    if (band)
      return std::max(half, schedule.tileM - 1);
    return blocks.band ? half : std::min(half, blocks.maxSmallM + 1);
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

  TileOperands getOperands(const Blocking &blocking, const Column &column,
                           bool readsPanels) {
    return {.lhs = band ? nullptr : viewLhs(blocking),
            .rhs = readsPanels ? panels : own.rhs,
            .accs = accs,
            .accColumn = column.n - at.blockColumns.begin,
            .rhsColumn = column.place,
            .rhsK = readsPanels ? at.steps.begin : zero,
            .stepsK = at.steps.size(),
            .resumes = resumes};
  }

  /// Calls a microkernel on `span` of the rows. The column has `total` tiles,
  /// of which `above` come before these.
  void runTiles(const Blocking &blocking, MicrokernelShape shape,
                const Column &column, Span span, Index above, Index total) {
    recordChain(blocks);
    shape.segment = blocks.segment;
    shape.scaleGroup = op.getScaleGroup();
    MicrokernelCall call = {
        getOperands(blocking, column, shape.unpacker || !blocks.packsRhs),
        column.results,
        span.begin,
        span.end,
        column.n,
        at.steps.begin};
    if (band) {
      BandScratch views = band->view(at.rows.begin, at.steps.begin, column.n);
      call.lhs = views.elements;
      call.rowOffsets = views.rowOffsets;
      call.stepOffsets = views.stepOffsets;
      shape.isDepthwise = op.isDepthwise();
    }
    if (op.hasScales())
      call.scales = op.getInputs()[ContractOp::kScales];
    if (shape.searches)
      call.exponents = own.exponents;
    if (shape.prefetch == Prefetch::NextColumn) {
      std::tie(call.nextColumn, call.nextK) =
          at.getNext(column.n + shape.columns);
      call.pace =
          ceilDiv(e.dim(call.rhs, 2) * (dot.swapsPairs() ? 2 : 1), total);
      call.covered = above * call.stepsK * call.pace;
    } else if (shape.prefetch == Prefetch::Source) {
      call.ahead = column.ahead->view;
      call.pace = ceilDiv(column.ahead->count * kPaceUnit,
                          total * max(call.stepsK, 1) *
                              (blocks.packN / schedule.tileN));
      call.covered = (*column.turn * total + above) * call.stepsK * call.pace;
    }
    microkernels.call(e, shape, call);
  }

  void multiplySmallM() {
    Index count = problem.sizeM + blocks.extraRows;
    e.dispatch(
        count, count.getConstant().value_or(1 + blocks.extraRows),
        count.getConstant().value_or(blocks.maxSmallM), [&](int64_t height) {
          bool unpacks = blocks.layout == RhsLayout::DensePanels;
          MicrokernelShape shape = {
              .rows = height,
              .columns = schedule.getSmallMWidth(height, blocks.layout),
              // A wide tile has work enough in half the steps, and
              // compiles faster.
              .unroll =
                  unpacks ? unpacker.getUnroll() : (schedule.unroll + 1) / 2,
              .dot = dot,
              .unpacker = unpacks ? &unpacker : nullptr,
              // One row of floats keeps the hardware prefetcher busy by itself.
              .prefetch = height > 1 || op.isInteger() ? Prefetch::Ahead
                                                       : Prefetch::None};
          e.loop(columns.begin, columns.end, shape.columns, [&](Index n) {
            runTiles(schedule.few, shape, {n, n, accs}, {zero, count}, zero,
                     e.index(1));
          });
        });
  }

  void multiplyLargeM() {
    forEachSpan(columns, blocks.packN, [&](Span block) {
      Index place = block.begin;
      if (blocks.packsRhs) {
        place = e.select(blocks.keepsRhs, block.begin - at.ncBlock.begin, 0);
        e.when(lacksRhs, [&] {
          blocks.hasPanels ? packer.unpackRhs(unpacker, panels, block, place)
                           : packer.packRhs(block, place);
        });
      }
      std::optional<LinePairs> ahead = findAhead(block);
      e.loop(0, block.size(), schedule.tileN, [&](Index n) {
        if (problem.needsEpilogue())
          e.when(blocks.prefetchesDest, [&] { prefetchDest(block.begin + n); });
        if (amx)
          return multiplyWithAmx({block.begin + n, place + n, accs});
        multiplyColumn({block.begin + n, place + n,
                        chooseResults(block.begin + n), ahead,
                        n / schedule.tileN},
                       block.size() - n);
      });
    });
  }

  /// So that the result arrives while the tiles run.
  void prefetchDest(Index n) {
    if (!problem.dest.isContiguousAlong(problem.n) || blocks.band)
      return;
    Point start = advance(at.getRowStart(zero), problem.n, n);
    e.loop(0, at.rows.size(), 1, [&](Index row) {
      problem.dest.prefetch(e, advance(start, problem.m, row));
    });
  }

  Value chooseResults(Index n) {
    if (problem.needsEpilogue())
      return accs;
    Point start =
        advance(at.getRowStart(zero), problem.n, at.blockColumns.begin);
    Value isFinal = e.both(n < inPlaceEnd, equal(at.steps.end, problem.stepsK));
    return e.where(isFinal, viewDest(e, problem, start), accs);
  }

  /// What is packed after `block`. A prefetch of memory that is not mapped is
  /// slow, so where there is nothing, this is an empty part of the operand.
  std::optional<LinePairs> findAhead(Span block) {
    if (!blocks.prefetchesSource)
      return std::nullopt;
    auto [nextColumn, nextK] = at.getNext(block.end);
    Value isNeeded = e.both(e.both(lacksRhs, blocks.hasLargeRhs),
                            nextColumn < problem.sizeN);
    Point next = advance(
        advance(at.matrix, problem.n, e.select(isNeeded, nextColumn, 0)),
        problem.k, nextK);
    return problem.rhs.findLines(
        e, next, problem.n, blocks.packN,
        e.select(isNeeded, min(problem.stepsK - nextK, blocks.blockK), 0));
  }

  void multiplyColumn(const Column &column, Index width) {
    bool searches = dot.needsProof() && !blocks.packsRhs;
    Index done = searches ? runSearchingTile(column) : zero;
    auto runAll = [&] {
      if (band)
        return forWidth(width, [&](int64_t fitted) {
          if (fitted > schedule.lanes || fitted == schedule.tileN)
            return runColumn(column, done, fitted, schedule.unroll);
          // One vector needs more rows to hide the latency of a multiply-add.
          runTiles(schedule.many,
                   {kMultiplyAddChains, fitted, schedule.unroll, dot, nullptr,
                    Prefetch::None},
                   column, {done, rows}, zero, numTiles);
        });
      e.when(
          e.both(blocks.endsNarrow, width <= schedule.lanes),
          [&] {
            runColumn(column, done, schedule.lanes, (schedule.unroll + 1) / 2);
          },
          [&] { runColumn(column, done, schedule.tileN, schedule.unroll); });
    };
    if (!dot.needsProof())
      return runAll();
    e.when(packer.cannotFlush(), runAll, [&] {
      if (searches)
        copyAccs(column, done, rows, zero);
      multiplyNearZero(column);
    });
  }

  /// Runs `body` with the least width of a tile that covers `width`.
  void forWidth(Index width, function_ref<void(int64_t)> body) {
    int64_t lanes = schedule.lanes, tileN = schedule.tileN;
    if (std::optional<int64_t> sizeN = problem.sizeN.getConstant()) {
      int64_t last = llvm::alignTo((*sizeN - 1) % tileN + 1, lanes);
      if (last == tileN || *sizeN < tileN)
        return body(last);
      return e.when(width < tileN, [&] { body(last); }, [&] { body(tileN); });
    }
    auto tryFrom = [&](auto &self, int64_t tried) -> void {
      if (tried == tileN)
        return body(tileN);
      e.when(
          width <= tried, [&] { body(tried); }, [&] { self(self, 2 * tried); });
    };
    tryFrom(tryFrom, lanes);
  }

  /// Packed weights are read in place, so the first tile of a column finds
  /// their least exponent as it goes. Its accumulators are first saved below
  /// the block, in case it must be redone. Returns its height.
  Index runSearchingTile(const Column &column) {
    Index first = ceilDiv(rows, numTiles);
    copyAccs(column, first, zero, rows);
    forHeight(first, [&](int64_t height) {
      runTiles(schedule.many,
               {height, schedule.tileN, schedule.unroll, dot, nullptr,
                Prefetch::NextColumn, /*searches=*/true},
               column, {zero, first}, zero, numTiles);
    });
    return first;
  }

  void copyAccs(const Column &column, Index count, Index from, Index to) {
    e.loop(0, e.select(resumes, count, 0), 1, [&](Index row) {
      for (int64_t i = 0; i < schedule.tileN; i += schedule.lanes) {
        Index n = column.n - at.blockColumns.begin + i;
        Value acc = loadVector(e, accs, {from + row, n}, schedule.lanes);
        e.store(acc, accs, {to + row, n});
      }
    });
  }

  /// The rows are cut into tiles whose heights differ by 1 at most: a short
  /// tile has too few accumulators to hide the latency of a multiply-add. The
  /// first tile may be `done` already, up to that row.
  void runColumn(const Column &column, Index done, int64_t width,
                 int64_t unroll) {
    Index low = rows / numTiles, numTall = rows % numTiles;
    Index tallEnd = numTall * (low + 1);
    Prefetch prefetch = blocks.packsRhs ? Prefetch::None : Prefetch::NextColumn;
    if (column.ahead)
      prefetch = Prefetch::Source;
    e.loop(e.select(equal(numTall, 0), 1, 0), 2, 1, [&](Index pass) {
      Value isTall = equal(pass, 0);
      Span span = {max(e.select(isTall, 0, tallEnd), done),
                   e.select(isTall, tallEnd, rows)};
      Index above = max(e.select(isTall, 0, numTall), min(done, 1));
      forHeight(low + 1 - pass, [&](int64_t height) {
        runTiles(schedule.many, {height, width, unroll, dot, nullptr, prefetch},
                 column, span, above, numTiles);
      });
    });
  }

  void forHeight(Index height, function_ref<void(int64_t)> body) {
    int64_t lowest = getLowestTile();
    int64_t highest = std::min(
        schedule.tileM,
        (problem.sizeM + blocks.extraRows).getConstant().value_or(INT64_MAX));
    e.dispatch(height, lowest,
               blocks.band ? std::max(lowest, highest) : highest, body);
  }

  /// For a block whose exponents fail `cannotFlush`. Each few rows are checked
  /// again against this column, and take multiply-adds only if they fail too.
  void multiplyNearZero(const Column &column) {
    // Their chains just hide the latency of the dot instruction.
    constexpr int64_t kRows = 6;
    DotInstruction plain = dot.asMultiplyAdds();
    auto run = [&](const DotInstruction &chosen, int64_t height, Span span) {
      runTiles(schedule.many,
               {height, schedule.tileN, 1, chosen, nullptr, Prefetch::None},
               column, span, zero, e.index(1));
    };
    Index rhsExponent = blocks.packsRhs ? packer.scanRhs(column.place)
                                        : packer.loadExponent(ContractOp::kRhs);
    Index wholeEnd = roundDown(rows, kRows);
    e.loop(0, wholeEnd, kRows, [&](Index row) {
      Span span = {row, row + kRows};
      e.when(
          cannotFlush(packer.scanLhs(span), rhsExponent),
          [&] { run(dot, kRows, span); }, [&] { run(plain, kRows / 2, span); });
    });
    run(plain, 1, {wholeEnd, rows});
  }

  void multiplyWithAmx(const Column &column) {
    recordAmx(blocks);
    amx->multiply({getOperands(schedule.many, column, !blocks.packsRhs), rows,
                   /*prefetches=*/!blocks.packsRhs});
  }

  void runGemv() {
    Gemv gemv = {.problem = problem,
                 .lhs = viewLhs(schedule.few),
                 .accs = accs,
                 .accColumn = columns.begin - at.blockColumns.begin,
                 .resumes = resumes,
                 .origin = at.locateRhs(columns.begin, zero),
                 .rows = rows,
                 .columns = columns.size(),
                 .stepsK = at.steps.size(),
                 .segment = blocks.segment,
                 .groupSteps = schedule.getGroupSteps(op)};
    blocks.layout == RhsLayout::AlongKUnordered ? recordDots(blocks)
                                                : recordChain(blocks);
    if (blocks.layout == RhsLayout::AlongK)
      return gemv.emitAlongK(own.stage);
    if (blocks.layout == RhsLayout::Codes)
      return gemv.emitCodes(own.stage, blocks.maxSmallM,
                            schedule.getSmallMGranule());
    if (blocks.layout == RhsLayout::AlongKUnordered)
      return gemv.emitDots();
    auto emitWide = [&] {
      Gemv one = gemv;
      one.rows = e.index(1);
      e.when(
          blocks.streamsOneRow, [&] { one.emitAlongN(own.segmentAccs); },
          [&] { gemv.emitAlongN(own.segmentAccs); });
    };
    if (blocks.segment == 1)
      return emitWide();
    e.when(
        problem.sizeN <= Gemv::kNarrowColumns, [&] { gemv.emitNarrow(); },
        emitWide);
  }

  Emitter &e = blocks.e;
  const Problem &problem = blocks.problem;
  const Schedule &schedule = blocks.schedule;
  const DotInstruction &dot = problem.dot;
  ContractOp op = problem.op;
  Unpacker unpacker = {op, dot};
  BlockPacker packer = {e, schedule, own, at};
  Index zero = e.index(0);
  Index rows = unset(e), numTiles = unset(e);
};

} // namespace

void Macrokernel::multiply() const { MacrokernelEmitter(*this).emit(); }
