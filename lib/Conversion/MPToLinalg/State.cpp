// Replaces the ops on slices of state by their guards and views.

#include "Lowering.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/Footprint.h"

using namespace mlir;
using namespace mlir::mp;

template <typename Op>
static int64_t getDim(Op op) {
  int64_t rank = op.getState().getType().getRank();
  return (op.getAxis() + rank) % rank;
}

/// The guarded view of the state of `op` that has the sizes of `slice`.
template <typename Op>
static Value buildView(Emitter &e, Op op, Value slice, Index length) {
  Value state = op.getState();
  int64_t axis = getDim(op);
  std::string name = describeArgument(state).value_or("the state");
  Index start = op.getStart() ? e.index(op.getStart()) : e.index(0);
  Index size = e.dim(state, axis);
  e.guard(e.both(min(start, length) >= 0, length <= size - max(start, 0)),
          MP_ERROR_INDEX,
          {op->getName().getStringRef(), ": a slice of ", length, " from ",
           start, " on lies outside the ", size, " of dimension ",
           std::to_string(axis), " of ", name});
  insertGuards(op);

  SmallVector<OpFoldResult> sizes = memref::getMixedSizes(e, e.getLoc(), state);
  SmallVector<OpFoldResult> offsets(sizes.size(), e.getIndexAttr(0));
  sizes[axis] = length.getFolded();
  offsets[axis] = start.getFolded();
  SmallVector<OpFoldResult> ones(sizes.size(), e.getIndexAttr(1));
  auto view = memref::SubViewOp::create(
      e, state, offsets,
      conformSizes(e, e.getLoc(), cast<RankedTensorType>(slice.getType()),
                   sizes),
      ones);
  markInBounds(view);
  return view;
}

void mp::lowerStateOps(ModuleOp module) {
  SmallVector<Value> reads;
  module.walk([&](ReadSliceOp op) {
    Emitter e(op);
    Value view = buildView(e, op, op.getResult(), e.index(op.getLength()));
    reads.push_back(bufferization::ToTensorOp::create(
        e, op.getType(), view, /*restrict=*/true, /*writeable=*/false));
    replaceOp(op, reads.back());
  });
  module.walk([](WriteSliceOp op) {
    Emitter e(op);
    Value source = op.getSource();
    Value view = buildView(e, op, source, e.dim(source, getDim(op)));
    markInBounds(bufferization::MaterializeInDestinationOp::create(
        e, TypeRange(), source, view, /*restrict=*/false, /*writable=*/true));
    op.erase();
  });
  llvm::for_each(reads, copyIfOverwritten);
}
