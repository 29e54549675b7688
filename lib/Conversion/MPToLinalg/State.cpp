// Replaces the ops on slices of state by their guards and views.

#include "Lowering.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/Footprint.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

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

  SmallVector<OpFoldResult> offsets, sizes;
  for (auto [position, declared] : llvm::enumerate(getSizes(slice))) {
    auto dim = static_cast<int64_t>(position);
    Index own = dim == axis ? length : e.dim(state, dim);
    std::string subject = "dimension " + std::to_string(dim) + " of ";
    if (isa<WriteSliceOp>(op) || ShapedType::isStatic(declared))
      e.guard(equal(e.dim(slice, dim), own),
              op->getName().getStringRef() + ": " + subject +
                  describeArgument(slice).value_or("the slice") +
                  " must equal " + (dim == axis ? "length" : subject + name));
    offsets.push_back((dim == axis ? start : e.index(0)).getFolded());
    sizes.push_back(own.getFolded());
  }
  SmallVector<OpFoldResult> ones(sizes.size(), e.getIndexAttr(1));
  auto view = memref::SubViewOp::create(
      e, state, offsets,
      conformSizes(e, e.getLoc(), cast<RankedTensorType>(slice.getType()),
                   sizes),
      ones);
  view->setDiscardableAttr(kInBoundsAttr, e.getUnitAttr());
  return view;
}

void mp::lowerStateOps(ModuleOp module) {
  SmallVector<Value> reads;
  module.walk([&](ReadSliceOp op) {
    Emitter e(op);
    Value view = buildView(e, op, op.getResult(), e.index(op.getLength()));
    reads.push_back(bufferization::ToTensorOp::create(
        e, op.getType(), view, /*restrict=*/true, /*writeable=*/false));
    op.replaceAllUsesWith(reads.back());
    op.erase();
  });
  module.walk([](WriteSliceOp op) {
    Emitter e(op);
    Value source = op.getSource();
    Value view = buildView(e, op, source, e.dim(source, getDim(op)));
    auto copy = bufferization::MaterializeInDestinationOp::create(
        e, TypeRange(), source, view, /*restrict=*/false, /*writable=*/true);
    copy->setDiscardableAttr(kInBoundsAttr, e.getUnitAttr());
    op.erase();
  });
  llvm::for_each(reads, copyIfOverwritten);
}
