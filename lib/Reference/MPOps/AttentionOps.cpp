// Attention and its gradient. A kernel chooses the order of its sums over keys,
// so each element is the formula's exact value with an allowance. The labels
// (C2) to (C7) are those of the ops' constraints.

#include "../Arithmetic/DotProduct.h"
#include "../Arithmetic/Interval.h"
#include "../Frame.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
/// The fewest keys in a kernel's tile.
constexpr int64_t kLeastTile = 64;
/// Rescaling a sum costs an `exp` and a product, and the sum that follows it.
constexpr int64_t kRoundingsPerTile = 6;
/// The error of a kernel's `log`.
constexpr int64_t kRoundingsOfLog = 3;

namespace {

/// What one query makes of the keys.
struct Weights {
  /// The `p` of the formula, its sum, and the maximum.
  std::vector<Interval> p;
  Interval total, greatest;
  /// Whether each score is -inf. Then every `p` is 0.
  bool seesNothing;
  /// Whether each key is left out of every sum.
  std::vector<bool> isHidden;
};

/// The operands as matrices: a query is a row, counted over all heads.
class Attention {
public:
  template <typename Op>
  Attention(Op op, Frame &frame)
      : precision(cast<FloatType>(op.getAcc()).getFloatSemantics()),
        query(*frame.get(op.getQuery())), key(*frame.get(op.getKey())),
        value(*frame.get(op.getValue())), op(op), frame(frame),
        mask(frame.find(op.getMask())),
        dot(op, cast<FloatType>(op.getAcc()),
            Terms::ofProducts(op.getAcc(), op.getAcc(), op.getAcc()),
            frame.getTarget(), /*reassociate=*/false,
            /*flushSubnormals=*/false) {
    double width = static_cast<double>(std::max<int64_t>(depth, 1));
    givenScale = op.getMixedScale() ? frame.getNumber(op.getMixedScale())
                                    : APFloat(1 / std::sqrt(width));
    scale = constant(toReal(roundTo(precision.type, givenScale)));
    if (op.getCausal())
      offset = frame.getInteger(op.getOffset());
    maskBroadcasts =
        mask && mask->getRank() > 0 && getSizes(op.getMask()).back() == 1;
  }

  /// (C2) to (C6).
  LogicalResult check() {
    if (!std::isfinite(scale.value))
      return frame.fail(op) << "scale must be finite in f"
                            << APFloat::getSizeInBits(precision.type)
                            << ", but is " << givenScale.convertToDouble();
    SmallVector<int64_t> shape(query.getShape());
    shape.end()[-2] = numKeys;
    if (query.getRank() > 2) {
      int64_t heads = shape.end()[-3], shared = key.getShape().end()[-3];
      group = shared == 0 ? 0 : heads / shared;
      if (group * shared != heads)
        return frame.fail(op)
               << "the " << heads << " heads of query must be a multiple of "
               << "the " << shared << " heads of key";
      shape.end()[-3] = shared;
    }
    if (failed(require("key", key, shape)))
      return failure();
    shape.back() = width;
    if (failed(require("value", value, shape)))
      return failure();
    if (!mask || mask->getRank() == 0)
      return success();

    SmallVector<int64_t> scores = getRowsShape(numKeys);
    shape.assign(scores.end() - mask->getRank(), scores.end());
    for (int64_t dim = 0; dim < mask->getRank(); ++dim)
      if (mask->getShape()[dim] == 1 &&
          (dim + 1 < mask->getRank() || maskBroadcasts))
        shape[dim] = 1;
    return require("mask", *mask, shape);
  }

  LogicalResult require(StringRef name, const Tensor &tensor,
                        ArrayRef<int64_t> shape) const {
    return frame.checkShape(op, name, tensor, shape);
  }

  /// Operands without elements may have any number of queries and keys. So this
  /// drops the rows unless a result `needsScores`, and else fails if the scores
  /// of one row do not fit in memory.
  LogicalResult prepare(bool needsScores) {
    if (!needsScores)
      numRows = 0;
    return success(numRows == 0 || succeeded(frame.allocate(
                                       op, query.getElementType(), {numKeys})));
  }

  /// The shape with `columns` for each query.
  SmallVector<int64_t> getRowsShape(int64_t columns) const {
    SmallVector<int64_t> shape(query.getShape());
    shape.back() = columns;
    return shape;
  }

  int64_t getFirstKey(int64_t row) const {
    return row / numQueries / group * numKeys;
  }

  Interval constant(Real number) const {
    return Interval::exactly(precision, number);
  }
  Interval load(const Tensor &tensor, int64_t row, int64_t column) const {
    return Interval::load(precision, tensor,
                          row * tensor.getShape().back() + column);
  }

  /// The products of `row` of `left` with that query's rows of `right`.
  std::vector<Interval> multiply(const Tensor &left, int64_t row,
                                 const Tensor &right) {
    int64_t length = left.getShape().back(), first = getFirstKey(row);
    auto &[loaded, lines] = rightLines[&right];
    if (lines.empty() || loaded != first) {
      loaded = first;
      lines.clear();
      for (int64_t j = first; j < first + numKeys; ++j)
        lines.push_back(dot.load(right, j * length, 1, length));
    }
    DotProduct::Line own = dot.load(left, row * length, 1, length);
    std::vector<Interval> products;
    for (const DotProduct::Line &line : lines) {
      Element sum = dot(own, line, {});
      products.push_back(
          Interval::around(precision, toReal(sum.value), sum.allowance));
    }
    return products;
  }

  Weights weigh(int64_t row) {
    Weights weights = {
        multiply(query, row, key), constant(0), constant(-kInfinity), true, {}};
    for (auto [position, score] : llvm::enumerate(weights.p)) {
      auto j = static_cast<int64_t>(position);
      score = score * scale;
      bool hidden = offset && j - row % numQueries > *offset;
      if (mask && mask->isFloat())
        score = score + Interval::load(precision, *mask, locateMask(row, j));
      else if (mask)
        hidden |= mask->getBits(locateMask(row, j)).isZero();
      if (hidden)
        score = constant(-kInfinity);
      weights.isHidden.push_back(hidden);
      weights.seesNothing &= score.high == -kInfinity;
      weights.greatest = greaterOf(weights.greatest, score);
    }

    int64_t tiles = numKeys / kLeastTile + 1;
    Interval rescaling = Interval::around(
        precision, 1, precision.getGrowth(tiles * kRoundingsPerTile));
    IntervalSum total(precision);
    for (Interval &p : weights.p) {
      p = p.high == -kInfinity
              ? constant(0)
              : expOfDifference(p, weights.greatest) * rescaling;
      total.add(p);
    }
    weights.total = total.getTotal();
    return weights;
  }

  const Precision precision;
  const Tensor &query, &key, &value;
  const int64_t numQueries = query.getShape().end()[-2],
                numKeys = key.getShape().end()[-2],
                depth = query.getShape().back(),
                width = value.getShape().back();
  int64_t numRows = llvm::product_of(query.getShape().drop_back());
  Interval scale = {};

private:
  int64_t locateMask(int64_t row, int64_t j) const {
    return locateBroadcast(mask->getShape(), getRowsShape(numKeys),
                           row * numKeys + j);
  }

  Operation *op;
  Frame &frame;
  const Tensor *mask;
  bool maskBroadcasts;
  APFloat givenScale = APFloat(0.0);
  std::optional<int64_t> offset;
  int64_t group = 1;
  DotProduct dot;
  /// The rows of the head that `multiply` read last, and the first one's place.
  DenseMap<const Tensor *, std::pair<int64_t, std::vector<DotProduct::Line>>>
      rightLines;
};

} // namespace

static Interval getLogSumExp(const Attention &a, const Weights &weights) {
  const Interval &total = weights.total;
  if (weights.seesNothing)
    return a.constant(-kInfinity);
  if (total.isNaN())
    return total;
  if (total.isUnbounded())
    return Interval::around(a.precision, 0, kUnbounded);
  // The greatest score adds exactly 1 to a kernel's sum.
  Real low = std::log(std::max<Real>(total.low, 1));
  Real high = std::log(total.high);
  Real error = a.precision.getGrowth(kRoundingsOfLog) * high;
  return weights.greatest + Interval{&a.precision, std::log(total.value),
                                     low - error, high + error};
}

static LogicalResult evaluateAttention(AttentionOp op, Frame &frame) {
  Attention a(op, frame);
  if (failed(a.check()))
    return failure();
  std::array results = {frame.allocate(op, getElementTypeOrSelf(op.getResult()),
                                       a.getRowsShape(a.width)),
                        frame.allocate(op, op.getAcc(),
                                       op.getLogsumexp()
                                           ? a.query.getShape().drop_back()
                                           : ArrayRef<int64_t>())};
  auto &[result, logsumexp] = results;
  if (failed(result) || failed(logsumexp) ||
      failed(a.prepare(op.getLogsumexp() || result->getNumElements() > 0)))
    return failure();
  for (int64_t row = 0; row < a.numRows; ++row) {
    Weights weights = a.weigh(row);
    for (int64_t e = 0; e < a.width && !weights.seesNothing; ++e) {
      IntervalSum sum(a.precision);
      for (int64_t j = 0; j < a.numKeys; ++j)
        if (!weights.isHidden[j])
          sum.add(weights.p[j] * a.load(a.value, a.getFirstKey(row) + j, e));
      (sum.getTotal() / weights.total).store(*result, row * a.width + e);
    }
    if (op.getLogsumexp())
      getLogSumExp(a, weights).store(*logsumexp, row);
  }
  return frame.setResults(op, results);
}

static LogicalResult evaluateAttentionGrad(AttentionGradOp op, Frame &frame) {
  Attention a(op, frame);
  const Tensor &dy = *frame.get(op.getDy());
  if (failed(a.check()) || failed(a.require("dy", dy, a.getRowsShape(a.width))))
    return failure();
  std::vector<FailureOr<Tensor>> results;
  std::vector<std::vector<IntervalSum>> sums;
  for (auto [result, operand] : llvm::zip_equal(
           op.getResults(), std::array{&a.query, &a.key, &a.value})) {
    results.push_back(
        frame.allocate(op, getElementTypeOrSelf(result), operand->getShape()));
    if (failed(results.back()))
      return failure();
    sums.emplace_back(operand->getNumElements(), IntervalSum(a.precision));
  }

  if (failed(a.prepare(a.key.getNumElements() + a.value.getNumElements() > 0)))
    return failure();
  for (int64_t row = 0; row < a.numRows; ++row) {
    Weights weights = a.weigh(row);
    std::vector<Interval> dP = a.multiply(dy, row, a.value);
    IntervalSum overlap(a.precision);
    auto seen = llvm::filter_to_vector(
        llvm::seq(a.numKeys), [&](int64_t j) { return !weights.isHidden[j]; });
    for (int64_t j : seen) {
      if (!weights.seesNothing)
        weights.p[j] = weights.p[j] / weights.total;
      overlap.add(weights.p[j] * dP[j]);
    }
    Interval shift = overlap.getTotal();
    for (int64_t j : seen) {
      int64_t other = a.getFirstKey(row) + j;
      Interval dS = weights.p[j] * (dP[j] - shift) * a.scale;
      for (int64_t d = 0; d < a.depth; ++d) {
        sums[0][row * a.depth + d].add(dS * a.load(a.key, other, d));
        sums[1][other * a.depth + d].add(dS * a.load(a.query, row, d));
      }
      for (int64_t e = 0; e < a.width; ++e)
        sums[2][other * a.width + e].add(weights.p[j] * a.load(dy, row, e));
    }
  }
  for (auto [result, own] : llvm::zip_equal(results, sums))
    for (auto [position, sum] : llvm::enumerate(own))
      sum.getTotal().store(*result, static_cast<int64_t>(position));
  return frame.setResults(op, results);
}

void reference::addAttentionOps(OpTable &table) {
  table.add(evaluateAttention);
  table.add(evaluateAttentionGrad);
}
