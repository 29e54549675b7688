#include "mp/Codegen/Utils/Access.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::mp;

Point mp::advance(Point point, unsigned loop, IndexLike distance) {
  point[loop] = point[loop] + distance;
  return point;
}

LoopGroup::LoopGroup(Emitter &e, ArrayRef<unsigned> loops,
                     function_ref<Index(unsigned)> getSize)
    : loops(loops), size(e.index(1)) {
  for (unsigned loop : loops) {
    sizes.push_back(getSize(loop));
    size = size * sizes.back();
  }
}

Point LoopGroup::place(Point point, Index flat) const {
  for (size_t i = loops.size(); i-- > 0;) {
    point[loops[i]] = i == 0 ? flat : flat % sizes[i];
    if (i > 0)
      flat = flat / sizes[i];
  }
  return point;
}

IRMapping mp::emitIteration(Emitter &e, linalg::LinalgOp op,
                            const Point &point) {
  IRMapping copies;
  emitIteration(e, op, point, copies);
  return copies;
}

void mp::emitIteration(Emitter &e, linalg::LinalgOp op, const Point &point,
                       IRMapping &copies,
                       function_ref<bool(Operation &)> wanted) {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (op.payloadUsesValueFromOperand(operand) &&
        !copies.contains(op.getMatchingBlockArgument(operand)))
      copies.map(op.getMatchingBlockArgument(operand),
                 isa<MemRefType>(operand->get().getType())
                     ? Access(*operand).loadScalar(e, point)
                     : operand->get());
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      copies.map(index.getResult(), point[index.getDim()]);
    else if (!wanted || wanted(inner))
      e.clone(inner, copies);
  }
}

ResultRange mp::cloneOnVectors(Emitter &e, Operation &op, ValueRange operands,
                               int64_t width) {
  Operation *clone = e.clone(op);
  clone->setOperands(operands);
  for (Value result : clone->getResults())
    result.setType(VectorType::get(width, result.getType()));
  return clone->getResults();
}

Value mp::vectorize(Emitter &e, Value scalar, int64_t width, IRMapping &vectors,
                    function_ref<Value(Value)> getLeaf) {
  if (Value known = vectors.lookupOrNull(scalar))
    return known;
  if (Value leaf = getLeaf(scalar)) {
    vectors.map(scalar, leaf);
    return leaf;
  }
  Operation *producer = scalar.getDefiningOp();
  auto operands =
      llvm::map_to_vector(producer->getOperands(), [&](Value operand) {
        return vectorize(e, operand, width, vectors, getLeaf);
      });
  vectors.map(producer->getResults(),
              cloneOnVectors(e, *producer, operands, width));
  return vectors.lookup(scalar);
}

Value mp::emitOnVectors(Emitter &e, Block &body, ValueRange arguments,
                        int64_t lanes) {
  IRMapping vectors;
  vectors.map(body.getArguments(), arguments);
  auto getVector = [&](Value scalar) {
    if (!vectors.contains(scalar))
      vectors.map(scalar, broadcast(e, scalar, lanes));
    return vectors.lookup(scalar);
  };
  for (Operation &op : body.without_terminator()) {
    if (op.hasTrait<OpTrait::ConstantLike>()) {
      vectors.map(op.getResult(0),
                  broadcast(e, e.clone(op)->getResult(0), lanes));
      continue;
    }
    vectors.map(op.getResults(),
                cloneOnVectors(e, op,
                               llvm::map_to_vector(op.getOperands(), getVector),
                               lanes));
  }
  return getVector(body.getTerminator()->getOperand(0));
}

int64_t mp::countLanes(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

Value mp::bitcastLanes(Emitter &e, Value vector, Type element) {
  int64_t bits =
      countLanes(vector) * getElementTypeOrSelf(vector).getIntOrFloatBitWidth();
  return vector::BitCastOp::create(
      e, VectorType::get(bits / element.getIntOrFloatBitWidth(), element),
      vector);
}

Value mp::pickLanes(Emitter &e, Value a, Value b, int64_t width,
                    function_ref<int64_t(int64_t)> getSource) {
  return vector::ShuffleOp::create(
      e, a, b, llvm::map_to_vector(llvm::seq(width), getSource));
}

Value mp::slice(Emitter &e, Value vector, int64_t first, int64_t width) {
  if (width == countLanes(vector))
    return vector;
  return vector::ShuffleOp::create(
      e, vector, vector, llvm::to_vector(llvm::seq(first, first + width)));
}

Value mp::reduceVector(Emitter &e, Value vector,
                       function_ref<Value(Value, Value)> combine) {
  int64_t width = countLanes(vector);
  for (int64_t half = width / 2; half > 0; half /= 2)
    vector = combine(slice(e, vector, 0, half), slice(e, vector, half, half));
  return vector::ExtractOp::create(e, vector, 0);
}

Value mp::broadcast(Emitter &e, Value scalar, int64_t width) {
  return vector::BroadcastOp::create(
      e, VectorType::get(width, scalar.getType()), scalar);
}

Access::Access(OpOperand &operand)
    : memref(operand.get()), map(cast<linalg::LinalgOp>(operand.getOwner())
                                     .getMatchingIndexingMap(&operand)) {}

Type Access::getElementType() const { return getElementTypeOrSelf(memref); }

int64_t Access::getElementBits() const {
  return getElementType().getIntOrFloatBitWidth();
}

std::optional<int64_t> mp::getCoefficient(AffineExpr expr, unsigned loop) {
  if (!expr.isFunctionOfDim(loop))
    return 0;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return 1;
  std::optional<int64_t> left = getCoefficient(binary.getLHS(), loop);
  if (std::optional<int64_t> right = getCoefficient(binary.getRHS(), loop);
      left && right && expr.getKind() == AffineExprKind::Add)
    return llvm::checkedAdd(*left, *right);
  if (auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
      left && factor && expr.getKind() == AffineExprKind::Mul)
    return llvm::checkedMul(*left, factor.getValue());
  return std::nullopt;
}

bool Access::isContiguousAlong(unsigned loop) const {
  ArrayRef<AffineExpr> position = map.getResults();
  auto type = dyn_cast<MemRefType>(memref.getType());
  return !position.empty() && getCoefficient(position.back(), loop) == 1 &&
         !map.dropResult(map.getNumResults() - 1).isFunctionOfDim(loop) &&
         (!type || type.isLastDimUnitStride());
}

bool Access::isInnermost(unsigned loop) const {
  return isContiguousAlong(loop) && isa<AffineDimExpr>(map.getResults().back());
}

std::optional<int64_t> Access::getStride(unsigned loop) const {
  auto type = dyn_cast<MemRefType>(memref.getType());
  if (!type || !type.isStrided())
    return std::nullopt;
  std::optional<int64_t> total = 0;
  for (auto [expr, stride] :
       llvm::zip_equal(map.getResults(), type.getStridesAndOffset().first)) {
    std::optional<int64_t> coefficient = getCoefficient(expr, loop);
    if (!total || !coefficient ||
        (coefficient != 0 && ShapedType::isDynamic(stride)))
      return std::nullopt;
    total = llvm::checkedMulAdd(*coefficient, stride, *total);
  }
  return total;
}

bool Access::isDenseAlong(unsigned loop) const {
  constexpr int64_t kMaxStride = 4;
  int64_t stride = getStride(loop).value_or(0);
  return isContiguousAlong(loop) || stride == -1 ||
         (stride > 0 && stride <= kMaxStride);
}

Value Access::viewFrom(Emitter &e, const Point &point) const {
  auto parts = memref::ExtractStridedMetadataOp::create(e, memref);
  Index offset = e.index(0), rest = e.index(1);
  for (auto [index, size, stride] :
       llvm::zip_equal(getIndices(e, point), parts.getConstifiedMixedSizes(),
                       parts.getConstifiedMixedStrides())) {
    offset = offset + e.index(index) * e.index(stride);
    rest = rest + (e.index(size) - 1) * e.index(stride);
  }
  return memref::ReinterpretCastOp::create(
      e, parts.getBaseBuffer(), Value(e.index(parts.getOffset()) + offset),
      ArrayRef<OpFoldResult>{Value(rest - offset)},
      ArrayRef<OpFoldResult>{e.getIndexAttr(1)});
}

SmallVector<Value> Access::getIndices(Emitter &e, ArrayRef<Index> point) const {
  SmallVector<Value> indices;
  for (AffineExpr expr : map.getResults())
    indices.push_back(e.evaluate(expr, point, symbols));
  return indices;
}

Value mp::add(Emitter &e, Value a, Value b) {
  if (getElementTypeOrSelf(a).isIntOrIndex())
    return arith::AddIOp::create(e, a, b);
  return arith::AddFOp::create(e, a, b);
}

Value mp::loadVector(Emitter &e, Value memref, ArrayRef<Index> position,
                     int64_t width) {
  auto type = VectorType::get(width, getElementTypeOrSelf(memref));
  return vector::LoadOp::create(e, type, memref, toValues(position));
}

Value mp::buildMask(Emitter &e, int64_t width, Index count) {
  return vector::CreateMaskOp::create(e, VectorType::get(width, e.getI1Type()),
                                      ValueRange(Value(count)));
}

Value Access::loadScalar(Emitter &e, const Point &point) const {
  return memref::LoadOp::create(e, memref, getIndices(e, point));
}

void Access::storeScalar(Emitter &e, Value scalar, const Point &point) const {
  memref::StoreOp::create(e, scalar, memref, getIndices(e, point));
}

/// Reads no memory before the first lane or after the last.
Value Access::loadDense(Emitter &e, const Point &point,
                        const Lanes &lanes) const {
  int64_t stride = getStride(lanes.loop).value_or(1), width = lanes.width;
  auto loadRun = [&](IndexLike lane, int64_t offset, const Lanes &run) {
    return Access(viewFrom(e, advance(point, lanes.loop, lane)),
                  e.getMultiDimIdentityMap(1))
        .load(e, {e.index(offset)}, run);
  };
  if (stride == -1) {
    Value run = loadRun(width - 1, 0, {0, width});
    return pickLanes(e, run, run, width,
                     [&](int64_t lane) { return width - 1 - lane; });
  }
  if (lanes.count) {
    Value run = loadRun(
        0, 0, {0, width * stride, max((*lanes.count - 1) * stride + 1, 0)});
    return pickLanes(e, run, run, width,
                     [&](int64_t lane) { return lane * stride; });
  }
  // The second half starts early, so that it ends with the last lane.
  int64_t half = width / 2 * stride, overlap = stride - 1;
  Value low = loadRun(0, 0, {0, half});
  Value high = loadRun(0, half - overlap, {0, half});
  return pickLanes(e, low, high, width, [&](int64_t lane) {
    return lane * stride + (lane < width / 2 ? 0 : overlap);
  });
}

Value Access::load(Emitter &e, const Point &point, const Lanes &lanes) const {
  if (!variesAlong(lanes.loop))
    return broadcast(e, loadScalar(e, point), lanes.width);

  auto type = VectorType::get(lanes.width, getElementType());
  bool isContiguous = isContiguousAlong(lanes.loop);
  if (isContiguous && !lanes.count)
    return vector::LoadOp::create(e, type, memref, getIndices(e, point));
  if (!isContiguous && isDenseAlong(lanes.loop) && lanes.width % 2 == 0 &&
      !(lanes.count && getStride(lanes.loop) == -1))
    return loadDense(e, point, lanes);
  if (!lanes.count) {
    SmallVector<Value> elements;
    for (int64_t lane = 0; lane < lanes.width; ++lane)
      elements.push_back(loadScalar(e, advance(point, lanes.loop, lane)));
    return vector::FromElementsOp::create(e, type, elements);
  }
  Value zeros = e.zero(type);
  if (isContiguous)
    return vector::MaskedLoadOp::create(e, type, memref, getIndices(e, point),
                                        buildMask(e, lanes.width, *lanes.count),
                                        zeros);
  // From the last lane down, each element fills the lanes up to its own. To
  // insert at a lane that is no constant would pass through the stack.
  auto fill = [&](Index done, Value partial) {
    Index left = *lanes.count - done;
    Value element = loadScalar(e, advance(point, lanes.loop, left - 1));
    return e.where(buildMask(e, lanes.width, left),
                   broadcast(e, element, lanes.width), partial);
  };
  return e.carry(0, *lanes.count, 1, zeros, fill);
}

void Access::store(Emitter &e, Value vector, const Point &point,
                   const Lanes &lanes) const {
  auto storeLane = [&](Index lane) {
    Value element = vector::ExtractOp::create(e, vector, lane.getFolded());
    storeScalar(e, element, advance(point, lanes.loop, lane));
  };
  // A lane that is not a constant passes the whole vector through the stack.
  Index count = lanes.count.value_or(e.index(lanes.width));
  if (!isContiguousAlong(lanes.loop))
    e.when(
        equal(count, lanes.width),
        [&] {
          for (int64_t lane = 0; lane < lanes.width; ++lane)
            storeLane(e.index(lane));
        },
        [&] { e.loop(0, count, 1, storeLane); });
  else if (lanes.count)
    vector::MaskedStoreOp::create(e, memref, getIndices(e, point),
                                  buildMask(e, lanes.width, *lanes.count),
                                  vector);
  else
    vector::StoreOp::create(e, vector, memref, getIndices(e, point));
}

// Into L1, even from far ahead: a prefetch into L2 alone makes a layer norm
// from memory a fifth slower on Zen 5.
void Access::prefetch(Emitter &e, const Point &point, bool forWrite) const {
  memref::PrefetchOp::create(e, memref, getIndices(e, point), forWrite,
                             /*localityHint=*/3, /*isDataCache=*/true);
}
