#include "ConvertInShared.h"

#include "../Utils/Realign.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// The largest divisor of `most` such that so many iterations of `loop`, from a
/// multiple of it on, read one element.
static int64_t countRepeats(AffineMap map, unsigned loop, int64_t most) {
  for (AffineExpr expr : map.getResults()) {
    if (!expr.isFunctionOfDim(loop))
      continue;
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (expr.getKind() != AffineExprKind::FloorDiv ||
        !isa<AffineDimExpr>(binary.getLHS()) ||
        !isa<AffineConstantExpr>(binary.getRHS()))
      return 1;
    most = std::gcd(most, cast<AffineConstantExpr>(binary.getRHS()).getValue());
  }
  return most;
}

RawLines::RawLines(const Window &window, const GlobalAccess &access,
                   int64_t length)
    : sharingRows(window.isKMajor
                      ? 1
                      : countRepeats(access.getMap(), window.problem.k,
                                     window.numRows)),
      window(window), access(access), length(length),
      chunks(length * access.getElementBytes() / kVectorBytes),
      linesPerRow(window.numColumns / length),
      numLines(window.numRows / sharingRows * linesPerRow) {}

std::optional<RawLines> RawLines::get(const Window &window,
                                      const GlobalAccess &access) {
  // Each chunk of a line needs a thread of its own.
  int64_t width = kVectorBytes / access.getElementBytes();
  for (int64_t length = std::min(window.numColumns, width * kWarpSize / 2);
       length >= width; length /= 2)
    if (access.hasVectors(window.loop, length))
      return RawLines(window, access, length);
  return std::nullopt;
}

Index RawLines::locate(Index line, Index byte) const {
  int64_t lineBytes = chunks * kVectorBytes;
  return window.e.select(byte < lineBytes, line * lineBytes,
                         line * kVectorBytes + (numLines - 1) * lineBytes) +
         byte;
}

/// For a chunk that begins before the operand does, or ends after it:
/// compute-sanitizer takes `cp.async` to read all 16 bytes, whatever its size.
void RawLines::copyOuterChunk(Index to, Index from, Index begin,
                              Value bytes) const {
  Emitter &e = window.e;
  Shared shared(e);
  shared.store(buildZeros(e, kVectorBytes / 4, e.getI32Type()), to);
  int64_t size = access.getElementBytes();
  Index end = e.toIndex(bytes);
  e.loop(max(begin - from, 0), end, size, [&](Index byte) {
    shared.store(LLVM::LoadOp::create(e, e.getIntegerType(8 * size),
                                      toPointer(from + byte), size),
                 to + byte);
  });
}

// A thread has the same chunk of each of its lines, which saves arithmetic.
void RawLines::copy(Index base, Index k, bool isAligned) const {
  Emitter &e = window.e;
  auto narrow = [](Index x) { return Bits(x, 32); };
  int64_t threadsPerLine = chunks + (isAligned ? 0 : 1);
  int64_t linesAtOnce = window.numThreads / threadsPerLine;
  Index thread = tieToStep(window.thread, k);
  Index byte = thread % threadsPerLine * kVectorBytes;
  Index first = thread / threadsPerLine;
  std::pair<Index, Index> valid = window.countValid(k);
  std::pair<Index, Index> extent = access.getExtent(e);
  auto copyChunk = [&](Index line) {
    Index row = line / linesPerRow * sharingRows;
    Index column = line % linesPerRow * length;
    Index address = window.getAddress(access, row, column, k);
    Bits elements = (narrow(valid.second) - narrow(column)).min(length);
    Bits bytes = elements * access.getElementBytes() - narrow(byte) +
                 (narrow(address) & (isAligned ? 0 : kVectorBytes - 1));
    Value exists = e.both(narrow(row) < narrow(valid.first),
                          elements.constant(0) < elements);
    bytes = bytes.max(0).min(kVectorBytes).where(exists, 0);
    Index from = roundDown(address, kVectorBytes) + byte;
    Index to = base + locate(line, byte);
    auto start = [&] { startCopy(e, Shared(e).getPointer(to), from, bytes); };
    if (isAligned)
      return start();
    Value isInside =
        e.both(from >= extent.first, from <= extent.second - kVectorBytes);
    e.when(e.either(isInside, bytes < 1), start,
           [&] { copyOuterChunk(to, from, extent.first, bytes); });
  };
  e.loop(e.select(first < linesAtOnce, first, numLines), numLines, linesAtOnce,
         copyChunk);
}

Value RawLines::read(Index base, Index k, Index row, Index column,
                     int64_t width, bool isAligned) const {
  Emitter &e = window.e;
  Shared shared(e);
  auto type = VectorType::get(width, access.getElementType());
  Index line = row / sharingRows * linesPerRow + column / length;
  Index byte = column % length * access.getElementBytes();
  if (isAligned)
    return shared.load(type, base + locate(line, byte));
  Index address = window.getAddress(access, row, roundDown(column, length), k);
  int64_t unit = width * access.getElementBytes();
  byte = byte + roundDown(address % kVectorBytes, unit);
  auto load = [&](Index at) {
    return shared.load(getUnitType(e, unit), base + locate(line, at));
  };
  return realign({load(byte), load(byte + unit)}, address, type);
}

std::optional<SharedConversion> SharedConversion::get(const Window &window) {
  const GemmOperand &operand = window.operand;
  auto getLines = [&](const GlobalAccess &access) -> std::optional<RawLines> {
    std::optional<RawLines> lines = RawLines::get(window, access);
    // A piece is read as words, and two codes of an f64 tile fill none.
    if (!lines || lines->sharingRows % operand.getValuesPerElement() != 0 ||
        window.width * access.getElementBytes() < 4)
      return std::nullopt;
    return lines;
  };
  std::optional<RawLines> data = getLines(operand.access);
  std::optional<RawLines> scales =
      operand.scales ? getLines(*operand.scales) : std::nullopt;
  if (!data || scales.has_value() != operand.scales.has_value())
    return std::nullopt;
  return SharedConversion{window, *data, scales};
}

int64_t SharedConversion::getBytes() const {
  return data.getBytes() + (scales ? scales->getBytes() : 0);
}

void SharedConversion::copy(Index base, Index k, bool isAligned) const {
  data.copy(base, k, isAligned);
  if (scales)
    scales->copy(base + data.getBytes(), k, isAligned);
}

void SharedConversion::convert(
    Index base, Index k, bool isAligned,
    function_ref<void(Value, Index, Index)> store) const {
  Emitter &e = window.e;
  const GemmOperand &operand = window.operand;
  int64_t width =
      std::min(window.width, kVectorBytes / operand.access.getElementBytes());
  int64_t perRow = window.numColumns / width;
  int64_t perI32 = operand.getValuesPerElement();
  // A thread unpacks as many elements of each i32 as leave work for the others.
  int64_t perThread = std::clamp<int64_t>(
      window.numRows * perRow / window.numThreads, 1, perI32);
  auto convertPiece = [&](Index flat) {
    Index top = flat / perRow * perThread, column = flat % perRow * width;
    GemmOperand::Elements elements = {
        data.read(base, k, top, column, width, isAligned),
        scales ? scales->read(base + data.getBytes(), k, top, column, width,
                              isAligned)
               : nullptr};
    if (operand.prologue) {
      auto [rows, columns] = window.countValid(k);
      Index count = e.select(top < rows, columns - column, 0);
      Value exists = count > 0;
      Value values =
          operand.compute(e, elements.data,
                          window.getPoint(e.select(exists, top, 0),
                                          e.select(exists, column, 0), k),
                          {window.loop, width, max(count, 1)});
      elements.data =
          e.where(buildMask(e, width, count), values, e.zero(values.getType()));
    }
    for (int64_t i = 0; i < perThread; ++i) {
      Index row = top + i;
      Value values = operand.unpack(e, elements, row % perI32, window.type);
      // The copies have cleared what lies beyond an edge, but for a line that
      // rows on both sides of it share.
      if (data.sharingRows > 1)
        values = e.where(row < window.countValid(k).first, values,
                         buildZeros(e, width, window.type));
      store(values, row, column);
    }
  };
  e.loop(tieToStep(window.thread, k), window.numRows / perThread * perRow,
         window.numThreads, convertPiece);
}
