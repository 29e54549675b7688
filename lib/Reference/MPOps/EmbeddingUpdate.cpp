// mp.embedding_bag_update. Each element is the exact value of its formula, with
// an allowance for the roundings.

#include "Batch.h"
#include "Random.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {
using Row = std::vector<Interval>;

class Update {
public:
  Update(EmbeddingBagUpdateOp op, const Batch &batch, Frame &frame)
      : op(op), batch(batch), frame(frame),
        step(op.getStep() ? frame.getInteger(op.getStep()) : 1) {
    for (Value parameter : op.getParameters())
      parameters.push_back(batch.getReal(parameter));
  }

  LogicalResult check() {
    // (C15)
    int64_t size = op.isRowwise() ? batch.numTableRows
                                  : frame.get(op.getTables())->getNumElements();
    for (Value state : op.getState())
      if (frame.get(state)->getNumElements() != size)
        return frame.fail(op) << "state must have " << size << " elements";
    // (C16)
    if (step < 1)
      return frame.fail(op) << "step must be 1 or more, but is " << step;
    return success();
  }

  void apply(const Batch::Table &table, int64_t row, Row g) {
    int64_t first = table.start + row * table.pitch;
    Row w;
    for (int64_t d = 0; d < table.width; ++d) {
      w.push_back(load(op.getTables(), first + d));
      g[d].precision = &batch.wide;
    }
    if (op.isRowwise() && !w.empty())
      applyRowwise(table.firstRow + row, w, g);
    for (int64_t d = 0; d < table.width; ++d)
      storeWeight(op.isRowwise() ? w[d] : applyToElement(first + d, w[d], g[d]),
                  first + d);
  }

private:
  /// A value that follows from the parameters, and that a kernel has to within
  /// `error` before it rounds.
  Interval constant(Real value, Real error = 0) const {
    return Interval::around(batch.wide, value, error).rounded();
  }
  /// `1 - x`, where a kernel has `x` to within 1 unit in the last place of f64.
  Interval complement(Real x) const {
    return constant(1 - x, 2 * std::numeric_limits<double>::epsilon() *
                               (1 + std::abs(x)));
  }
  Interval correction(Real beta) const {
    Interval one = Interval::exactly(batch.wide, 1);
    return one / complement(std::pow(beta, static_cast<Real>(step)));
  }

  Interval load(Value memref, int64_t position) const {
    return Interval::load(batch.wide, *frame.get(memref), position);
  }
  Interval storeState(unsigned which, int64_t position, const Interval &x) {
    x.store(frame.getState(op.getState()[which]), position);
    return x;
  }

  Interval applyToElement(int64_t position, const Interval &w,
                          const Interval &g) {
    Interval lr = constant(parameters[0]);
    if (op.getOptimizer() == Optimizer::Sgd)
      return w - lr * g;
    Interval m = load(op.getState()[0], position);
    if (op.getOptimizer() == Optimizer::Adagrad) {
      m = storeState(0, position, m + square(g));
      return w - lr * g / (root(m) + constant(parameters[1]));
    }
    Real b1 = parameters[1], b2 = parameters[2];
    Interval v = load(op.getState()[1], position);
    m = storeState(0, position, constant(b1) * m + complement(b1) * g);
    v = storeState(1, position, constant(b2) * v + complement(b2) * square(g));
    Interval scale = root(v * correction(b2)) + constant(parameters[3]);
    return w - lr * (m * correction(b1) / scale + constant(parameters[4]) * w);
  }

  void applyRowwise(int64_t position, Row &w, const Row &g) {
    bool isL2 = op.getOptimizer() == Optimizer::RowwiseAdagradL2;
    IntervalSum squares(batch.wide);
    for (auto [weight, gradient] : llvm::zip_equal(w, g))
      squares.add(square(isL2 ? gradient + constant(parameters[2]) * weight
                              : gradient));
    Interval m = storeState(
        0, position, load(op.getState()[0], position) + squares.getAverage());
    Interval a = constant(parameters[0]) / (root(m) + constant(parameters[1]));
    Interval keep = Interval::exactly(batch.wide, 1);
    if (isL2)
      keep = keep - a * constant(parameters[2]);
    if (op.getOptimizer() == Optimizer::RowwiseAdagradDecoupled)
      keep = complement(parameters[0] * parameters[2]);
    for (auto [weight, gradient] : llvm::zip_equal(w, g))
      weight = keep * weight - a * gradient;
  }

  // An interval around 0 would otherwise have a square, or a root, below it.
  static Interval withoutNegatives(Interval x) {
    if (x.value >= 0 && !x.isUnbounded())
      x.low = std::max<Real>(x.low, 0);
    return x;
  }
  static Interval square(const Interval &x) { return withoutNegatives(x * x); }
  static Interval root(const Interval &x) {
    return squareRoot(withoutNegatives(x));
  }

  void storeWeight(const Interval &w, int64_t position) {
    Tensor &tables = frame.getState(op.getTables());
    if (!op.getSeed())
      return w.store(tables, position);
    RandomDraws draws(RandomDraws(frame.getInteger(op.getSeed())).getKey() +
                      step);
    Tensor unrounded =
        llvm::cantFail(Tensor::create(batch.operands.getWideType(), {}));
    w.store(unrounded, 0);
    applyMonotonic(Element::load(unrounded, 0), [&](const APFloat &value) {
      return roundStochastically(tables.getSemantics(), value,
                                 draws.at(position));
    }).store(tables, position);
  }

  EmbeddingBagUpdateOp op;
  const Batch &batch;
  Frame &frame;
  int64_t step;
  SmallVector<Real> parameters;
};
} // namespace

static LogicalResult evaluateUpdate(EmbeddingBagUpdateOp op, Frame &frame) {
  Batch batch(BagOperands(op), frame);
  Update update(op, batch, frame);
  if (failed(batch.read()) || failed(update.check()))
    return failure();
  FailureOr<Batch::Gradients> gradients =
      batch.sumGradients(frame.getInteger(op.getMaxWidth()));
  if (failed(gradients))
    return failure();
  for (const auto &[key, gradient] : *gradients)
    update.apply(batch.tables[key.first], key.second, gradient);
  return success();
}

void reference::addEmbeddingUpdateOp(OpTable &table) {
  table.add(evaluateUpdate);
}
