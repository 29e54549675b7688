#include "RowProgram.h"

#include "../PTX/Instructions.h"
#include "mp/Codegen/Utils/Combiner.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

RowProgram::RowProgram(Emitter &e, RowsOp op)
    : RowDims(e, op), width(chooseWidth()),
      vectorsPerRow(ceilDiv(columns, width)) {}

bool RowProgram::isStreamed(unsigned operand) {
  GlobalAccess access = getAccess(op, operand);
  return access.variesAlong(column) &&
         (column == 0 || llvm::any_of(rows.loops, [&](unsigned loop) {
            return access.variesAlong(loop);
          }));
}

SmallVector<BlockArgument> RowProgram::getStreamedInputs() {
  return llvm::filter_to_vector(
      op.getBody()->getArguments(),
      [&](BlockArgument input) { return isStreamed(input.getArgNumber()); });
}

/// One access of the widest streamed type. Two would each use half a sector.
int64_t RowProgram::chooseWidth() {
  int64_t bytes = 1;
  for (unsigned i = 0; i < op.getMaps().size(); ++i)
    if (isStreamed(i))
      bytes = std::max(bytes, getAccess(op, i).getElementBytes());
  return std::max<int64_t>(kVectorBytes / bytes, 1);
}

void RowProgram::allocateScratch(Value reduction, Index height, Index length) {
  scratch[reduction] = e.allocate(reduction.getType(), {height, length});
}

RowValues RowProgram::startRow(Index flat) {
  return {*this, rows.place(Point(column + 1, e.index(0)), flat)};
}

RowProgram::Piece RowProgram::getPiece(const Point &start, Index at,
                                       Index stride) {
  Piece piece = {advance(start, column, at), {column, width}};
  if (!isAligned)
    piece.stripes = {stride, columns - at};
  return piece;
}

SmallVector<Value> RowProgram::emitPiece(const RowValues &row,
                                         const RowPasses::Pass &pass,
                                         Piece &piece, ValueRange partials) {
  SmallVector<Value> next;
  for (auto [reduction, sofar] : llvm::zip_equal(pass.reductions, partials)) {
    ReduceOp reduce = reduction;
    next.push_back(
        Combiner{e, reduce}(sofar, row.getVector(reduce.getValue(), piece)));
    if (piece.stripes)
      next.back() = e.where(piece.stripes->getMask(width), next.back(), sofar);
  }
  // All loads come first, as nothing may move one across a store.
  auto results = llvm::map_to_vector(pass.dests, [&](unsigned i) {
    return row.getVector(getYielded(i), piece);
  });
  for (auto [i, result] : llvm::zip_equal(pass.dests, results))
    getDest(i).store(e, result, piece.at, piece.lanes, piece.stripes);
  return next;
}
