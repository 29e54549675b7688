#include "Packing.h"

#include "../Microkernel/Subnormals.h"
#include "Transpose.h"

using namespace mlir;
using namespace mlir::mp;

static SmallVector<Value> emitStraight(Emitter &e, const BlockCopy &copy,
                                       const ExponentSearch &search) {
  int64_t lanes = copy.lanes;
  int64_t line = std::max(copy.source.getLine(copy.across), lanes);
  Index whole = copy.source.countWhole(copy.getRowStart(e.index(0)),
                                       copy.across, copy.width);
  Index linesEnd = roundDown(whole, line);
  Index vectorsEnd = roundDown(whole, lanes);
  auto copyRow = [&](Index row, SmallVector<Value> least) {
    Point start = copy.getRowStart(row);
    // Rows are too short for the hardware to see a stream in them.
    Point ahead = advance(start, copy.down, 8);
    auto move = [&](Index column, std::optional<Index> count) {
      Value vector = copy.source.load(e, advance(start, copy.across, column),
                                      {copy.across, lanes, count});
      copy.store(row, column, copy.source.widen(e, vector));
      return vector;
    };
    least = e.loop(0, linesEnd, line, least, [&](Index column, ValueRange in) {
      copy.source.prefetch(e, advance(ahead, copy.across, column), copy.across);
      SmallVector<Value> vectors;
      for (int64_t offset = 0; offset < line; offset += lanes)
        vectors.push_back(move(column + offset, std::nullopt));
      return search.add(in, vectors);
    });
    least = e.loop(linesEnd, vectorsEnd, lanes, least,
                   [&](Index column, ValueRange in) {
                     return search.add(in, move(column, std::nullopt));
                   });
    return e.loop(vectorsEnd, copy.paddedWidth, lanes, least,
                  [&](Index column, ValueRange in) {
                    return search.add(
                        in, move(column, max(copy.width - column, 0)));
                  });
  };
  return e.loop(0, copy.height, 1, search.start(), copyRow);
}

static SmallVector<Value> emitTransposing(Emitter &e, const BlockCopy &copy,
                                          const ExponentSearch &search) {
  int64_t height = TransposedColumns::getHeight(copy.source);
  int64_t width = TransposedColumns::getWidth(copy.source, copy.lanes);
  Point origin = copy.getRowStart(e.index(0));
  Index rowsEnd =
      roundDown(copy.source.countWhole(origin, copy.down, copy.height), height);
  auto copyColumns = [&](Index column, SmallVector<Value> least) {
    TransposedColumns columns(
        e, copy.source, copy.down, copy.across, copy.lanes, origin, column,
        copy.isPadded ? std::nullopt : std::optional(copy.width));
    auto move = [&](Index row, std::optional<Index> count, ValueRange in) {
      SmallVector<Value> vectors;
      columns.load(row, count, [&](int64_t i, int64_t j, Value vector) {
        copy.store(row + i, column + j, copy.source.widen(e, vector));
        vectors.push_back(vector);
      });
      return search.add(in, vectors);
    };
    least = e.loop(0, rowsEnd, height, least, [&](Index row, ValueRange in) {
      return move(row, std::nullopt, in);
    });
    return e.computeIf(rowsEnd < copy.height, least, [&] {
      return move(rowsEnd, copy.height - rowsEnd, least);
    });
  };
  return e.loop(0, copy.paddedWidth, width, search.start(), copyColumns);
}

std::optional<Index> BlockCopy::emit(Emitter &e) const {
  bool needsProof = source.getDot().needsProof();
  ExponentSearch search(e, lanes, needsProof);
  SmallVector<Value> least = transposes(source, down)
                                 ? emitTransposing(e, *this, search)
                                 : emitStraight(e, *this, search);
  return needsProof ? std::optional(search.finish(least)) : std::nullopt;
}
