// The bounds of pooling and of its gradients.

#include "Describe.h"

#include "mp/Dialect/MP/IR/BagOperands.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::numerics;

/// `values`, each times its weight if there are any.
static Terms getTerms(const BagOperands &bags, Type values) {
  return bags.weights ? Terms::ofProducts(bags.acc, values,
                                          getElementTypeOrSelf(bags.weights))
                      : Terms::ofValues(bags.acc);
}

static void describe(EmbeddingBagOp op, const BagOperands &bags,
                     OpContract &contract) {
  Type type = bags.format ? Float32Type::get(op.getContext())
                          : getElementTypeOrSelf(bags.tables);
  Bound bound(contract, "result");
  if (bags.format) {
    contract.roundings.push_back({"each element of a table", type});
    bound.note("The f32 value of an element of a table counts as exact.");
  }
  if (bags.pooling == Pooling::None) {
    contract.orders.clear();
    return bound.narrow(type, op.getType().getElementType()).finish();
  }

  // The op's definition fixes the order, and tests compare its bits.
  contract.orders = {Summation::inBlocks(bags.acc)};
  Terms terms = getTerms(bags, type);
  addSumRoundings(contract, terms);
  bound.addSum(terms).define("K", "the length of the bag");
  type = bags.acc;
  if (bags.pooling == Pooling::Mean) {
    type = bags.getWideType();
    FloatFormat wide(type);
    // The length is rounded too.
    Formula division = expm1(2 * wide.unit);
    bound.scale(1 + division)
        .add(division, "Y")
        .add(wide.underflow)
        .define("S", "the mean of the magnitudes of the terms")
        .requireAtMost("K * (S + error)", terms.acc.largest);
    contract.roundings.push_back({"the division", type});
  } else {
    bound.define("S", "the sum of the magnitudes of the terms");
  }
  bound.narrow(type, op.getType().getElementType()).finish();
}

static void describe(EmbeddingBagWeightsGradOp op, const BagOperands &bags,
                     OpContract &contract) {
  // Clamping can give a gradient all the digits of `acc`.
  Terms terms =
      Terms::ofProducts(bags.acc, bags.acc, getElementTypeOrSelf(bags.tables));
  addSumRoundings(contract, terms);
  Bound(contract, "result")
      .addSum(terms)
      .define("K", "the width of the table")
      .define("S", "the sum of the magnitudes of the products")
      .narrow(bags.acc, op.getType().getElementType())
      .finish();
}

static Terms getGradientTerms(const BagOperands &bags) {
  return bags.weights || bags.pooling == Pooling::Mean
             ? Terms::ofProducts(bags.acc, bags.acc, bags.acc)
             : Terms::ofValues(bags.acc);
}

static void describe(EmbeddingBagRowsGradOp, const BagOperands &bags,
                     OpContract &contract) {
  Terms terms = getGradientTerms(bags);
  addSumRoundings(contract, terms);
  Bound bound(contract, "sums");
  bound.addSum(terms)
      .define("K", "the number of positions that read the row")
      .define("S", "the sum of the magnitudes of the terms");
  if (bags.pooling == Pooling::Mean)
    bound.note("The rounded 1 / length counts as exact.");
  bound.finish(/*ignoresBatch=*/false);
}

static void describe(EmbeddingBagUpdateOp op, const BagOperands &bags,
                     OpContract &contract) {
  contract.orders = {Summation::inBlocks(bags.getWideType())};
  addSumRoundings(contract, getGradientTerms(bags));
  contract.roundings.push_back({"each step of the update", bags.getWideType()});
  contract.roundings.push_back({"tables", getElementTypeOrSelf(bags.tables),
                                op.getSeed() ? "stochastic" : "nearest_even"});
  addUnbounded(contract, "tables",
               "No bound is derived for an optimizer's step. Its gradient has "
               "that of mp.embedding_bag_rows_grad.");
}

bool numerics::describeEmbedding(Operation *op, OpContract &contract) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<EmbeddingBagOp, EmbeddingBagWeightsGradOp, EmbeddingBagRowsGradOp,
            EmbeddingBagUpdateOp>([&](auto typed) {
        BagOperands bags(typed);
        contract.accumulator = bags.acc;
        contract.index = bags.indexType;
        describe(typed, bags, contract);
        return true;
      })
      .Default(false);
}
