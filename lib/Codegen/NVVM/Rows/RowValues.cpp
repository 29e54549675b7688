#include "RowValues.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

RowValues::RowValues(RowDims &program, const Point &start)
    : e(program.e), op(program.op), passes(program.passes), start(start),
      scalars(program.loadScalars(start)) {}

Value RowValues::getVector(Value value, Piece &piece) const {
  int64_t width = piece.lanes.width;
  return vectorize(e, value, width, piece.vectors, [&](Value leaf) -> Value {
    if (!passes.varies(leaf))
      return broadcast(e, getScalar(leaf), width);
    if (auto input = dyn_cast<BlockArgument>(leaf))
      return getAccess(op, input.getArgNumber())
          .load(e, piece.at, piece.lanes, piece.stripes);
    if (!leaf.getDefiningOp<PositionOp>())
      return nullptr;
    Value steps =
        vector::StepOp::create(e, VectorType::get(width, e.getIndexType()));
    if (piece.stripes)
      steps = arith::MulIOp::create(e, steps,
                                    broadcast(e, piece.stripes->stride, width));
    return arith::AddIOp::create(
        e, broadcast(e, piece.at[piece.lanes.loop], width), steps);
  });
}
