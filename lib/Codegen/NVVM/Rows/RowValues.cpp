#include "RowValues.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

RowValues::RowValues(Emitter &e, RowsOp op, const RowPasses &passes,
                     Point start)
    : e(e), op(op), passes(passes), start(std::move(start)) {
  for (BlockArgument element : op.getBody()->getArguments())
    if (!passes.varies(element))
      scalars.map(element,
                  getAccess(op, element.getArgNumber()).load(e, this->start));
}

Value RowValues::getVector(Value value, Piece &piece) const {
  if (Value known = piece.vectors.lookupOrNull(value))
    return known;
  int64_t width = piece.lanes.width;
  Operation *producer = value.getDefiningOp();
  if (!passes.varies(value)) {
    piece.vectors.map(value, broadcast(e, getScalar(value), width));
  } else if (!producer) {
    GlobalAccess input =
        getAccess(op, cast<BlockArgument>(value).getArgNumber());
    piece.vectors.map(value,
                      input.load(e, piece.at, piece.lanes, piece.stripes));
  } else if (isa<PositionOp>(producer)) {
    Value steps =
        vector::StepOp::create(e, VectorType::get(width, e.getIndexType()));
    if (piece.stripes)
      steps = arith::MulIOp::create(e, steps,
                                    broadcast(e, piece.stripes->stride, width));
    piece.vectors.map(
        value, arith::AddIOp::create(
                   e, broadcast(e, piece.at[piece.lanes.loop], width), steps));
  } else {
    auto operands =
        llvm::map_to_vector(producer->getOperands(), [&](Value operand) {
          return getVector(operand, piece);
        });
    piece.vectors.map(producer->getResults(),
                      cloneOnVectors(e, *producer, operands, width));
  }
  return piece.vectors.lookup(value);
}
