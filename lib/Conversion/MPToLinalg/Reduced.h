// Reduces a whole tensor to the one integer that a guard looks at.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_REDUCED_H
#define MP_LIB_CONVERSION_MPTOLINALG_REDUCED_H

#include "Lowering.h"

namespace mlir::mp {

/// `value`, or a slice without rows if it has no elements. An empty tensor may
/// have so many rows that their partial results would not fit in memory.
inline Value dropEmptyRows(Emitter &e, Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || type.getRank() < 2 || !type.isDynamicDim(0))
    return value;
  SmallVector<Index> sizes = e.dims(value);
  Value rows = sizes.front();
  for (Index size : llvm::drop_begin(sizes))
    sizes.front() = e.select(size > 0, sizes.front(), 0);
  if (Value(sizes.front()) == rows)
    return value;
  SmallVector<OpFoldResult> zeros(sizes.size(), e.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(sizes.size(), e.getIndexAttr(1));
  auto slice = tensor::ExtractSliceOp::create(
      e, type, value, zeros,
      conformSizes(e, e.getLoc(), type,
                   llvm::map_to_vector(sizes, std::mem_fn(&Index::getFolded))),
      ones);
  markInBounds(slice);
  return slice;
}

/// Combines `start` and `key` of each element. It takes one dimension at a
/// time, as back ends have fast code for a reduction over one loop.
template <typename Combiner>
Index buildReduced(Emitter &e, Value value, Type intType, int64_t start,
                   function_ref<Value(Value)> key) {
  bool hasKeys = false;
  value = dropEmptyRows(e, value);
  while (auto type = dyn_cast<RankedTensorType>(value.getType())) {
    if (type.getRank() == 0) {
      value = e.load(value, {});
      break;
    }
    SmallVector<Index> sizes;
    for (int64_t dim = 0; dim < type.getRank() - 1; ++dim)
      sizes.push_back(e.dim(value, dim));
    Value empty =
        buildEmpty(e, type.clone(type.getShape().drop_back(), intType), sizes);
    Value init = buildFilled(e, e.intConstant(intType, start), empty);
    auto combine = [&](ValueRange x) {
      return Combiner::create(e, x[1], hasKeys ? x[0] : key(x[0]));
    };
    value = buildLoops(e, type.getRank(), readInPlace(value), init, combine);
    hasKeys = true;
  }
  return e.index(e.createOrFold<arith::IndexCastOp>(
      e.getIndexType(), hasKeys ? value : key(value)));
}

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_REDUCED_H
