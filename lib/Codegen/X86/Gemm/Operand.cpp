#include "Operand.h"

#include "../Generic/Layout.h"
#include "Microkernel/Pairs.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Storage.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

bool mp::runsAlong(const Access &access, unsigned loop, bool hasPrologue) {
  if (!hasPrologue)
    return access.isInnermost(loop);
  std::optional<Repetition> run = Repetition::match(access.getMap(), loop);
  return run && run->period == 0 &&
         run->dim + 1 == access.getMap().getNumResults() &&
         cast<MemRefType>(access.getMemRef().getType()).isLastDimUnitStride();
}

int64_t mp::countCodesPerWord(ContractOp op) {
  Prologue prologue(op, ContractOp::kRhs);
  Access codes(op.getInputs()[ContractOp::kRhs], op.getMap(ContractOp::kRhs));
  unsigned k = op.getRank();
  if (!prologue || !op.getAccType().isF32() || k == 0 ||
      !runsAlong(codes, k, /*hasPrologue=*/true))
    return 0;
  int64_t count = 4 / getByteSize(codes.getElementType()) *
                  Repetition::match(codes.getMap(), k)->repeats;
  // A block of the sum must be whole transposed squares.
  bool fits = count > 1 && kBlockTerms % (8 * count) == 0 &&
              llvm::all_of(prologue.sideInputs, [&](const Access &side) {
                return !side.variesAlong(k - 1) || isUniform(side, k, count);
              });
  return fits ? count : 0;
}

GemmOperand::GemmOperand(Emitter &e, ContractOp op, DotInstruction::Side side,
                         const DotInstruction &dot)
    : GemmOperand({op.getInputs()[side], op.getMap(side), op.getSymbols()},
                  side, dot, op.getRank(), e.index(op.getSizeK()),
                  Prologue(op, side)) {
  isPanels = side == ContractOp::kRhs && readsPanels(op, dot.getLanes());
}

GemmOperand::GemmOperand(Access view, DotInstruction::Side side,
                         const DotInstruction &dot, unsigned k, Index sizeK,
                         Prologue prologue)
    : access(std::move(view)), dot(dot), side(side), dotK(dot.getDotK()), k(k),
      prologue(std::move(prologue)), sizeK(sizeK) {}

GemmOperand GemmOperand::asWords() const {
  GemmOperand words = *this;
  words.isWords = true;
  words.dotK = 32 / getStoredBits() * getRepeats();
  return words;
}

int64_t GemmOperand::getStoredBits() const {
  return 8 * getByteSize(access.getElementType());
}

int64_t GemmOperand::getRepeats() const {
  return prologue && isInnermost(k)
             ? Repetition::match(access.getMap(), k)->repeats
             : 1;
}

Type GemmOperand::getElementType() const {
  if (dotK > 1)
    return IntegerType::get(access.getMap().getContext(), 32);
  return prologue ? prologue.body->back().getOperand(0).getType()
                  : access.getElementType();
}

// Several k may share an element, but a line is never longer than a segment.
int64_t GemmOperand::getLine(unsigned loop) const {
  int64_t line = kCacheLineBits / getStoredBits();
  return loop == k ? std::min(line * getRepeats(), kBlockTerms) / dotK : line;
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

Value GemmOperand::compute(Emitter &e, Value elements, const Point &point,
                           const Lanes &lanes) const {
  if (!prologue)
    return elements;
  Value values = prologue.apply(e, elements, [&](const Access &side) {
    return loadAligned(e, side, point, lanes);
  });
  if (!lanes.count)
    return values;
  return e.where(buildMask(e, lanes.width, *lanes.count), values,
                 e.zero(values.getType()));
}

Value GemmOperand::read(Emitter &e, const Point &point,
                        const Lanes &lanes) const {
  if (!prologue)
    return access.load(e, point, lanes);
  return compute(e, loadAligned(e, access, point, lanes), point, lanes);
}

Value GemmOperand::loadWords(Emitter &e, const Point &first,
                             const Lanes &lanes) const {
  Point position;
  for (Value index : access.getIndices(e, first))
    position.push_back(e.index(index));
  unsigned rank = position.size();
  Lanes elements = {rank - 1, lanes.width * 32 / getStoredBits()};
  if (lanes.count)
    elements.count = ceilDiv(max(min(*lanes.count * dotK, sizeK - first[k]), 0),
                             getRepeats());
  Bits loaded(e, Access(access.getMemRef(), e.getMultiDimIdentityMap(rank))
                     .load(e, position, elements));
  return bitcastLanes(e, loaded.zeroExtend(getStoredBits()), e.getI32Type());
}

// A vector starts at a multiple of its width, so it lies within one panel.
Value GemmOperand::loadAcross(Emitter &e, const Point &point,
                              const Lanes &lanes) const {
  if (!isPanels)
    return read(e, point, lanes);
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
    return read(e, point, lanes);
  Point first = toElements(point);
  if (isWords)
    return loadWords(e, first, lanes);

  if (lanes.loop == k) {
    Lanes elements = {k, lanes.width * dotK};
    if (lanes.count)
      elements.count = max(min(*lanes.count * dotK, sizeK - first[k]), 0);
    Bits encoded(e, dot.encode(e, read(e, first, elements), side));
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
  int64_t pair = 2 * kCacheLineBits / getStoredBits();
  Point first = toElements(point);
  Layout layout(e, access);
  auto getStride = [&](unsigned loop, int64_t step) {
    return asDynamic(layout.getDistance(first, loop, step));
  };
  bool isAlongN = access.isInnermost(n);
  int64_t across = isAlongN ? llvm::divideCeilSigned(width, pair) : width;
  int64_t pairK = pair * getRepeats();
  Index down = isAlongN ? steps * dotK : ceilDiv(steps * dotK, pairK);
  return {buildView(e, layout.getBase(), layout.getOffset(first),
                    {asDynamic(down), across, pair},
                    {getStride(k, isAlongN ? 1 : pairK),
                     getStride(n, isAlongN ? pair : 1)}),
          down * across};
}

void GemmOperand::prefetch(Emitter &e, const Point &point,
                           unsigned loop) const {
  for (int64_t element = 0; element < (loop == k ? 1 : dotK); ++element)
    access.prefetch(e, advance(toElements(point), k, element));
}
