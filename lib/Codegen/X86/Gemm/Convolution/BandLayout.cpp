#include "Band.h"

#include "../../Generic/Layout.h"

using namespace mlir;
using namespace mlir::mp;

/// A band of this many elements leaves most of L2 to the other operands.
constexpr int64_t kBandElements = 32 << 10;

void mp::forEachLine(const Problem &problem, const Point &matrix, Span rows,
                     function_ref<void(const Point &, Span)> body) {
  Index length = problem.rows.sizes.back();
  problem.e.loop(roundDown(rows.begin, length), rows.end, length, [&](Index i) {
    Span line = {max(i, rows.begin), min(i + length, rows.end)};
    body(problem.rows.place(matrix, line.begin), line);
  });
}

static std::optional<unsigned> findChannel(ContractOp op, const Taps &taps) {
  std::optional<unsigned> channel;
  for (auto [i, dim] : llvm::enumerate(taps.dims))
    if (op.isDepthwise() ? dim.isColumn
                         : dim.tap && !dim.row && dim.dilation == 1)
      channel = i;
  // Packing copies runs of consecutive k, which must be runs in the band too.
  if (channel && !readsBand(op) &&
      taps.dims[*channel].tap != taps.group.loops.size() - 1)
    return std::nullopt;
  return channel;
}

BandLayout::BandLayout(const Problem &problem, const Schedule &schedule)
    : problem(problem), taps(problem), channel(findChannel(problem.op, taps)),
      element(problem.dot.getOperandType().getElementType()),
      spareRows(schedule.tileM + kMultiplyAddChains) {
  const DotInstruction &dot = problem.dot;
  if (!readsBand(problem.op) && dot.getDotK() > 1)
    element = e.getIntegerType(dot.getElementBits());
  if (dot.swapsPairs())
    planes += std::ssize(taps.group.loops);

  isInPlace = checkInPlace(schedule.tileN);
  columns = max(problem.sizeN, 1);
  pixel = e.index(1);
  if (problem.op.isDepthwise())
    pixel = columns = min(columns, schedule.many.stripN);
  else if (channel)
    pixel = max(taps.group.sizes[*taps.dims[*channel].tap], 1);
  // A vector that is longer than a pixel is overwritten by the next ones. Long
  // pixels are padded, so that they do not meet in the same cache sets.
  Index padded = roundUp(pixel, kBlockMultiple);
  padded = padded + e.select(equal(padded % (8 * kBlockMultiple), 0),
                             readsBand(problem.op) ? kBlockMultiple : 0, 0);
  pixel = e.select(pixel <= problem.lanes, pixel, padded);

  // In the order of the rows, so that consecutive ones read a run of pixels.
  for (auto [number, dim] : llvm::enumerate(taps.dims))
    if (number != channel && (dim.row || dim.tap))
      dims.push_back({static_cast<unsigned>(number), 1, unset(e), unset(e)});
  llvm::sort(dims, [&](const Dim &a, const Dim &b) {
    return std::pair(taps.dims[a.number].row, a.number) <
           std::pair(taps.dims[b.number].row, b.number);
  });

  auto countLater = [](const LoopGroup &group, unsigned loop) {
    return max(group.sizes[loop] - 1, 0);
  };
  Index total = e.index(1);
  int64_t pixelsPerRow = 1;
  halo = e.index(0);
  for (Dim &own : llvm::reverse(dims)) {
    const WindowDim &dim = taps.dims[own.number];
    if (!dim.tap && own.number + 1 < taps.dims.size())
      own.step = dim.stride;
    own.stride = total;
    own.extent = e.index(1);
    if (dim.tap) {
      Index reach = countLater(taps.group, *dim.tap) * dim.dilation;
      own.extent = own.extent + reach;
      halo = halo + reach * own.stride;
    }
    if (dim.row) {
      own.extent = own.extent +
                   countLater(problem.rows, *dim.row) * (dim.stride / own.step);
      pixelsPerRow = std::min(
          pixelsPerRow * std::min(dim.stride / own.step, kBandElements),
          kBandElements);
    }
    total = total * own.extent;
  }

  // The next band copies the halo again.
  rows = max(max(halo * 2, e.index(kBandElements) / pixel) / pixelsPerRow,
             schedule.blockM);
  rows = min(rows, max(problem.sizeM, 1));
  // Each loop steps forward only so often within a band.
  Index span = halo + 1, inner = e.index(1), behind = e.index(0);
  for (const Dim &own : llvm::reverse(dims)) {
    const WindowDim &dim = taps.dims[own.number];
    if (!dim.row)
      continue;
    Index forward = own.stride * (dim.stride / own.step);
    Index later = countLater(problem.rows, *dim.row);
    span = span + (rows / max(inner, 1) + 1) * (forward - behind);
    behind = behind + later * forward;
    inner = inner * (later + 1);
  }
  // Copies write whole blocks of pixels, and tiles read whole vectors.
  size = roundUp((min(span, total) + 2 * kBlockMultiple) * pixel +
                     schedule.tileN * dot.getDotK() + kBlockMultiple,
                 kCacheLineBits / 8);
}

// Only a depthwise convolution does so little with a pixel that the copy shows.
// Its tiles read whole vectors, and each several times, so they must be
// aligned.
Value BandLayout::checkInPlace(int64_t tileN) const {
  ContractOp op = problem.op;
  const Access &image = taps.image;
  if (!op.isDepthwise() || taps.padding || op.getPrologue(ContractOp::kLhs) ||
      image.getElementType() != element || !image.isInnermost(problem.n))
    return e.boolConstant(false);
  Layout layout(e, image.getMemRef());
  int64_t bytes = image.getElementBits() / 8;
  Index first = e.index(memref::ExtractAlignedPointerAsIndexOp::create(
                            e, image.getMemRef())
                            .getResult()) /
                    bytes +
                layout.getOffset(Point(layout.getRank(), e.index(0)));
  Value fits =
      e.both(equal(first % problem.lanes, 0), equal(problem.sizeN % tileN, 0));
  for (int64_t dim = 0; dim + 1 < layout.getRank(); ++dim)
    fits = e.both(fits, equal(layout.getStride(dim) % problem.lanes, 0));
  return e.both(fits, problem.sizeK > 0);
}

Index BandLayout::locate(const Point &point) const {
  Index position = e.index(0);
  for (const Dim &own : dims)
    if (const WindowDim &dim = taps.dims[own.number]; dim.row)
      position = position + point[problem.rows.loops[*dim.row]] *
                                (own.stride * (dim.stride / own.step));
  return position;
}

Index BandLayout::getTapStride(unsigned tap) const {
  for (const Dim &own : dims)
    if (const WindowDim &dim = taps.dims[own.number]; dim.tap == tap)
      return own.stride * dim.dilation * pixel;
  return e.index(channel && taps.dims[*channel].tap == tap ? 1 : 0);
}
