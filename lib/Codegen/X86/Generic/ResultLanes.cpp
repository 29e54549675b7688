// Nests whose lanes are results. Each lane runs the serial loops in their
// order, so any body keeps its bits.
//
//   for each row of results, and a thread's part of it
//     for each block of the first inner loop
//       for each vector of results
//         load what is carried
//         for each iteration of the inner loops
//         store what is carried
//
// The inner loops are the serial ones. A transposition has none, and takes the
// loop along which its input is contiguous. Where operands are contiguous along
// the last inner loop and not along the lanes, that loop runs in square tiles.

#include "Nest.h"

#include "NestSums.h"
#include "Tile.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Lockstep/Body.h"

using namespace mlir;
using namespace mlir::mp;

/// Threads share a row in pieces of this many results,
constexpr int64_t kPieceColumns = 4096;
/// or of this many, if each has inner loops.
constexpr int64_t kNarrowPieceColumns = 256;
/// A long serial loop reads this many rows side by side, which the CPU follows
/// as streams.
constexpr int64_t kSerialBlock = 8;

bool mp::isTiled(OpOperand &operand, unsigned laneLoop, unsigned tileLoop) {
  auto op = cast<linalg::LinalgOp>(operand.getOwner());
  Access access(operand);
  bool isInput = op.isDpsInput(&operand);
  return (!isInput || op.payloadUsesValueFromOperand(&operand)) &&
         access.isInnermost(tileLoop) && access.variesAlong(laneLoop) &&
         isVectorizable(access.getElementType()) &&
         !(isInput && access.isDenseAlong(laneLoop));
}

namespace {

class ResultsEmitter {
public:
  ResultsEmitter(const Nest &nest, const LockstepAnalysis &analysis,
                 std::optional<unsigned> tileLoop)
      : nest(nest), e(nest.e), op(nest.op), analysis(analysis),
        loop(analysis.getLoop()), tileLoop(tileLoop), inner(nest.serial),
        width(tileLoop ? nest.target.getVectorBits() / 32
                       : nest.chooseWidth(loop)) {
    if (inner.empty() && tileLoop)
      inner = {*tileLoop};
  }

  void emit() {
    auto outer = llvm::filter_to_vector(
        nest.parallel, [&](unsigned other) { return other != loop; });
    // A transposition's blocks are independent, so they count as rows.
    bool transposes = nest.serial.empty() && tileLoop;
    if (transposes) {
      llvm::erase(outer, *tileLoop);
      outer.push_back(*tileLoop);
    }
    // Each block reads one cache line of an input's rows. Longer runs, and
    // prefetches, are slower on Zen 5: the result is then written in more rows.
    int64_t line = width;
    for (OpOperand &operand : op->getOpOperands())
      if (transposes && isTiled(operand, loop, *tileLoop))
        line =
            std::max(line, kCacheLineBits / Access(operand).getElementBits());
    LoopGroup rows(e, outer, [&](unsigned other) {
      return transposes && other == tileLoop ? ceilDiv(nest.sizes[other], line)
                                             : nest.sizes[other];
    });
    int64_t granule = inner.empty()             ? kPieceColumns
                      : tileLoop && !transposes ? width
                                                : kNarrowPieceColumns;
    auto emitRow = [&](Point start, Span columns) {
      if (transposes) {
        Index first = start[*tileLoop] * line;
        start[*tileLoop] = e.index(0);
        Index end = min(first + line, nest.sizes[*tileLoop]);
        return emitColumns(start, columns, Span{first, end});
      }
      if (!takesBlocks())
        return emitColumns(start, columns, std::nullopt);
      forEachSpan({e.index(0), nest.sizes[inner.front()]}, kSerialBlock,
                  [&](Span block) { emitColumns(start, columns, block); });
    };
    nest.forEachRow(rows, nest.sizes[loop], granule, emitRow);
  }

private:
  bool takesBlocks() const {
    if (inner.empty() || tileLoop || !nest.sumTerms.empty())
      return false;
    std::optional<int64_t> length = nest.sizes[inner.front()].getConstant();
    std::optional<int64_t> columns = nest.sizes[loop].getConstant();
    return (!length || *length > 2 * kSerialBlock) &&
           (!columns || *columns > 2 * width);
  }

  /// `block` is the part of the first inner loop that is to run, if not all.
  void emitColumns(const Point &start, Span columns,
                   std::optional<Span> block) {
    nest.forEachVector(start, loop, columns, width, {},
                       [&](const Point &at, const Lanes &lanes, ValueRange) {
                         if (nest.sumTerms.empty())
                           emitVector(at, lanes, block);
                         else
                           emitSumsInLanes(nest, analysis, at, lanes);
                         return SmallVector<Value>();
                       });
  }

  void emitVector(const Point &start, const Lanes &lanes,
                  std::optional<Span> block) {
    auto carried = llvm::map_to_vector(nest.carriedDests, [&](OpOperand *dest) {
      return Access(*dest).load(e, start, lanes);
    });
    auto step = [&](const Point &at, ValueRange before) {
      return emitStep(at, lanes, before, {}, e.index(0));
    };
    if (tileLoop) {
      Span span = block.value_or(Span{e.index(0), nest.sizes[*tileLoop]});
      carried = nest.emitLoops(ArrayRef(inner).drop_back(), start, carried,
                               [&](const Point &at, ValueRange before) {
                                 return emitTiles(at, lanes, span, before);
                               });
    } else if (block) {
      carried =
          e.loop(block->begin, block->end, 1, carried,
                 [&](Index i, ValueRange before) {
                   return nest.emitLoops(ArrayRef(inner).drop_front(),
                                         advance(start, inner.front(), i),
                                         before, step, nest.countCopies());
                 });
    } else {
      carried = nest.emitLoops(inner, start, carried, step, nest.countCopies());
    }
    for (auto [dest, vector] : llvm::zip_equal(nest.carriedDests, carried))
      Access(*dest).store(e, vector, start, lanes);
  }

  using Tiles = SmallVector<std::pair<OpOperand *, TransposedTile>, 0>;

  SmallVector<Value> emitTiles(const Point &start, const Lanes &lanes,
                               Span span, ValueRange carried) {
    auto emitTile = [&](const Point &corner, const Lanes &down,
                        ValueRange before) {
      Tiles tiles;
      for (OpOperand &operand : op->getOpOperands())
        if (isTiled(operand, loop, *tileLoop))
          tiles.emplace_back(&operand, TransposedTile(e, Access(operand),
                                                      corner, down, lanes));
      for (const auto &[operand, tile] : tiles)
        if (op.payloadUsesValueFromOperand(operand))
          tile.fill();
      SmallVector<Value> after =
          e.loop(0, down.count.value_or(e.index(width)), 1, before,
                 [&](Index row, ValueRange sofar) {
                   return emitStep(advance(corner, *tileLoop, row), lanes,
                                   sofar, tiles, row);
                 });
      for (const auto &[operand, tile] : tiles)
        if (op.isDpsInit(operand))
          tile.drain();
      return after;
    };
    return nest.forEachVector(start, *tileLoop, span, width, carried, emitTile);
  }

  /// One iteration of the inner loops, which is `row` of the `tiles`.
  SmallVector<Value> emitStep(const Point &at, const Lanes &lanes,
                              ValueRange carried, const Tiles &tiles,
                              Index row) {
    LockstepBody body(e, op, analysis, at, lanes);
    for (auto [dest, vector] : llvm::zip_equal(nest.carriedDests, carried))
      body.setElement(*dest, vector);
    for (const auto &[operand, tile] : tiles)
      if (op.payloadUsesValueFromOperand(operand))
        body.setElement(*operand, tile.loadRow(row));
    body.emit();
    SmallVector<Value> next;
    for (OpOperand &dest : op.getDpsInitsMutable()) {
      const auto *tiled = llvm::find_if(
          tiles, [&](const auto &entry) { return entry.first == &dest; });
      if (nest.isCarried(dest))
        next.push_back(body.getResult(dest));
      else if (tiled != tiles.end())
        tiled->second.storeRow(body.getResult(dest), row);
      else
        body.storeResult(dest);
    }
    return next;
  }

  const Nest &nest;
  Emitter &e;
  linalg::LinalgOp op;
  const LockstepAnalysis &analysis;
  unsigned loop;
  std::optional<unsigned> tileLoop;
  SmallVector<unsigned> inner;
  int64_t width;
};

} // namespace

void mp::emitResultLanes(const Nest &nest, const LockstepAnalysis &analysis,
                         std::optional<unsigned> tileLoop) {
  ResultsEmitter(nest, analysis, tileLoop).emit();
}
