#include "GlobalAccess.h"

#include "../PTX/Instructions.h"
#include "mp/Codegen/Utils/Storage.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

Value Stripes::has(int64_t lane) const {
  std::optional<int64_t> step = stride.getConstant();
  if (!step || rest.getConstant())
    return stride * lane < rest;
  // One instruction compares 32 bits, and two 64.
  Bits narrow(min(rest, INT32_MAX), 32);
  return narrow.constant(*step * lane) < narrow;
}

Value Stripes::getMask(int64_t width) const {
  Emitter &e = rest.getEmitter();
  return vector::FromElementsOp::create(
      e, VectorType::get(width, e.getI1Type()),
      llvm::map_to_vector(llvm::seq(width),
                          [&](int64_t lane) { return has(lane); }));
}

int64_t GlobalAccess::getElementBytes() const {
  return getByteSize(getElementType());
}

int64_t GlobalAccess::getAlignment(int64_t width) const {
  return std::min(kVectorBytes, width * getElementBytes());
}

/// Whether `expr` is `loop <kind> c`, for a multiple `c` of `width`.
static bool dividesInto(AffineExpr expr, AffineExprKind kind, unsigned loop,
                        int64_t width) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary || binary.getKind() != kind ||
      binary.getLHS() != getAffineDimExpr(loop, expr.getContext()))
    return false;
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return divisor && divisor.getValue() % width == 0;
}

bool GlobalAccess::hasVectors(unsigned loop, int64_t width) const {
  ArrayRef<AffineExpr> position = getMap().getResults();
  Type element = getElementType();
  if (position.empty() ||
      !cast<MemRefType>(getMemRef().getType()).isLastDimUnitStride() ||
      !(element.isIndex() || getElementBits() == 8 * getElementBytes()))
    return false;
  // The second case is panels, [n floordiv 16, k, n mod 16].
  return isInnermost(loop) ||
         (dividesInto(position.back(), AffineExprKind::Mod, loop, width) &&
          llvm::all_of(position.drop_back(), [&](AffineExpr expr) {
            return !expr.isFunctionOfDim(loop) ||
                   dividesInto(expr, AffineExprKind::FloorDiv, loop, width);
          }));
}

/// The address of the first element, and the strides in elements.
static std::pair<Index, SmallVector<Index>> getLayout(Emitter &e, Value memref,
                                                      int64_t elementBytes) {
  auto metadata = memref::ExtractStridedMetadataOp::create(e, memref);
  Index base = e.index(
      memref::ExtractAlignedPointerAsIndexOp::create(e, memref).getResult());
  return {base + e.index(metadata.getConstifiedMixedOffset()) * elementBytes,
          e.indices(metadata.getConstifiedMixedStrides())};
}

Value GlobalAccess::isAligned(Emitter &e, unsigned loop, int64_t width) const {
  if (!hasVectors(loop, width))
    return e.boolConstant(true);
  int64_t bytes = getAlignment(width);
  auto [first, strides] = getLayout(e, getMemRef(), getElementBytes());
  Value aligned = equal(first % bytes, 0);
  for (auto [dim, stride] : llvm::enumerate(ArrayRef(strides).drop_back()))
    aligned = e.both(
        aligned, e.either(e.dim(getMemRef(), static_cast<int64_t>(dim)) <= 1,
                          equal(stride * getElementBytes() % bytes, 0)));
  return aligned;
}

Index GlobalAccess::getAddress(Emitter &e, const Point &point) const {
  auto [address, strides] = getLayout(e, getMemRef(), getElementBytes());
  for (auto [index, stride] : llvm::zip_equal(getIndices(e, point), strides))
    address = address + e.index(index) * (stride * getElementBytes());
  return address;
}

std::pair<Index, Index> GlobalAccess::getExtent(Emitter &e) const {
  auto [first, strides] = getLayout(e, getMemRef(), getElementBytes());
  Index span = e.index(1);
  for (auto [dim, stride] : llvm::enumerate(strides))
    span = span + (e.dim(getMemRef(), static_cast<int64_t>(dim)) - 1) * stride;
  return {first, first + span * getElementBytes()};
}

static Stripes getNeighbours(Emitter &e, const Lanes &lanes) {
  return {e.index(1), lanes.count.value_or(e.index(lanes.width))};
}

Value GlobalAccess::load(Emitter &e, const Point &point, const Lanes &lanes,
                         std::optional<Stripes> stripes) const {
  auto type = VectorType::get(lanes.width, getElementType());
  if (!stripes && !lanes.count && hasVectors(lanes.loop, lanes.width)) {
    auto op =
        vector::LoadOp::create(e, type, getMemRef(), getIndices(e, point));
    op.setAlignment(getAlignment(lanes.width));
    return op;
  }
  if (!variesAlong(lanes.loop))
    return broadcast(e, loadScalar(e, point), lanes.width);
  Stripes own = stripes.value_or(getNeighbours(e, lanes));
  SmallVector<Value> elements = {loadScalar(e, point)};
  Value zero = e.zero(getElementType());
  // Each branch becomes a predicate, and the loads then share one address.
  for (int64_t lane = 1; lane < lanes.width; ++lane)
    elements.push_back(e.computeIf(own.has(lane), zero, [&] {
      return loadScalar(e, advance(point, lanes.loop, own.stride * lane));
    }));
  return vector::FromElementsOp::create(e, type, elements);
}

void GlobalAccess::store(Emitter &e, Value vector, const Point &point,
                         const Lanes &lanes,
                         std::optional<Stripes> stripes) const {
  if (!stripes && !lanes.count && hasVectors(lanes.loop, lanes.width))
    return vector::StoreOp::create(e, vector, getMemRef(), getIndices(e, point))
        .setAlignment(getAlignment(lanes.width));
  Stripes own = stripes.value_or(getNeighbours(e, lanes));
  storeScalar(e, vector::ExtractOp::create(e, vector, 0), point);
  for (int64_t lane = 1; lane < lanes.width; ++lane)
    e.when(own.has(lane), [&] {
      storeScalar(e, vector::ExtractOp::create(e, vector, lane),
                  advance(point, lanes.loop, own.stride * lane));
    });
}
