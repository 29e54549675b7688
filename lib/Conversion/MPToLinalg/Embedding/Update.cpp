// The labels (C15) and (C16) are those of EmbeddingOps.td.

#include "Update.h"

#include "Runs.h"
#include "mp/Support/FloatConversion.h"
#include "mp/Support/Random.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

class UpdateEmitter {
public:
  /// Emits the checks, and all that is the same for every row.
  UpdateEmitter(const Bags &bags, EmbeddingBagUpdateOp op)
      : e(bags.e), op(op), wide(bags.getWideType()),
        storage(cast<FloatType>(getElementTypeOrSelf(op.getTables()))) {
    // (C15)
    if (op.isRowwise()) {
      Index size = e.dim(op.getState().front(), 0);
      bags.require(equal(size, bags.numTableRows),
                   {"the optimizer's state must have ", bags.numTableRows,
                    " elements, but has ", size});
    }
    // (C16)
    if (Value step = op.getStep())
      bags.require(e.toIndex(step) > 0,
                   {"the step counts from 1, but is ", step});
    if (op.getSeed() && storage != wide)
      randomKey = buildRandomKey(
          e, arith::AddIOp::create(e, buildRandomKey(e, op.getSeed()),
                                   op.getStep()));
    readParameters();
  }

  /// `gradient` is a row of `acc`.
  void emit(const Run &run, Index laterRow, Value gradient) {
    const Feature &feature = run.feature;
    Index first = feature.start + run.row * feature.width;
    Index later = feature.start + laterRow * feature.width;
    SmallVector<Value> arrays = {op.getTables()};
    if (!op.isRowwise())
      llvm::append_range(arrays, op.getState());
    SmallVector<Value> rows;
    for (Value array : arrays)
      rows.push_back(buildRow(e, array, first, feature.width));
    RowFactors factors = {lr, keep};
    if (op.isRowwise())
      factors = updateRowState(run, laterRow, gradient, rows.front());

    mapRow(e, gradient, rows, [&](Index d, ValueRange elements) {
      for (Value array : arrays)
        prefetch(e, array, later + d, /*forWrite=*/true);
      auto x = llvm::map_to_vector(
          elements, [&](Value element) { return Float(e, element).to(wide); });
      SmallVector<Float> next =
          step(factors, x[0], x[1], ArrayRef(x).drop_front(2));
      SmallVector<Value> stored = {roundWeight(next.front(), first + d)};
      for (Float state : llvm::drop_begin(next))
        stored.push_back(state.to(e.getF32Type()));
      return stored;
    });
  }

private:
  /// `W = keep * W - rate * g`, where `keep` may be null.
  struct RowFactors {
    Value rate, keep;
  };

  /// What Adam needs of one of its betas.
  struct Moment {
    Value beta, complement, correction;
  };

  void readParameters() {
    auto given = llvm::map_to_vector(
        op.getParameters(), [&](Value value) { return Float(e, value); });
    Float one = given[0].constant(1);
    lr = given[0].to(wide);
    if (op.getOptimizer() == Optimizer::Adam) {
      Value step = arith::SIToFPOp::create(e, e.getF64Type(), op.getStep());
      for (Float beta : ArrayRef(given).slice(1, 2))
        moments.push_back(
            {beta.to(wide), (one - beta).to(wide),
             (one / (one - math::PowFOp::create(e, beta, step))).to(wide)});
      given.erase(given.begin() + 1, given.begin() + 3);
    }
    if (given.size() > 1)
      eps = given[1].to(wide);
    if (given.size() > 2)
      decay = given[2].to(wide);
    if (op.getOptimizer() == Optimizer::RowwiseAdagradDecoupled)
      keep = (one - given[0] * given[2]).to(wide);
  }

  RowFactors updateRowState(const Run &run, Index laterRow, Value gradient,
                            Value weights) {
    bool isL2 = op.getOptimizer() == Optimizer::RowwiseAdagradL2;
    Value state = op.getState().front();
    Index at = run.feature.firstRow + run.row;
    prefetch(e, state, run.feature.firstRow + laterRow, /*forWrite=*/true);
    Float squares(
        e, sumRow(e, wide, {gradient, weights}, [&](Index, ValueRange x) {
          Float q = Float(e, x[0]).to(wide);
          if (isL2)
            q = q + Float(e, decay) * Float(e, x[1]).to(wide);
          return q * q;
        }));
    Float m = Float(e, e.load(state, at)).to(wide) +
              squares / Float::fromIndex(wide, max(run.feature.width, 1));
    storeElement(e, m.to(e.getF32Type()), state, at);
    Float rate = Float(e, lr) / (m.sqrt() + eps);
    return {rate, isL2 ? rate.constant(1) - rate * decay : keep};
  }

  /// One element's new weight, and then its new state.
  SmallVector<Float> step(RowFactors factors, Float g, Float w,
                          ArrayRef<Float> state) {
    if (op.getOptimizer() == Optimizer::Adagrad) {
      Float m = state[0] + g * g;
      return {w - g * lr / (m.sqrt() + eps), m};
    }
    if (op.getOptimizer() == Optimizer::Adam) {
      Float m = state[0] * moments[0].beta + g * moments[0].complement;
      Float v = state[1] * moments[1].beta + g * g * moments[1].complement;
      Float scale = (v * moments[1].correction).sqrt() + eps;
      return {w - (m * moments[0].correction / scale + w * decay) * lr, m, v};
    }
    return {(factors.keep ? w * factors.keep : w) - g * factors.rate};
  }

  Value roundWeight(Float w, Index position) {
    if (!randomKey)
      return w.to(storage);
    FloatConversion conversion{
        .rounding = FloatRounding::Stochastic,
        .draw = buildRandomDraw(e, randomKey,
                                e.convertInteger(position, e.getI64Type()))};
    return conversion.emit(e, w, storage);
  }

  Emitter &e;
  EmbeddingBagUpdateOp op;
  FloatType wide, storage;
  /// In `wide`. Those that the optimizer lacks are null.
  Value lr, eps, decay, keep;
  SmallVector<Moment, 2> moments;
  Value randomKey;
};

} // namespace

void mp::emitUpdate(const Bags &bags, EmbeddingBagUpdateOp op) {
  Emitter &e = bags.e;
  Index maxWidth = e.index(op.getMaxWidth());
  UpdateEmitter update(bags, op);
  Runs runs(bags, maxWidth);
  runs.forEach([&](const Run &run) {
    Value gradient = buildRow(e, e.allocate(bags.acc, maxWidth), e.index(0),
                              run.feature.width);
    runs.sumInto(run, gradient);
    update.emit(run, runs.getLaterRow(run), gradient);
  });
}

Index mp::emitRowsGradient(const Bags &bags, Index maxWidth, Value rows,
                           Value sums) {
  Emitter &e = bags.e;
  auto finish = [&](Index i, Index table, Index row, Index width) {
    storeElement(e, table, rows, {i, e.index(0)});
    storeElement(e, row, rows, {i, e.index(1)});
    Value zero = e.floatConstant(bags.acc, 0);
    fillRow(e, buildRow(e, sums, {i, width}, maxWidth - width),
            [&](Index) { return zero; });
  };
  Runs runs(bags, maxWidth);
  runs.forEach([&](const Run &run) {
    Index width = run.feature.width;
    runs.sumInto(run, buildRow(e, sums, {run.number, e.index(0)}, width));
    finish(run.number, run.feature.table, run.row, width);
  });
  Index count = runs.getCount();
  parallelLoop(e, bags.numIndices - count, /*cost=*/512, [&](Index i) {
    finish(count + i, e.index(-1), e.index(-1), e.index(0));
  });
  return count;
}
