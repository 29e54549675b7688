// The bounds of attention. docs/numerics.md derives each constant.

#include "Describe.h"

#include "mp/Dialect/MP/IR/AttentionOperands.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::numerics;

/// Errors of second order fit into the constants while each of first order is
/// at most this.
constexpr long double kSmall = 0x1p-9L;

namespace {

class Attention {
public:
  /// The sums that were recorded have several lengths, so they give way to one
  /// order, which covers all over the keys.
  Attention(const AttentionOperands &a, OpContract &contract)
      : contract(contract), type(a.acc), acc(type) {
    for (const Summation &order : contract.orders) {
      ignoresBatch &= order.when == SumCondition::Always;
      usesTensorCores |= order.arithmetic == Arithmetic::TensorCores;
    }
    Summation overKeys;
    overKeys.stages = {{SumShape::Any, SumItems::KeyTiles, {}}};
    contract.orders = {overKeys};
    contract.accumulator = type;
    contract.length = getStaticLength(getSizes(a.key)[a.getLengthDim()]);
    contract.roundings.push_back({"each step of the formula", type});
    if (usesTensorCores)
      contract.roundings.push_back(
          {"each step of the tensor cores", type, "hardware"});
  }

  void describe(AttentionOp op) {
    Formula keys = Formula::length();
    start("result", 2, " * V")
        .add((3 * keys + 32) * acc.unit, "V")
        .add((2 * keys + 2) * acc.underflow)
        .define("V", "the greatest magnitude in the column of the values, "
                     "over the keys that are not hidden")
        .requireAtMost("K * V", acc.largest / 2)
        .narrow(type, getElementTypeOrSelf(op.getResult()))
        .finish(ignoresBatch);
    if (op.getLogsumexp())
      start("logsumexp", 1, "")
          .add((2 * keys + 24) * acc.unit)
          .add(acc.unit, "Y")
          .finish(ignoresBatch);
  }

  void describe(AttentionGradOp op) {
    for (auto [name, result] : llvm::zip_equal(
             std::array{"dquery", "dkey", "dvalue"}, op.getResults()))
      addGradient(contract, name, getElementTypeOrSelf(result));
  }

private:
  /// A bound with `times` the error of the scores, multiplied by `factor`.
  Bound start(StringRef result, int times, const std::string &factor) {
    std::string ofScores = usesTensorCores ? "((1.5 * D + 24) * R * S + M)"
                                           : "((D + 1) * R * S + M)";
    Bound bound(contract, result);
    bound.add(1.02L * Formula(times * acc.unit), ofScores + factor)
        .define("K", "the number of keys")
        .define("D", "the width of a query")
        .define("R", "the magnitude of the scale")
        .define("S", "the greatest sum of |query| |key| over the keys that are "
                     "not hidden")
        .define("M", "the magnitude of the greatest score")
        .requireAtMost(ofScores, kSmall / acc.unit)
        .requireAtMost(Formula::length(), kSmall / acc.unit / 2)
        .requireAtMost("S", acc.largest / 2)
        .requireAtMost("D * R", 0x1p96L);
    if (usesTensorCores)
      bound.note("In S, a subnormal factor counts as the smallest normal one.");
    return bound;
  }

  OpContract &contract;
  Type type;
  FloatFormat acc;
  bool ignoresBatch = true, usesTensorCores = false;
};

} // namespace

bool numerics::describeAttention(Operation *op, OpContract &contract) {
  if (auto attention = dyn_cast<AttentionOp>(op))
    Attention(AttentionOperands(attention), contract).describe(attention);
  else if (auto gradient = dyn_cast<AttentionGradOp>(op))
    Attention(AttentionOperands(gradient), contract).describe(gradient);
  return isa<AttentionOp, AttentionGradOp>(op);
}
