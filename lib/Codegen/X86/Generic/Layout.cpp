#include "Layout.h"

using namespace mlir;
using namespace mlir::mp;

Layout::Layout(Emitter &e, const Access &access)
    : e(e), access(access),
      parts(memref::ExtractStridedMetadataOp::create(e, access.getMemRef())) {}

Layout::Layout(Emitter &e, Value memref)
    : Layout(e, Access(memref,
                       e.getMultiDimIdentityMap(
                           cast<MemRefType>(memref.getType()).getRank()))) {}

Index Layout::getOffset(const Point &point) {
  Index offset = e.index(parts.getOffset());
  for (auto [i, stride] :
       llvm::zip_equal(access.getIndices(e, point), parts.getStrides()))
    offset = offset + e.index(i) * e.index(stride);
  return offset;
}

Index Layout::getDistance(const Point &point, unsigned loop, int64_t steps) {
  Point to = advance(point, loop, steps);
  Index distance = e.index(0);
  for (auto [a, b, stride] :
       llvm::zip_equal(access.getIndices(e, point), access.getIndices(e, to),
                       parts.getConstifiedMixedStrides()))
    distance = distance + (e.index(b) - e.index(a)) * e.index(stride);
  return distance;
}

Value mp::allocateScratch(Type element, ArrayRef<Index> sizes,
                          ArrayRef<int64_t> staticSizes) {
  Emitter &e = sizes.front().getEmitter();
  return e.allocate(element, sizes, staticSizes,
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
  return buildView(e, layout.getBase(), layout.getOffset({slot, zero, zero}),
                   {asDynamic(e.dim(stack, 1)), asDynamic(e.dim(stack, 2))},
                   {layout.getStride(1)});
}
