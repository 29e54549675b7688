// mp.embedding_bag, which is exact, and the gradients that change no state.

#include "../Arithmetic/OrderedSum.h"
#include "Batch.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

constexpr auto kNearest = APFloat::rmNearestTiesToEven;

/// The f32 of the float of `type` whose bytes start at `position`.
static APFloat readFloat(const Tensor &bytes, int64_t position,
                         const llvm::fltSemantics &type) {
  APInt bits(APFloat::getSizeInBits(type), 0);
  for (unsigned byte = 0; byte < bits.getBitWidth() / 8; ++byte)
    bits.insertBits(bytes.getBits(position + byte), 8 * byte);
  return roundTo(APFloat::IEEEsingle(), APFloat(type, bits));
}

static Element loadElement(const Tensor &buffer, const Batch::Table &table,
                           std::optional<RowFormat> format, int64_t row,
                           int64_t column) {
  int64_t first = table.start + row * table.pitch;
  if (!format)
    return Element::load(buffer, first + column);
  bool isNibbles = format == RowFormat::U4;
  const llvm::fltSemantics &type =
      isNibbles ? APFloat::IEEEhalf() : APFloat::IEEEsingle();
  int64_t bytes = isNibbles ? 2 : 4, end = first + table.pitch;
  uint64_t q = isNibbles ? buffer.getBits(first + column / 2)
                               .extractBitsAsZExtValue(4, column % 2 * 4)
                         : buffer.getBits(first + column).getZExtValue();
  APFloat value = readFloat(buffer, end - 2 * bytes, type);
  value.fusedMultiplyAdd(APFloat(static_cast<float>(q)),
                         readFloat(buffer, end - bytes, type), kNearest);
  return {value};
}

/// One element of a bag's result, before it is narrowed.
static Element pool(const Batch &batch, const Batch::Bag &bag, int64_t column,
                    Frame &frame) {
  const BagOperands &operands = batch.operands;
  const Tensor &buffer = *frame.get(operands.tables);
  auto load = [&](int64_t row) {
    return loadElement(buffer, batch.tables[bag.table], operands.format, row,
                       column);
  };
  if (operands.pooling == Pooling::None)
    return load(bag.lookups.front().second);

  // The range matters only if an operand has an allowance.
  OrderedSum terms(operands.acc);
  IntervalSum range(batch.acc);
  bool isExact = true;
  for (auto [position, row] : bag.lookups) {
    Element x = load(row), weight = {APFloat(1.0)};
    if (operands.weights)
      weight = Element::load(*frame.get(operands.weights), position);
    // A pruned position keeps its place in the order.
    while (terms.getLength() < position - bag.begin)
      terms.add(APFloat::getZero(batch.acc.type));
    terms.add(roundTo(batch.acc.type, weight.value) *
              roundTo(batch.acc.type, x.value));
    range.add(
        Interval::around(batch.acc, toReal(x.value), x.allowance) *
        Interval::around(batch.acc, toReal(weight.value), weight.allowance));
    isExact &= x.allowance == 0 && weight.allowance == 0;
  }
  APFloat sum = terms.getTotal();
  Interval total = range.getTotal();
  if (operands.pooling == Pooling::Mean) {
    auto length = static_cast<double>(std::max<int64_t>(bag.length, 1));
    sum = roundTo(batch.wide.type, sum) /
          roundTo(batch.wide.type, APFloat(length));
    total = total / Interval::exactly(batch.wide, length).rounded();
  }
  if (isExact || total.isNaN() || total.low == total.high)
    return {sum};
  return {sum, total.high - total.low};
}

static LogicalResult evaluateBag(EmbeddingBagOp op, Frame &frame) {
  Batch batch(BagOperands(op), frame);
  int64_t columns = frame.getInteger(op.getColumns());
  if (failed(batch.read()) || failed(batch.checkColumns(columns)))
    return failure();
  return frame.build(op, {batch.numResultRows, columns}, [&](Tensor &result) {
    for (const Batch::Bag &bag : batch.bags)
      for (int64_t d = 0; d < batch.tables[bag.table].width; ++d)
        narrow(result.getSemantics(), pool(batch, bag, d, frame))
            .store(result, bag.resultRow * columns + bag.resultColumn + d);
  });
}

static LogicalResult evaluateWeightsGrad(EmbeddingBagWeightsGradOp op,
                                         Frame &frame) {
  Batch batch(BagOperands(op), frame);
  if (failed(batch.read()))
    return failure();
  return frame.build(op, {batch.numIndices}, [&](Tensor &result) {
    for (const Batch::Bag &bag : batch.bags) {
      const Batch::Table &table = batch.tables[bag.table];
      for (auto [position, row] : bag.lookups) {
        IntervalSum sum(batch.acc);
        for (int64_t d = 0; d < table.width; ++d)
          sum.add(batch.loadGradient(bag, d) *
                  Interval::load(batch.acc, *frame.get(op.getTables()),
                                 table.start + row * table.pitch + d));
        sum.getTotal().store(result, position);
      }
    }
  });
}

static LogicalResult evaluateRowsGrad(EmbeddingBagRowsGradOp op, Frame &frame) {
  Batch batch(BagOperands(op), frame);
  int64_t width = frame.getInteger(op.getMaxWidth());
  if (failed(batch.read()))
    return failure();
  FailureOr<Batch::Gradients> gradients = batch.sumGradients(width);
  if (failed(gradients))
    return failure();
  auto allocate = [&](Value result, ArrayRef<int64_t> shape) {
    return frame.allocate(op, getElementTypeOrSelf(result), shape);
  };
  std::array results = {allocate(op.getCount(), {}),
                        allocate(op.getRows(), {batch.numIndices, 2}),
                        allocate(op.getSums(), {batch.numIndices, width})};
  auto &[count, rows, sums] = results;
  if (failed(count) || failed(rows) || failed(sums))
    return failure();

  count->setBits(0, APInt(64, gradients->size()));
  llvm::fill(rows->getBytes(), '\xff');
  int64_t i = 0;
  for (const auto &[key, gradient] : *gradients) {
    rows->setBits(2 * i, APInt(64, key.first));
    rows->setBits(2 * i + 1, APInt(64, key.second));
    for (int64_t d = 0; d < std::ssize(gradient); ++d)
      gradient[d].store(*sums, i * width + d);
    ++i;
  }
  return frame.setResults(op, results);
}

void reference::addEmbeddingOps(OpTable &table) {
  table.add(evaluateBag);
  table.add(evaluateWeightsGrad);
  table.add(evaluateRowsGrad);
}
