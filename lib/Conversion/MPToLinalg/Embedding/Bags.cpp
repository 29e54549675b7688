// The labels (C3) to (C9) are those of EmbeddingOps.td.

#include "Bags.h"

#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

/// Sums of sizes stay below this, so that adding two cannot wrap.
constexpr int64_t kMaxSize = int64_t{1} << 61;
constexpr int64_t kNumFields = 6;
/// The indices and offsets that one iteration checks, on average.
constexpr int64_t kCheckedTogether = 4096;

Bags::Bags(Emitter &e, const BagOperands &operands)
    : BagOperands(operands), e(e), numFeatures(e.dim(features, 0)),
      numSamples(e.index(getNumSamples().build(e, e.getLoc()))),
      numIndices(e.dim(indices, 0)), numTableRows(e.index(0)),
      sumOfWidths(e.index(0)), minWidth(e.index(0)), maxWidth(e.index(0)) {
  Index fewestRows = checkFeatures(checkTables());
  if (forgives())
    repairOffsets();
  // The host knows if a table has no rows, so a GPU need not report otherwise.
  if (forgives())
    e.when(equal(fewestRows, 0), [&] { checkBags(); });
  else if (bounds != BoundsMode::None)
    checkBags();
  if (bounds == BoundsMode::Warn)
    e.warn(MP_WARNING_INDEX, sumOverParts([&](const Part &part) {
             return countOutside(part, /*onlyIfNoRows=*/false);
           }));
}

void Bags::require(Value condition, ArrayRef<MessagePart> message,
                   MpStatus status) const {
  SmallVector<MessagePart> parts = {op->getName().getStringRef(), ": "};
  llvm::append_range(parts, message);
  e.guard(condition, status, parts);
}

Index Bags::getPitch(Index width) const {
  if (!format)
    return width;
  return format == RowFormat::U8 ? width + 8 : width / 2 + 4;
}

/// Returns the `firstRow` of each table.
Value Bags::checkTables() {
  Index numTables = e.dim(layout, 0), zero = e.index(0);
  Index size = tables ? e.dim(tables, 0) : e.index(kMaxSize);
  Value firstRows = e.allocate(e.getIndexType(), numTables);
  auto checkTable = [&](Index i, ValueRange before) {
    Index end = e.index(before[0]), firstRow = e.index(before[1]);
    Index start = loadIndex(e, layout, {i, e.index(0)});
    Index rows = loadIndex(e, layout, {i, e.index(1)});
    Index width = loadIndex(e, layout, {i, e.index(2)});
    // (C3)
    require(e.both(isBelowUnsigned(rows, e.index(kMaxSize) - firstRow),
                   isBelowUnsigned(width, kMaxSize)),
            {"table ", i, " cannot have ", rows, " rows of width ", width});
    if (format == RowFormat::U4)
      require(equal(width % 2, 0),
              {"table ", i,
               " has 4-bit rows, so its width must be even, but is ", width});
    Index pitch = getPitch(width);
    Value fits =
        e.either(equal(pitch, 0), rows <= (size - start) / max(pitch, 1));
    require(e.both(e.both(start >= end, start <= size), fits),
            {"table ", i, " must lie from ", end, " up to ", size,
             " in the buffer, but has ", rows, " rows of ", pitch,
             " element(s) from ", start, " on"});
    storeElement(e, firstRow, firstRows, i);
    return toValues({start + rows * pitch, firstRow + rows});
  };
  numTableRows =
      e.index(e.loop(0, numTables, 1, toValues({zero, zero}), checkTable)[1]);
  return firstRows;
}

/// Returns the fewest rows that a feature has.
Index Bags::checkFeatures(Value firstRows) {
  records = e.allocate(e.getIndexType(), numFeatures * kNumFields);
  auto checkFeature = [&](Index t, ValueRange before) {
    Index sum = e.index(before[0]), table = loadIndex(e, features, t);
    // (C4)
    require(isBelowUnsigned(table, e.dim(layout, 0)),
            {"feature ", t, " names table ", table, ", but there are ",
             e.dim(layout, 0)});
    Index width = loadIndex(e, layout, {table, e.index(2)});
    std::array<Index, kNumFields> fields = {
        table,
        loadIndex(e, layout, {table, e.index(0)}),
        loadIndex(e, layout, {table, e.index(1)}),
        width,
        pooling == Pooling::None ? e.index(0) : sum,
        loadIndex(e, firstRows, table)};
    for (int64_t i = 0; i < kNumFields; ++i)
      storeElement(e, fields[i], records, t * kNumFields + i);
    require(sum + width < kMaxSize, {"the features are too wide to address"},
            MP_ERROR_OVERFLOW);
    return toValues({sum + width, min(e.index(before[1]), width),
                     max(e.index(before[2]), width),
                     min(e.index(before[3]), fields[2])});
  };
  SmallVector<Value> widths = e.loop(
      0, numFeatures, 1,
      toValues({e.index(0), e.index(kMaxSize), e.index(0), e.index(kMaxSize)}),
      checkFeature);
  sumOfWidths = e.index(widths[0]);
  minWidth = e.index(widths[1]);
  maxWidth = e.index(widths[2]);
  return e.index(widths[3]);
}

Feature Bags::getFeature(Index number) const {
  auto field = [&](int64_t i) {
    return loadIndex(e, records, number * kNumFields + i);
  };
  return {number, field(0), field(1), field(2), field(3), field(4), field(5)};
}

void Bags::repairOffsets() {
  Index count = e.dim(offsets, 0), zero = e.index(0);
  Value repaired = e.allocate(e.getIndexType(), count);
  auto repair = [&](Index i, ValueRange before) {
    Index given = loadIndex(e, offsets, i);
    // A plain running maximum, which a back end can compute in parallel.
    Index greatest = max(min(given, numIndices), e.index(before[0]));
    Index offset = e.select(equal(i, count - 1), numIndices, greatest);
    storeElement(e, offset, repaired, i);
    return toValues(
        {greatest, e.index(before[1]) + e.select(equal(offset, given), 0, 1)});
  };
  Value numChanged = e.loop(0, count, 1, toValues({zero, zero}), repair)[1];
  if (bounds == BoundsMode::Warn)
    e.warn(MP_WARNING_OFFSET, e.index(numChanged));
  offsets = repaired;
}

Value Bags::isOutside(Value index, Index rows) const {
  Index row = e.toIndex(index);
  // One comparison: -1 wraps to 0, and any other negative index stays huge.
  return e.negate(allowsPruned ? isBelowUnsigned(row + 1, rows + 1)
                               : isBelowUnsigned(row, rows));
}

/// Where this part of a range begins, and its size.
std::pair<Index, Index> Bags::Part::getShare(Index begin, Index end) const {
  Index size = ceilDiv(end - begin, count);
  Index first = min(begin + number * size, end);
  return {first, min(size, end - first)};
}

Index Bags::sumOverParts(function_ref<Index(const Part &)> count) const {
  Index parts = (numIndices + numFeatures * numSamples) / max(numFeatures, 1) /
                    kCheckedTogether +
                1;
  Index units = numFeatures * parts;
  Value counts = e.allocate(e.getIndexType(), units);
  parallelLoop(e, units, 2 * kCheckedTogether, [&](Index unit) {
    storeElement(e, count({unit / parts, unit % parts, parts}), counts, unit);
  });
  return e.carry(0, units, 1, 0, [&](Index unit, Index sum) {
    return sum + loadIndex(e, counts, unit);
  });
}

Index Bags::countOutside(const Part &part, bool onlyIfNoRows) const {
  Index firstBag = part.feature * numSamples, lastBag = firstBag + numSamples;
  Index rows = getFeature(part.feature).rows;
  // The offsets are not known to be good yet.
  Index end = max(min(loadIndex(e, offsets, lastBag), numIndices), 0);
  Index begin = max(min(loadIndex(e, offsets, firstBag), end), 0);
  if (onlyIfNoRows)
    end = e.select(equal(rows, 0), end, begin);
  auto [first, size] = part.getShare(begin, end);
  return countRow(e, buildRow(e, indices, first, size),
                  [&](ValueRange x) { return isOutside(x[0], rows); });
}

Index Bags::countDecreases(const Part &part) const {
  Index firstBag = part.feature * numSamples;
  auto [first, size] = part.getShare(firstBag, firstBag + numSamples);
  return countRow(e,
                  {buildRow(e, offsets, first, size),
                   buildRow(e, offsets, first + 1, size)},
                  [&](ValueRange x) {
                    return e.compare(arith::CmpIPredicate::sgt, x[0], x[1]);
                  });
}

// Counting runs on vectors and threads. Only if it finds a fault do plain loops
// look for the first.
void Bags::checkBags() {
  Index faults = sumOverParts([&](const Part &part) {
    Index outside = countOutside(part, /*onlyIfNoRows=*/forgives());
    return forgives() ? outside : outside + countDecreases(part);
  });
  Index numBags = numFeatures * numSamples;
  Value endsAreGood = e.both(getFirstPosition() >= 0,
                             equal(loadIndex(e, offsets, numBags), numIndices));
  e.when(e.either(faults > 0, e.negate(endsAreGood)), [&] {
    if (!forgives())
      reportOffsets();
    reportIndices();
  });
}

void Bags::reportOffsets() const {
  auto check = [&](Index i, Index least) {
    Index offset = loadIndex(e, offsets, i);
    require(e.both(offset >= least, offset <= numIndices),
            {"offsets must rise from 0 or more to the number of ",
             "indices, so offset ", i, " must be from ", least, " to ",
             numIndices, ", but is ", offset});
    return offset;
  };
  Index last = e.carry(0, e.dim(offsets, 0), 1, 0, check);
  require(equal(last, numIndices),
          {"the last offset must be the number of indices, ", numIndices,
           ", but is ", last});
}

void Bags::reportIndices() const {
  e.loop(0, numFeatures, 1, [&](Index t) {
    Index rows = getFeature(t).rows;
    Index begin = loadIndex(e, offsets, t * numSamples);
    Index end = loadIndex(e, offsets, (t + 1) * numSamples);
    if (forgives())
      end = e.select(equal(rows, 0), end, begin);
    e.loop(begin, end, 1, [&](Index p) {
      Index index = loadIndex(e, indices, p);
      require(e.negate(isOutside(index, rows)),
              {"index ", index, " at position ", p, " of feature ", t,
               " is outside its table of ", rows, " rows"},
              MP_ERROR_INDEX);
    });
  });
}

void Bags::checkColumns(Index columns) const {
  // (C6)
  std::string has = grad ? "the gradient has " : "the result has ";
  if (pooling == Pooling::None)
    require(e.both(equal(minWidth, columns), equal(maxWidth, columns)),
            {has, columns,
             " columns, which without pooling must be the width of every ",
             "feature, but the widths are from ", minWidth, " to ", maxWidth});
  else
    require(equal(sumOfWidths, columns),
            {has, columns, " columns, but the features' widths add up to ",
             sumOfWidths});
  // (C9)
  if (maxGradient)
    require(e.compare(arith::CmpFPredicate::OGE, maxGradient,
                      e.floatConstant(e.getF64Type(), 0)),
            {"max_gradient must be 0 or more"});
}

void Bags::forEachBag(int64_t cost,
                      function_ref<void(const Bag &)> body) const {
  // A division may be hoisted out of a loop that never runs.
  Index divisor = max(numSamples, 1);
  parallelLoop(e, numFeatures * numSamples, cost, [&](Index bag) {
    body({getFeature(bag / divisor), bag % divisor, loadIndex(e, offsets, bag),
          loadIndex(e, offsets, bag + 1)});
  });
}

Index Bags::getRow(const Feature &feature, Index position) const {
  Index row = loadIndex(e, indices, position);
  return forgives() ? e.select(isBelowUnsigned(row, feature.rows), row, 0)
                    : row;
}

Value Bags::isPruned(Index position) const {
  return allowsPruned ? equal(loadIndex(e, indices, position), -1)
                      : e.boolConstant(false);
}

Float Bags::clampGradient(Value element) const {
  Value x = Float(e, element).to(acc);
  if (!maxGradient)
    return {e, x};
  auto limit = [&](arith::CmpFPredicate exceeds, Value bound) {
    x = e.where(e.compare(exceeds, x, bound), bound, x);
  };
  Value high = Float(e, maxGradient).to(acc);
  limit(arith::CmpFPredicate::OGT, high);
  limit(arith::CmpFPredicate::OLT, arith::NegFOp::create(e, high));
  return {e, x};
}
