// The labels (C3) to (C12) are those of EmbeddingOps.td.

#include "Batch.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

Batch::Batch(const BagOperands &operands, Frame &frame)
    : operands(operands), acc(FloatType(operands.acc).getFloatSemantics()),
      wide(operands.getWideType().getFloatSemantics()),
      numIndices(frame.get(operands.indices)->getNumElements()), frame(frame) {}

LogicalResult Batch::readTables() {
  Operation *op = operands.op;
  // (C3)
  if (frame.get(operands.layout)->getShape().back() != 3)
    return frame.fail(op) << "layout must have 3 columns";
  int64_t end = 0;
  for (int64_t i = 0; i < getLength(operands.layout); ++i) {
    int64_t start = frame.getInteger(operands.layout, 3 * i);
    int64_t rows = frame.getInteger(operands.layout, 3 * i + 1);
    int64_t width = frame.getInteger(operands.layout, 3 * i + 2);
    int64_t pitch = width, firstRow = numTableRows, size = 0;
    bool isBad = start < end || rows < 0 || width < 0;
    if (operands.format == RowFormat::U8)
      isBad |= llvm::AddOverflow<int64_t>(width, 8, pitch) != 0;
    if (operands.format == RowFormat::U4) {
      isBad |= width % 2 != 0;
      pitch = width / 2 + 4;
    }
    if (isBad || llvm::MulOverflow(rows, pitch, size) ||
        llvm::AddOverflow(start, size, end) ||
        llvm::AddOverflow(firstRow, rows, numTableRows) ||
        (operands.tables && end > getLength(operands.tables)))
      return frame.fail(op) << "the layout of table " << i << " is impossible";
    tables.push_back({start, rows, width, pitch, firstRow});
  }
  // (C4)
  for (int64_t t = 0; t < getLength(operands.features); ++t) {
    features.push_back(frame.getInteger(operands.features, t));
    if (features.back() < 0 || features.back() >= std::ssize(tables))
      return frame.fail(op) << "feature " << t << " names no table";
  }
  return success();
}

FailureOr<std::vector<int64_t>> Batch::readOffsets() {
  // (C4)
  int64_t count = getLength(operands.offsets);
  if (features.empty() || count == 0 || (count - 1) % std::ssize(features) != 0)
    return frame.fail(operands.op)
           << count << " offsets do not fit " << features.size() << " features";
  std::vector<int64_t> offsets;
  for (int64_t i = 0; i < count; ++i) {
    int64_t given = frame.getInteger(operands.offsets, i);
    int64_t least = i == 0 ? 0 : offsets.back();
    offsets.push_back(i == count - 1 ? numIndices
                                     : std::clamp(given, least, numIndices));
    if (offsets.back() == given || operands.bounds == BoundsMode::Ignore)
      continue;
    if (operands.bounds != BoundsMode::Warn)
      return frame.fail(operands.op)
             << "offset " << i << " cannot be " << given;
    frame.warn(MP_WARNING_OFFSET, 1);
  }
  return offsets;
}

LogicalResult Batch::readBags(ArrayRef<int64_t> offsets) {
  bool pools = operands.pooling != Pooling::None;
  bool forgives = operands.bounds == BoundsMode::Warn ||
                  operands.bounds == BoundsMode::Ignore;
  int64_t samples = (std::ssize(offsets) - 1) / std::ssize(features);
  numResultRows = pools ? samples : numIndices;
  int64_t column = 0;
  for (auto [t, table] : llvm::enumerate(features)) {
    int64_t rows = tables[table].rows;
    for (int64_t b = 0; b < samples; ++b) {
      int64_t begin = offsets[t * samples + b];
      int64_t end = offsets[t * samples + b + 1];
      if (pools)
        bags.push_back({table, b, column, begin, end - begin, {}});
      for (int64_t p = begin; p < end; ++p) {
        int64_t row = frame.getInteger(operands.indices, p);
        if (row == -1 && operands.allowsPruned)
          continue;
        bool isOutside = row < 0 || row >= rows;
        if (isOutside && (!forgives || rows == 0))
          return frame.fail(operands.op, MP_ERROR_INDEX)
                 << "index " << row << " at position " << p << " of feature "
                 << t << " is outside its table of " << rows << " rows";
        if (isOutside && operands.bounds == BoundsMode::Warn)
          frame.warn(MP_WARNING_INDEX, 1);
        if (!pools)
          bags.push_back({table, p, 0, p, 1, {}});
        bags.back().lookups.emplace_back(p, isOutside ? 0 : row);
      }
    }
    if (pools && llvm::AddOverflow(column, tables[table].width, column))
      return frame.fail(operands.op) << "the features are too wide";
  }
  return success();
}

LogicalResult Batch::checkColumns(int64_t columns) const {
  // (C6)
  bool pools = operands.pooling != Pooling::None, fits = true;
  int64_t sum = 0;
  for (int64_t table : features) {
    if (pools)
      sum += tables[table].width;
    else
      fits &= tables[table].width == columns;
  }
  if (pools ? sum != columns : !fits)
    return frame.fail(operands.op)
           << "the features' widths do not give " << columns << " columns";
  return success();
}

LogicalResult Batch::checkGradient() const {
  // (C8)
  ArrayRef<int64_t> shape = frame.get(operands.grad)->getShape();
  if (shape[0] != numResultRows)
    return frame.fail(operands.op) << "grad must have " << numResultRows
                                   << " rows, but has " << shape[0];
  // (C9)
  if (operands.maxGradient && !(getReal(operands.maxGradient) >= 0))
    return frame.fail(operands.op) << "max_gradient must be 0 or more";
  return checkColumns(shape[1]);
}

LogicalResult Batch::read() {
  if (failed(readTables()))
    return failure();
  FailureOr<std::vector<int64_t>> offsets = readOffsets();
  if (failed(offsets) || failed(readBags(*offsets)))
    return failure();
  // (C5)
  if (operands.weights && getLength(operands.weights) != numIndices)
    return frame.fail(operands.op) << "weights must have the shape of indices";
  return operands.grad ? checkGradient() : success();
}

Interval Batch::loadGradient(const Bag &bag, int64_t column) const {
  const Tensor &grad = *frame.get(operands.grad);
  Interval x = Interval::load(acc, grad,
                              bag.resultRow * grad.getShape()[1] +
                                  bag.resultColumn + column);
  if (!operands.maxGradient || x.isUnbounded())
    return x;
  Real limit =
      toReal(roundTo(acc.type, frame.get(operands.maxGradient)->getFloat(0)));
  for (Real *end : {&x.value, &x.low, &x.high})
    *end = std::clamp(*end, -limit, limit);
  return x;
}

FailureOr<Batch::Gradients> Batch::sumGradients(int64_t maxWidth) const {
  // (C11)
  if (llvm::any_of(features, [&](int64_t table) {
        return tables[table].width > maxWidth;
      }))
    return frame.fail(operands.op) << "a feature is wider than " << maxWidth;
  // (C12)
  if (llvm::bit_width<uint64_t>(numIndices) +
          llvm::bit_width<uint64_t>(numTableRows) >
      63)
    return frame.fail(operands.op, MP_ERROR_OVERFLOW)
           << "there are too many indices and rows";

  // No row has more positions than the batch.
  auto depth = static_cast<int64_t>(Summation::inBlocks(operands.getWideType())
                                        .getDepth()
                                        .evaluate(numIndices));
  std::map<std::pair<int64_t, int64_t>, std::vector<IntervalSum>> sums;
  for (const Bag &bag : bags) {
    for (auto [position, row] : bag.lookups) {
      std::optional<Interval> factor;
      if (operands.weights)
        factor = Interval::load(acc, *frame.get(operands.weights), position);
      // Rounded as a length, as a quotient, and to `acc`.
      if (operands.pooling == Pooling::Mean)
        factor = (Interval::exactly(acc, 1 / static_cast<Real>(bag.length)))
                     .rounded()
                     .rounded()
                     .rounded();
      std::vector<IntervalSum> &sum = sums[{bag.table, row}];
      sum.resize(tables[bag.table].width, IntervalSum(acc, depth));
      for (int64_t d = 0; d < std::ssize(sum); ++d)
        sum[d].add(factor ? *factor * loadGradient(bag, d)
                          : loadGradient(bag, d));
    }
  }
  Gradients gradients;
  for (const auto &[key, sum] : sums) {
    std::vector<Interval> &gradient = gradients[key];
    for (const IntervalSum &element : sum)
      gradient.push_back(element.getTotal());
  }
  return gradients;
}
