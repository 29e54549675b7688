#include "Layout.h"

using namespace mlir;
using namespace mlir::mp;

Index Layout::getOffset(ValueRange position) {
  Index offset = e.index(parts.getOffset());
  for (auto [i, stride] : llvm::zip_equal(position, parts.getStrides()))
    offset = offset + e.index(i) * e.index(stride);
  return offset;
}

Index Layout::getDistance(const Access &access, const Point &from,
                          const Point &to) {
  Index distance = e.index(0);
  for (auto [a, b, stride] :
       llvm::zip_equal(access.getIndices(e, from), access.getIndices(e, to),
                       parts.getConstifiedMixedStrides()))
    distance = distance + (e.index(b) - e.index(a)) * e.index(stride);
  return distance;
}

Value mp::allocateScratch(Index size, Type type) {
  Emitter &e = size.getEmitter();
  return memref::AllocOp::create(
      e, MemRefType::get({ShapedType::kDynamic}, type), Value(size),
      e.getI64IntegerAttr(kCacheLineBits / 8));
}

Value mp::buildView(Emitter &e, Value base, Index offset,
                    ArrayRef<IndexLike> sizes, ArrayRef<IndexLike> strides) {
  auto fold = [&](IndexLike size) { return size.resolve(e).getFolded(); };
  auto allStrides = llvm::map_to_vector(strides, fold);
  allStrides.push_back(e.getIndexAttr(1));
  return memref::ReinterpretCastOp::create(
      e, base, Value(offset), llvm::map_to_vector(sizes, fold), allStrides);
}

Index mp::asDynamic(Index size) { return size.getEmitter().index(Value(size)); }

Value mp::viewSlot(Emitter &e, Value stack, Index slot) {
  Layout layout(e, stack);
  Index zero = e.index(0);
  return buildView(e, layout.getBase(),
                   layout.getOffset(toValues({slot, zero, zero})),
                   {asDynamic(e.dim(stack, 1)), asDynamic(e.dim(stack, 2))},
                   {layout.getStride(1)});
}
