#include "Staging.h"

#include "Tile.h"
#include "mp/Support/Bits.h"

#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// The chunks in one pass over the banks.
constexpr int64_t kBankChunks = 8;
/// The swizzle repeats after this many rows, or after half as many.
constexpr int64_t kSwizzleRows = 16;
/// The addresses of more loads in flight would make the large tiles spill.
constexpr int64_t kMaxElementLoads = 4;

StagedOperand::StagedOperand(Emitter &e, const Problem &problem,
                             const Schedule &schedule,
                             ContractOp::InputPosition side)
    : Window(e, problem, schedule, side), chunksPerRow(numColumns / width),
      stageBytes(numRows * numColumns * elementBytes),
      start(side == ContractOp::kLhs
                ? 0
                : schedule.stages *
                      (schedule.getStageBytes(problem.op) - stageBytes)),
      canBeDirect(!operand.packedBits && !operand.prologue && !operand.taps &&
                  operand.access.getElementType() == type &&
                  operand.access.hasVectors(loop, width)),
      conversion(operand.taps ? std::nullopt : SharedConversion::get(*this)) {
  bool loadsMatrices = getTraits(schedule.tile).loadsMatrices;
  isInterleaved = loadsMatrices && !isKMajor && elementBytes == 1;
  // Otherwise a warp reads within one row.
  isSwizzled = loadsMatrices || isKMajor;

  if (int64_t spare = schedule.stages - 1; conversion)
    conversionSteps =
        std::min(spare, spare * stageBytes / conversion->getBytes());
  if (conversionSteps == 0)
    conversion.reset();
  Value no = e.boolConstant(false);
  isAligned = operand.isAligned(
      e, loop,
      std::max<int64_t>(kVectorBytes / operand.access.getElementBytes(), 1));
  isDirect = canBeDirect ? e.both(isAligned, hasEvenRows) : no;
  if (operand.taps)
    isDirect = hasWholeChannels();
  isConverted = conversion ? e.createOrFold<arith::CmpIOp>(
                                 arith::CmpIPredicate::eq, isDirect, no)
                           : no;
}

// The eight rows that are read together get eight different sets of banks.
Index StagedOperand::locate(Index row, Index chunk, int64_t moreRows,
                            int64_t moreChunks) const {
  int64_t period = isInterleaved ? kSwizzleRows : kSwizzleRows / 2;
  row = row + moreRows % period;
  chunk = chunk + moreChunks % kBankChunks;
  int64_t whole = (moreRows - moreRows % period) * chunksPerRow + moreChunks -
                  moreChunks % kBankChunks;
  if (isSwizzled) {
    Index key = isInterleaved ? row % 2 + row / 4 % 4 * 2 : row % kBankChunks;
    chunk = chunk ^ (key / std::max<int64_t>(kBankChunks / chunksPerRow, 1));
  }
  return (row * chunksPerRow + chunk) * kVectorBytes +
         (start + whole * kVectorBytes);
}

Index StagedOperand::locateElement(Index row, Index column) const {
  return locate(row, column / width) + column % width * elementBytes;
}

Index StagedOperand::getOffset(Index stage) const {
  return stage * e.select(isConverted, 0, stageBytes);
}

// One address and one distance stand for all of a thread's copies, which leaves
// the registers to the accumulators.
void StagedOperand::copyDirectly(Index offset, Index k, bool isAtEdge) const {
  Shared shared(e);
  Index top = thread / chunksPerRow, chunk = thread % chunksPerRow;
  auto [validRows, validColumns] = countValid(k);
  Index own = tieToStep(thread, k);
  Index elements =
      max(min(validColumns - own % chunksPerRow * width, width), 0);
  Bits rows(validRows - own / chunksPerRow, 32);
  Bits bytes(elements * elementBytes, 32);
  Index address = getEvenAddress(top, chunk * width, k);
  int64_t step = numThreads / chunksPerRow;
  auto copyChunks = [&] {
    for (int64_t row = 0; row < numRows; row += step) {
      startCopy(e, shared.getPointer(offset + locate(top, chunk, row)), address,
                isAtEdge ? Value(bytes.where(rows.constant(row) < rows, 0))
                         : Value());
      address = address + rowBytes * step;
    }
  };
  if (numRows < step)
    return e.when(top < numRows, copyChunks);
  copyChunks();
}

/// Whether each chunk along K is an aligned one of a pixel's channels.
Value StagedOperand::hasWholeChannels() const {
  const Taps &taps = *operand.taps;
  const WindowDim &channel = taps.dims.back();
  unsigned last = taps.dims.size() - 1;
  GlobalAccess image(operand.access.getMemRef(),
                     e.getMultiDimIdentityMap(last + 1));
  if (channel.row || channel.tap != taps.group.loops.size() - 1 ||
      channel.dilation != 1 || image.getElementType() != type ||
      !image.hasVectors(last, width))
    return e.boolConstant(false);
  Value whole = e.both(image.isAligned(e, last, width),
                       equal(taps.group.sizes.back() % width, 0));
  // So must the first channel of each group be.
  Point origin(taps.group.loops.back() + 1, e.index(0));
  SmallVector<Point> starts = {origin};
  for (unsigned group : problem.batch.loops)
    starts.push_back(advance(origin, group, 1));
  for (const Point &start : starts) {
    Index first = e.index(operand.access.getIndices(e, start).back());
    whole = e.both(whole, equal(first % width, 0));
  }
  return whole;
}

void StagedOperand::copyChannels(Index offset, Index k) const {
  Value padding = operand.taps->padding;
  bool isZero = !padding || matchPattern(padding, m_PosZeroFloat()) ||
                matchPattern(padding, m_Zero());
  Index own = tieToStep(thread, k), chunk = own % chunksPerRow;
  std::pair<Index, Index> valid = countValid(k);
  Index anywhere = operand.access.getExtent(e).first;
  e.loop(
      own / chunksPerRow, numRows, numThreads / chunksPerRow, [&](Index row) {
        Point point = getPoint(row, chunk * width, k);
        Value exists = e.both(row < valid.first, chunk * width < valid.second);
        Value inside = operand.isInside(e, point),
              reads = e.both(exists, inside);
        Index to = offset + locate(row, chunk);
        auto start = [&] {
          startCopy(
              e, Shared(e).getPointer(to),
              e.select(reads, operand.access.getAddress(e, point), anywhere),
              Bits(e.select(reads, kVectorBytes, 0), 32));
        };
        if (isZero)
          return start();
        e.when(e.either(inside, e.negate(exists)), start,
               [&] { Shared(e).store(broadcast(e, padding, width), to); });
      });
}

// Neighbouring lanes take neighbouring elements, so their loads share sectors.
void StagedOperand::copyElements(Index offset, Index k) const {
  int64_t atOnce = std::min(width, kMaxElementLoads);
  int64_t numShares = numRows * numColumns / atOnce;
  int64_t lanes = std::gcd(numShares, kWarpSize);
  std::pair<Index, Index> valid = countValid(k);
  e.loop(thread, numShares, numThreads, [&](Index flat) {
    // All loads come first and have no branch, so they are in flight together.
    SmallVector<std::pair<Value, Index>> stores;
    for (int64_t i = 0; i < atOnce; ++i) {
      Index element =
          roundDown(flat, lanes) * atOnce + flat % lanes + i * lanes;
      Index row = element / numColumns, column = element % numColumns;
      Point inside =
          getPoint(min(row, valid.first - 1), min(column, valid.second - 1), k);
      Value value = operand.loadOne(e, inside, type);
      Value exists = e.both(row < valid.first, column < valid.second);
      stores.emplace_back(e.where(exists, value, buildZeros(e, 1, type)),
                          locateElement(row, column));
    }
    for (auto [value, byte] : stores)
      Shared(e).store(value, offset + byte);
  });
}

void StagedOperand::withConversion(Index k,
                                   function_ref<void(Index, bool)> body) const {
  Index step = k / (isKMajor ? numColumns : numRows);
  Index base =
      step % conversionSteps * conversion->getBytes() + (start + stageBytes);
  // An operand that could be copied directly is seldom converted when aligned.
  if (canBeDirect)
    return body(base, /*isAligned=*/false);
  e.when(isAligned, [&] { body(base, true); }, [&] { body(base, false); });
}

void StagedOperand::copy(Index stage, Index k) const {
  Index offset = stage * stageBytes;
  auto direct = [&] {
    if (operand.taps)
      return copyChannels(offset, k);
    // Counting bytes takes several instructions a copy, which most steps spare.
    e.when(
        isWhole(k), [&] { copyDirectly(offset, k, /*isAtEdge=*/false); },
        [&] { copyDirectly(offset, k, /*isAtEdge=*/true); });
  };
  e.when(isDirect, direct, [&] {
    if (!conversion)
      return copyElements(offset, k);
    withConversion(
        k, [&](Index base, bool whole) { conversion->copy(base, k, whole); });
  });
}

void StagedOperand::convert(Index k) const {
  auto store = [&](Value values, Index row, Index column) {
    Shared(e).store(values, locateElement(row, column));
  };
  e.when(isConverted, [&] {
    withConversion(k, [&](Index base, bool whole) {
      conversion->convert(base, k, whole, store);
    });
  });
}
