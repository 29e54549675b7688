#include "Operand.h"

#include "../Generic/Layout.h"
#include "Microkernel/Pairs.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

Factor::Factor(Emitter &e, ContractOp op, Multiplier::Side side,
               const Multiplier &multiplier)
    : Factor({op.getInputs()[side], op.getMap(side), op.getSymbols()}, side,
             multiplier, op.getRank(), e.index(op.getDepth())) {
  isPanels = side == ContractOp::kRhs &&
             readsPanels(op, multiplier.getSumType().getNumElements());
}

Factor::Factor(Access view, Multiplier::Side side, const Multiplier &multiplier,
               unsigned k, Index depth)
    : access(std::move(view)), multiplier(multiplier), side(side),
      group(multiplier.getGroup()), k(k), depth(depth) {}

Type Factor::getElementType() const {
  return group == 1 ? access.getElementType()
                    : multiplier.getOperandType().getElementType();
}

int64_t Factor::getLine(unsigned loop) const {
  return kCacheLineBits / access.getElementBits() / (loop == k ? group : 1);
}

Index Factor::countWhole(const Point &point, unsigned loop, Index count) const {
  return loop == k && group > 1 ? min(count, depth / group - point[k]) : count;
}

Point Factor::toElements(Point point) const {
  point[k] = point[k] * group;
  return point;
}

Value Factor::clearBeyondDepth(Emitter &e, Value words, Index step) const {
  if (group == 1)
    return words;
  Index missing = max((step + 1) * group - depth, 0);
  Bits shift(e, arith::IndexCastOp::create(
                    e, e.getI32Type(), missing * multiplier.getFieldBits()));
  return Bits(e, words) &
         Bits(e, broadcast(e, shift.constant(UINT32_MAX) >> shift,
                           cast<VectorType>(words.getType()).getNumElements()));
}

// A vector starts at a multiple of its width, so it lies within one panel.
Value Factor::loadAcross(Emitter &e, const Point &point,
                         const Lanes &lanes) const {
  if (!isPanels)
    return access.load(e, point, lanes);
  Point position;
  for (Value index : access.getIndices(e, point))
    position.push_back(e.index(index));
  unsigned rank = position.size();
  return Access(access.getMemRef(), e.getMultiDimIdentityMap(rank))
      .load(e, position, {rank - 1, lanes.width, lanes.count});
}

Value Factor::load(Emitter &e, const Point &point, const Lanes &lanes) const {
  if (group == 1)
    return access.load(e, point, lanes);
  Point first = toElements(point);
  auto wordsType = VectorType::get(lanes.width, e.getI32Type());

  if (lanes.loop == k) {
    Lanes elements = {k, lanes.width * group};
    if (lanes.count)
      elements.count = max(min(*lanes.count * group, depth - first[k]), 0);
    Bits fields(e, multiplier.encode(e, access.load(e, first, elements), side));
    if (elements.count)
      fields = fields.where(buildMask(e, elements.width, *elements.count), 0);
    return vector::BitCastOp::create(e, wordsType, fields);
  }

  auto loadField = [&](int64_t field) {
    Point at = first;
    if (field > 0)
      at[k] = min(first[k] + field, depth - 1);
    return Bits(e, multiplier.encode(e, loadAcross(e, at, lanes), side));
  };
  if (multiplier.swapsFields()) {
    Value low = loadField(0), high = loadField(1);
    return clearBeyondDepth(e, interleaveHalves(e, low, high), point[k]);
  }
  Bits words(e, e.intConstant(wordsType, 0));
  for (int64_t field = 0; field < group; ++field)
    words = words | (loadField(field).zeroExtend(32)
                     << field * multiplier.getFieldBits());
  return clearBeyondDepth(e, words, point[k]);
}

Value Factor::widen(Emitter &e, Value loaded) const {
  if (!multiplier.swapsFields())
    return multiplier.widen(e, loaded, side);
  Bits words(e, loaded);
  return words << 16 | words >> 16;
}

LinePairs Factor::findLines(Emitter &e, const Point &point, unsigned n,
                            int64_t width, Index steps) const {
  int64_t pair = 2 * kCacheLineBits / access.getElementBits();
  Point first = toElements(point);
  Layout layout(e, access.getMemRef());
  auto getStride = [&](unsigned loop, int64_t step) {
    return asDynamic(
        layout.getDistance(access, first, advance(first, loop, step)));
  };
  bool isAlongN = access.isInnermost(n);
  int64_t across = isAlongN ? llvm::divideCeilSigned(width, pair) : width;
  Index down = isAlongN ? steps * group : ceilDiv(steps * group, pair);
  return {buildView(e, layout.getBase(),
                    layout.getOffset(access.getIndices(e, first)),
                    {asDynamic(down), across, pair},
                    {getStride(k, isAlongN ? 1 : pair),
                     getStride(n, isAlongN ? pair : 1)}),
          down * across};
}

void Factor::prefetch(Emitter &e, const Point &point, unsigned loop) const {
  for (int64_t field = 0; field < (loop == k ? 1 : group); ++field)
    access.prefetch(e, advance(toElements(point), k, field));
}
