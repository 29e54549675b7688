#include "Band.h"

#include "../../Generic/Layout.h"
#include "../Microkernel/Subnormals.h"
#include "../Packing/Packing.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

Band::Band(const BandLayout &layout, const BandScratch &own,
           const DotInstruction &plain, const Point &matrix)
    : layout(layout), own(own), plain(plain), matrix(matrix) {
  fillStepOffsets();
}

Index Band::locateInImage(Point point) const {
  point.resize(taps.loops.back() + 1, zero);
  return Layout(e, layout.taps.image).getOffset(point);
}

/// From the last element before `tap` advances to the first one after.
Index Band::getDistanceToNext(unsigned tap) const {
  Index distance = layout.getTapStride(tap);
  for (unsigned inner = tap + 1; inner < taps.loops.size(); ++inner)
    distance = distance - (taps.sizes[inner] - 1) * layout.getTapStride(inner);
  return distance;
}

/// Whether `tap` ever advances between an even k and the next.
Value Band::hasPairsAcross(unsigned tap) const {
  Value has = taps.sizes[tap] > 1;
  for (Index inner : ArrayRef(taps.sizes).drop_front(tap + 1))
    has = e.both(has, equal(inner % 2, 1));
  return has;
}

void Band::fillStepOffsets() const {
  unsigned numTaps = taps.loops.size();
  auto emit = [&](auto &self, unsigned tap, Index k, Index offset) -> void {
    if (tap == numTaps)
      return e.store(offset, own.stepOffsets, k);
    Point origin(taps.loops.back() + 1, zero);
    Index stride = e.select(
        layout.isInPlace,
        Layout(e, layout.taps.image).getDistance(origin, taps.loops[tap], 1),
        layout.getTapStride(tap));
    e.loop(0, taps.sizes[tap], 1, [&](Index i) {
      self(self, tap + 1, k * taps.sizes[tap] + i, offset + i * stride);
    });
  };
  e.when(problem.sizeK > 0, [&] { emit(emit, 0, zero, zero); });
  if (!problem.dot.swapsPairs())
    return;

  // See `makePairs`.
  e.loop(0, problem.stepsK, 1, [&](Index step) {
    Index first = e.index(e.load(own.stepOffsets, step * 2));
    Index next = min(step * 2 + 1, problem.sizeK - 1);
    Index distance = e.index(e.load(own.stepOffsets, next)) - first;
    Index plane = zero;
    for (unsigned tap = 0; tap + 1 < numTaps; ++tap)
      plane = e.select(
          e.both(hasPairsAcross(tap), equal(distance, getDistanceToNext(tap))),
          tap + 1, plane);
    plane = e.select(equal(next, step * 2), numTaps, plane);
    e.store(first + plane * layout.size, own.stepOffsets, step);
  });
}

/// The two k of a step lie at one of a few distances: one for each tap that may
/// advance between them. A plane has each element paired with that at one such
/// distance, and the last plane with the zero that follows an odd K. Plane 0 is
/// for the innermost tap, and replaces the elements, which are in f32.
Index Band::makePairs(Index count) const {
  int64_t lanes = problem.lanes;
  unsigned numTaps = taps.loops.size();
  auto load = [&](Index at) {
    return Bits(e, loadVector(e, own.elements, at, lanes));
  };
  auto pair = [&](Value first, Index at, Index distance) {
    return Bits(e, first) | load(min(at + distance, count)) >> 16;
  };
  e.store(e.zero(problem.dot.getOperandType()), own.elements, count);
  for (unsigned tap = 0; tap + 1 < numTaps; ++tap)
    e.when(hasPairsAcross(tap), [&] {
      Index distance = getDistanceToNext(tap);
      e.loop(max(zero - distance, 0), count, lanes, [&](Index at) {
        e.store(pair(load(at), at, distance), own.elements,
                layout.size * (tap + 1) + at);
      });
    });
  e.when(equal(problem.sizeK % 2, 1), [&] {
    e.loop(0, count, lanes, [&](Index at) {
      e.store(load(at), own.elements, layout.size * numTaps + at);
    });
  });
  ExponentSearch search(e, lanes);
  Index distance = getDistanceToNext(numTaps - 1);
  return search.finish(
      e.loop(0, count, lanes, search.start(), [&](Index at, ValueRange least) {
        Value first = load(at);
        e.store(pair(first, at, distance), own.elements, at);
        return search.add(least, first);
      }));
}

/// Copies the pixels `span` of one line: a run of the innermost dimension.
void Band::copyLine(Index line, Span span, Index firstPixel) const {
  const Taps &window = layout.taps;
  const BandLayout::Dim &inner = layout.dims.back();
  int64_t lanes = problem.lanes;

  // Each dimension of the image gets a loop, after those of the op.
  unsigned first = matrix.size(), rank = window.dims.size();
  Point point = matrix;
  point.resize(std::max<size_t>(first, taps.loops.back() + 1), zero);
  SmallVector<Value> origin = window.image.getIndices(e, point);
  point.truncate(first);
  for (Value index : origin)
    point.push_back(e.index(index));
  Value isInside = e.boolConstant(true);
  Index rest = line;
  for (const BandLayout::Dim &dim :
       llvm::reverse(ArrayRef(layout.dims).drop_back())) {
    bool isFirst = &dim == layout.dims.begin();
    Index &index = point[first + dim.number];
    index = index + (isFirst ? rest : rest % dim.extent) * dim.step;
    rest = isFirst ? zero : rest / dim.extent;
    isInside = e.both(isInside, window.isInside(dim.number, index));
  }

  Index start = point[first + inner.number];
  Span inside = span;
  if (window.padding) {
    auto find = [&](Index index) {
      return min(max(ceilDiv(max(index - start, 0), inner.step), span.begin),
                 span.end);
    };
    inside.begin = find(zero);
    inside.end =
        e.select(isInside, find(e.dim(window.image.getMemRef(), inner.number)),
                 inside.begin);
  }

  SmallVector<AffineExpr> position;
  for (unsigned dim = 0; dim < rank; ++dim)
    position.push_back(e.getAffineDimExpr(first + dim));
  unsigned down = first + inner.number;
  point[down] = start + inside.begin;
  if (inner.step > 1) {
    position[inner.number] =
        position[inner.number] * inner.step + e.getAffineSymbolExpr(0);
    point[down] = inside.begin;
  }
  unsigned across = first + layout.channel.value_or(0);
  Index width = e.index(1);
  if (problem.op.isDepthwise()) {
    // The prologue's side inputs follow N.
    position[*layout.channel] =
        position[*layout.channel] + e.getAffineDimExpr(problem.n);
    across = problem.n;
    point[across] = columns.begin;
    width = columns.size();
  } else if (layout.channel) {
    width = taps.sizes[*window.dims[*layout.channel].tap];
  }
  GemmOperand source(
      Access(window.image.getMemRef(),
             AffineMap::get(first + rank, 1, position, e.getContext()),
             Value(start)),
      ContractOp::kLhs, plain, problem.k, problem.sizeK,
      Prologue(problem.op, ContractOp::kLhs));

  Index base = line * inner.extent - firstPixel;
  auto store = [&](Index pixel, Index element, Value widened) {
    if (problem.dot.swapsPairs())
      widened = Bits(e, widened);
    else if (problem.dot.getDotK() > 1)
      widened = problem.dot.encode(
          e, Bits(e, widened).truncate(source.getElementBits()),
          ContractOp::kLhs);
    e.store(widened, own.elements, (base + pixel) * layout.pixel + element);
  };
  // Only pairs are searched for exponents, those between pixels too.
  Index paddedWidth =
      problem.dot.swapsPairs() ? layout.pixel : min(layout.pixel, width);
  auto pad = [&](Span pixels) {
    if (!window.padding)
      return;
    e.loop(pixels.begin, pixels.end, layout.channel ? 1 : lanes, [&](Index x) {
      e.loop(0, paddedWidth, lanes, [&](Index c) {
        Value values = source.compute(e, broadcast(e, window.padding, lanes),
                                      advance(point, across, c),
                                      {across, lanes, width - c});
        store(x, c, source.widen(e, values));
      });
    });
  };
  auto copy = [&] {
    if (!layout.channel)
      return BlockCopy{source,
                       problem.k + 1,
                       down,
                       e.index(1),
                       inside.size(),
                       inside.size(),
                       [&](Index) { return point; },
                       lanes,
                       [&](Index, Index x, Value vector) {
                         store(inside.begin + x, zero, vector);
                       }}
          .emit(e);
    return BlockCopy{source,
                     down,
                     across,
                     inside.size(),
                     width,
                     paddedWidth,
                     [&](Index x) { return advance(point, down, x); },
                     lanes,
                     [&](Index x, Index c, Value vector) {
                       store(inside.begin + x, c, vector);
                     }}
        .emit(e);
  };
  // In the order of memory, as each may write beyond its end.
  pad({span.begin, inside.begin});
  e.when(inside.size() > 0, [&] { copy(); });
  pad({inside.end, span.end});
}

std::optional<Index> Band::fill(Span newRows, Span newColumns) {
  rows = newRows;
  columns = newColumns;
  Index firstPixel = layout.locate(problem.rows.place(matrix, rows.begin));
  Index endPixel =
      layout.locate(problem.rows.place(matrix, rows.end - 1)) + layout.halo + 1;
  forEachLine(problem, matrix, rows, [&](const Point &start, Span line) {
    auto locate = [&](const Point &point) {
      return e.select(layout.isInPlace, locateInImage(point),
                      (layout.locate(point) - firstPixel) * layout.pixel);
    };
    Index first = locate(start),
          step = locate(advance(start, problem.m, 1)) - first;
    e.loop(0, line.size(), 1, [&](Index i) {
      e.store(first + i * step, own.rowOffsets, line.begin - rows.begin + i);
    });
  });
  Value anyRow = e.load(own.rowOffsets, zero);
  e.loop(0, layout.spareRows, 1,
         [&](Index i) { e.store(anyRow, own.rowOffsets, rows.size() + i); });

  // Without any k, no guard has looked at the image.
  Value copies = e.both(problem.sizeK > 0, e.negate(layout.isInPlace));
  endPixel = e.select(copies, endPixel, firstPixel);
  Index length = layout.dims.back().extent;
  e.loop(firstPixel / length, e.select(copies, ceilDiv(endPixel, length), 0), 1,
         [&](Index line) {
           Index begin = line * length;
           copyLine(line,
                    {max(firstPixel - begin, 0), min(endPixel - begin, length)},
                    firstPixel);
         });
  if (!problem.dot.swapsPairs())
    return std::nullopt;
  return makePairs((endPixel - firstPixel) * layout.pixel);
}

static Value viewFrom(Emitter &e, Value memref, Index first) {
  Layout layout(e, memref);
  return buildView(e, layout.getBase(), layout.getOffset({first}),
                   {asDynamic(e.dim(memref, 0) - first)}, {});
}

BandScratch Band::view(Index row, Index step, Index column) const {
  Value elements =
      viewFrom(e, own.elements,
               problem.op.isDepthwise() ? column - columns.begin : zero);
  elements = e.computeIf(layout.isInPlace, elements, [&] {
    return buildView(e, Layout(e, layout.taps.image).getBase(), column,
                     {asDynamic(e.dim(elements, 0))}, {});
  });
  return {elements, viewFrom(e, own.rowOffsets, row - rows.begin),
          viewFrom(e, own.stepOffsets, step)};
}

void Band::pack(Span block, Span steps, Value packed) const {
  // So many k lie next to each other.
  Index run = e.index(1);
  Value isWhole = e.boolConstant(true);
  for (unsigned tap = taps.loops.size(); tap-- > 0;) {
    isWhole = e.both(isWhole, equal(layout.getTapStride(tap), run));
    run = run * e.select(isWhole, max(taps.sizes[tap], 1), 1);
  }
  int64_t dotK = problem.dot.getDotK(), wide = problem.lanes * dotK;
  Index begin = steps.begin * dotK, end = min(steps.end * dotK, problem.sizeK);
  // Each copy is a whole vector, of which later ones overwrite the rest.
  auto copyRuns = [&](int64_t width) {
    e.loop(roundDown(begin, run), end, run, [&](Index first) {
      e.loop(max(first, begin), min(first + run, end), width, [&](Index k) {
        Index offset = e.index(e.load(own.stepOffsets, k));
        e.loop(0, block.size(), 1, [&](Index row) {
          Value start = e.load(own.rowOffsets, block.begin - rows.begin + row);
          e.store(loadVector(e, own.elements, offset + e.index(start), width),
                  packed, {row, k - begin});
        });
      });
    });
  };
  e.when(run <= dotK, [&] { copyRuns(dotK); }, [&] { copyRuns(wide); });
  if (dotK > 1)
    e.loop(0, block.size(), 1, [&](Index row) {
      e.store(e.zero(VectorType::get(dotK, layout.element)), packed,
              {row, end - begin});
    });
}
