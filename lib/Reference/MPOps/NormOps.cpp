// The norms, softmax and their gradients. A kernel chooses the order of its
// sums, so each element is the formula's exact value with an allowance.

#include "Rows.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {

struct Statistics {
  Interval mean, variance;
  /// The `d - c` of the formula.
  Row centered;
};
} // namespace

// Intervals alone would lose the point of the formula: that `c` cancels the
// error of `m`, whatever that is. So this bounds by hand what is left. With
// z = x - mean, and `m` off by at most `drift`, |d| is at most |z| + drift. The
// errors of `c` and `avg(d * d)` are relative to that, and not to |x|.
static Statistics center(const Rows &rows, const Row &x) {
  const Precision &precision = rows.precision;
  auto average = [&](function_ref<Real(int64_t)> term) {
    Real total = 0;
    for (int64_t n = 0; n < rows.numColumns; ++n)
      total += term(n);
    return total / static_cast<Real>(rows.numColumns);
  };
  auto square = [](Real a) { return a * a; };

  // `Real` is not much wider than f64, so it needs the correction too.
  Real m = average([&](int64_t n) { return x[n].value; });
  Real c = average([&](int64_t n) { return x[n].value - m; });
  auto z = [&](int64_t n) { return x[n].value - m - c; };
  Real variance = average([&](int64_t n) { return square(z(n)); });
  auto withRadius = [&](Real radius) {
    auto around = [&](Real value) {
      return Interval::around(precision, value, radius);
    };
    return Statistics{around(m + c), around(variance),
                      rows.generate([&](int64_t n) { return around(z(n)); })};
  };
  if (llvm::any_of(x, std::mem_fn(&Interval::isUnbounded)))
    return withRadius(kUnbounded);
  if (std::isnan(variance))
    return withRadius(0);

  // The allowances of x move the mean, and each z.
  Real meanMoved = average([&](int64_t n) { return x[n].getRadius(); });
  auto moved = [&](int64_t n) { return x[n].getRadius() + meanMoved; };

  // A term of an average is rounded twice as the square of d, once as a
  // product, in the sum, once in N itself and once in the division.
  Real growth = precision.getGrowthOfSum(rows.numColumns, rows.depth + 5);
  Real underflow = 2 * precision.limits.smallest;
  Real size = average([&](int64_t n) { return x[n].getMagnitude(); });
  Real drift = growth * size + underflow;
  auto d = [&](int64_t n) { return std::abs(z(n)) + moved(n) + drift; };
  Real squares = average([&](int64_t n) { return square(d(n)); });
  if (std::max(size, squares) * (1 + growth) * rows.numColumns >
      precision.limits.largest)
    return withRadius(kUnbounded);

  Real errorOfC = growth * average(d) + underflow;
  Real errorOfSquares = growth * squares + underflow;
  Real errorOfExcess = errorOfC * (2 * drift + errorOfC) +
                       precision.unit * square(drift + errorOfC) + underflow;
  Real varianceMoved = average(
      [&](int64_t n) { return moved(n) * (2 * std::abs(z(n)) + moved(n)); });
  auto round = [&](Real value, Real radius) {
    return Interval::around(precision, value, radius).rounded();
  };
  return {
      round(m + c, meanMoved + errorOfC),
      greaterOf(round(variance, varianceMoved + errorOfSquares + errorOfExcess),
                rows.constant(0)),
      rows.generate([&](int64_t n) {
        return round(z(n), moved(n) + precision.unit * d(n) + errorOfC);
      })};
}

static LogicalResult evaluateLayerNorm(LayerNormOp op, Frame &frame) {
  Rows rows(op, op.getX(), Along::Trailing, frame);
  if (!rows.hasEpsilon(op.getMixedEpsilon()) ||
      !rows.hasColumns("weight", op.getWeight()) ||
      !rows.hasColumns("bias", op.getBias()) || !rows.addElements(op.getY()))
    return failure();
  if (rows.countFilledRows() == 0 && op.getMean().use_empty() &&
      op.getVariance().use_empty())
    return rows.finish();
  if (!rows.addRows(op.getMean()) || !rows.addRows(op.getVariance()))
    return failure();

  for (int64_t row = 0; row < rows.numRows; ++row) {
    Statistics statistics = center(rows, rows.loadRow(op.getX(), row));
    Interval r = rows.reciprocalRoot(statistics.variance);
    Row y = rows.scale(statistics.centered * r, op.getWeight());
    if (op.getBias())
      y = y + rows.loadColumns(op.getBias());
    rows.storeRow(op.getY(), row, y);
    rows.store(op.getMean(), row, statistics.mean);
    rows.store(op.getVariance(), row, statistics.variance);
  }
  return rows.finish();
}

static LogicalResult evaluateLayerNormGrad(LayerNormGradOp op, Frame &frame) {
  Rows rows(op, op.getX(), Along::Trailing, frame);
  if (!rows.hasEpsilon(op.getMixedEpsilon()) ||
      !rows.hasElements("dy", op.getDy()) ||
      !rows.hasRows("mean", op.getMean()) ||
      !rows.hasRows("variance", op.getVariance()) ||
      !rows.hasColumns("weight", op.getWeight()) ||
      !rows.addElements(op.getDx()) || !rows.addColumns(op.getDweight()) ||
      !rows.addColumns(op.getDbias()))
    return failure();

  for (int64_t row = 0; row < rows.countFilledRows(); ++row) {
    Row dy = rows.loadRow(op.getDy(), row), x = rows.loadRow(op.getX(), row);
    Interval mean = rows.load(op.getMean(), row);
    Interval r = rows.reciprocalRoot(rows.load(op.getVariance(), row));
    Row h = (x - mean) * r, u = rows.scale(dy, op.getWeight());
    Interval shift = rows.average(u), slope = rows.average(u * h);
    rows.storeRow(op.getDx(), row, r * (u - shift - h * slope));
    rows.accumulate(op.getDweight(), dy * h);
    rows.accumulate(op.getDbias(), dy);
  }
  return rows.finish();
}

/// The `r` of mp.rms_norm.
static Interval getInverseRms(const Rows &rows, const Row &x) {
  Interval squares = rows.average(x * x);
  // An interval does not know that a square is never negative.
  if (!squares.isNaN())
    squares = greaterOf(squares, rows.constant(0));
  return rows.reciprocalRoot(squares);
}

static LogicalResult evaluateRmsNorm(RmsNormOp op, Frame &frame) {
  Rows rows(op, op.getX(), Along::Trailing, frame);
  if (!rows.hasEpsilon(op.getMixedEpsilon()) ||
      !rows.hasColumns("weight", op.getWeight()) ||
      !rows.addElements(op.getY()))
    return failure();

  for (int64_t row = 0; row < rows.countFilledRows(); ++row) {
    Row x = rows.loadRow(op.getX(), row);
    Interval r = getInverseRms(rows, x);
    rows.storeRow(op.getY(), row, rows.scale(x * r, op.getWeight()));
  }
  return rows.finish();
}

static LogicalResult evaluateRmsNormGrad(RmsNormGradOp op, Frame &frame) {
  Rows rows(op, op.getX(), Along::Trailing, frame);
  if (!rows.hasEpsilon(op.getMixedEpsilon()) ||
      !rows.hasElements("dy", op.getDy()) ||
      !rows.hasColumns("weight", op.getWeight()) ||
      !rows.addElements(op.getDx()) || !rows.addColumns(op.getDweight()))
    return failure();

  for (int64_t row = 0; row < rows.countFilledRows(); ++row) {
    Row dy = rows.loadRow(op.getDy(), row), x = rows.loadRow(op.getX(), row);
    Interval r = getInverseRms(rows, x);
    Row h = x * r, u = rows.scale(dy, op.getWeight());
    Interval slope = r * rows.average(u * x);
    rows.storeRow(op.getDx(), row, r * (u - h * slope));
    rows.accumulate(op.getDweight(), dy * h);
  }
  return rows.finish();
}

static LogicalResult evaluateSoftmax(SoftmaxOp op, Frame &frame) {
  Rows rows(op, op.getX(), Along::Axis, frame);
  if (!rows.addElements(op.getY()))
    return failure();

  for (int64_t row = 0; row < rows.countFilledRows(); ++row) {
    Row x = rows.loadRow(op.getX(), row);
    Interval greatest = rows.constant(-std::numeric_limits<Real>::infinity());
    for (const Interval &element : x)
      greatest = greaterOf(greatest, element);
    Row e = rows.generate(
        [&](int64_t n) { return expOfDifference(x[n], greatest); });
    Interval r = rows.constant(1) / rows.sum(e).getTotal();
    rows.storeRow(op.getY(), row, e * r);
  }
  return rows.finish();
}

static LogicalResult evaluateSoftmaxGrad(SoftmaxGradOp op, Frame &frame) {
  Rows rows(op, op.getY(), Along::Axis, frame);
  if (!rows.hasElements("dy", op.getDy()) || !rows.addElements(op.getDx()))
    return failure();

  for (int64_t row = 0; row < rows.countFilledRows(); ++row) {
    Row dy = rows.loadRow(op.getDy(), row), y = rows.loadRow(op.getY(), row);
    Interval dot = rows.sum(dy * y).getTotal();
    rows.storeRow(op.getDx(), row, y * (dy - dot));
  }
  return rows.finish();
}

void reference::addNormOps(OpTable &table) {
  table.add(evaluateLayerNorm);
  table.add(evaluateLayerNormGrad);
  table.add(evaluateRmsNorm);
  table.add(evaluateRmsNormGrad);
  table.add(evaluateSoftmax);
  table.add(evaluateSoftmaxGrad);
}
