#include "Operand.h"

#include "../Generic/Layout.h"
#include "Microkernel/Pairs.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

GemmOperand::GemmOperand(Emitter &e, ContractOp op, DotInstruction::Side side,
                         const DotInstruction &dot)
    : GemmOperand({op.getInputs()[side], op.getMap(side), op.getSymbols()},
                  side, dot, op.getRank(), e.index(op.getSizeK())) {
  isPanels = side == ContractOp::kRhs && readsPanels(op, dot.getLanes());
}

GemmOperand::GemmOperand(Access view, DotInstruction::Side side,
                         const DotInstruction &dot, unsigned k, Index sizeK)
    : access(std::move(view)), dot(dot), side(side), dotK(dot.getDotK()), k(k),
      sizeK(sizeK) {}

Type GemmOperand::getElementType() const {
  return dotK == 1 ? access.getElementType()
                   : dot.getOperandType().getElementType();
}

int64_t GemmOperand::getLine(unsigned loop) const {
  return kCacheLineBits / access.getElementBits() / (loop == k ? dotK : 1);
}

Index GemmOperand::countWhole(const Point &point, unsigned loop,
                              Index count) const {
  return loop == k && dotK > 1 ? min(count, sizeK / dotK - point[k]) : count;
}

Point GemmOperand::toElements(Point point) const {
  point[k] = point[k] * dotK;
  return point;
}

Value GemmOperand::clearBeyondK(Emitter &e, Value packed, Index step) const {
  if (dotK == 1)
    return packed;
  Index missing = max((step + 1) * dotK - sizeK, 0);
  Bits shift(missing * dot.getElementBits(), 32);
  return Bits(e, packed) &
         Bits(e, broadcast(e, shift.constant(UINT32_MAX) >> shift,
                           countLanes(packed)));
}

// A vector starts at a multiple of its width, so it lies within one panel.
Value GemmOperand::loadAcross(Emitter &e, const Point &point,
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

Value GemmOperand::load(Emitter &e, const Point &point,
                        const Lanes &lanes) const {
  if (dotK == 1)
    return access.load(e, point, lanes);
  Point first = toElements(point);

  if (lanes.loop == k) {
    Lanes elements = {k, lanes.width * dotK};
    if (lanes.count)
      elements.count = max(min(*lanes.count * dotK, sizeK - first[k]), 0);
    Bits encoded(e, dot.encode(e, access.load(e, first, elements), side));
    if (elements.count)
      encoded = encoded.where(buildMask(e, elements.width, *elements.count), 0);
    return bitcastLanes(e, encoded, e.getI32Type());
  }

  auto loadElement = [&](int64_t element) {
    Point at = first;
    if (element > 0)
      at[k] = min(first[k] + element, sizeK - 1);
    return Bits(e, dot.encode(e, loadAcross(e, at, lanes), side));
  };
  if (dot.swapsPairs()) {
    Value low = loadElement(0), high = loadElement(1);
    return clearBeyondK(e, interleaveHalves(e, low, high), point[k]);
  }
  Bits packed(e, e.zero(VectorType::get(lanes.width, e.getI32Type())));
  for (int64_t element = 0; element < dotK; ++element)
    packed = packed | (loadElement(element).zeroExtend(32)
                       << element * dot.getElementBits());
  return clearBeyondK(e, packed, point[k]);
}

Value GemmOperand::widen(Emitter &e, Value loaded) const {
  if (!dot.swapsPairs())
    return dot.widen(e, loaded, side);
  Bits packed(e, loaded);
  return packed << 16 | packed >> 16;
}

LinePairs GemmOperand::findLines(Emitter &e, const Point &point, unsigned n,
                                 int64_t width, Index steps) const {
  int64_t pair = 2 * kCacheLineBits / access.getElementBits();
  Point first = toElements(point);
  Layout layout(e, access);
  auto getStride = [&](unsigned loop, int64_t step) {
    return asDynamic(layout.getDistance(first, loop, step));
  };
  bool isAlongN = access.isInnermost(n);
  int64_t across = isAlongN ? llvm::divideCeilSigned(width, pair) : width;
  Index down = isAlongN ? steps * dotK : ceilDiv(steps * dotK, pair);
  return {buildView(e, layout.getBase(), layout.getOffset(first),
                    {asDynamic(down), across, pair},
                    {getStride(k, isAlongN ? 1 : pair),
                     getStride(n, isAlongN ? pair : 1)}),
          down * across};
}

void GemmOperand::prefetch(Emitter &e, const Point &point,
                           unsigned loop) const {
  for (int64_t element = 0; element < (loop == k ? 1 : dotK); ++element)
    access.prefetch(e, advance(toElements(point), k, element));
}
