// The bounds of the norms and softmax. docs/numerics.md derives each constant.

#include "Describe.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::numerics;

/// Errors of second order fit into the constants while those of first order are
/// at most this.
constexpr long double kSmall = 0x1p-8L;

static std::optional<int64_t> countElements(const RowSignature &signature,
                                            Per per) {
  RankedTensorType type = signature.getLeader().getType();
  return getStaticLength(
      llvm::map_to_vector(signature.getDims(per),
                          [&](int64_t dim) { return type.getDimSize(dim); }));
}

namespace {

class Norms {
public:
  Norms(const RowSignature &signature, OpContract &contract)
      : contract(contract), type(signature.acc), acc(type),
        depth(getDepth(contract.orders)) {
    contract.accumulator = type;
    contract.length = countElements(signature, Per::Column);
    contract.roundings.push_back({"each step of the formula", type});
  }

  void describe(LayerNormOp op) {
    Formula gamma = expm1((depth + 5) * acc.unit);
    std::string amplifier =
        "(1 + " + (2 * gamma).formatFactor(contract.length) + " * C)";
    std::string squared = amplifier + "**2";
    auto start = [&](StringRef result) {
      Bound bound = startNorm(result, "K * V * " + squared);
      bound.define("V", "the exact variance plus epsilon")
          .define("C", "the condition number sqrt(avg(x * x) / V)")
          .requireAtMost(gamma.formatFactor(contract.length) + " * " + squared,
                         kSmall);
      return bound;
    };
    Bound y = start("y");
    y.add(0.52L * gamma + Formula(8) * acc.unit, squared + " * H")
        .add(1.02L * gamma, amplifier + " * W")
        .add(op.getBias() ? acc.unit : 0, "Y")
        .add(2 * acc.underflow)
        .define("H", "the magnitude of the exact result without its bias")
        .requireAtMost("H + Y", acc.largest / 2);
    finish(y, op.getY());
    start("mean")
        .add(1.01L * gamma, amplifier + " * sqrt(V)")
        .add(acc.unit, "Y")
        .finish();
    start("variance")
        .add(1.01L * gamma + 2 * acc.unit, squared + " * V")
        .finish();
  }

  void describe(RmsNormOp op) {
    Bound y = startNorm("y", "K * V");
    y.add(expm1((0.5L * depth + 7) * acc.unit), "Y")
        .add(2 * acc.underflow, "W")
        .add(acc.underflow)
        .define("V", "the exact avg(x * x) plus epsilon")
        .requireAtMost(depth * acc.unit, kSmall)
        .requireAtMost("Y", acc.largest / 2)
        .note("The condition number is 1.");
    finish(y, op.getY());
  }

  void describe(SoftmaxOp op) {
    Bound y(contract, "y");
    y.add(expm1((depth + log(Formula::length()) + 11) * acc.unit), "Y")
        .add(1.01L * Formula(acc.unit), "D * Y")
        .add(2 * acc.smallestNormal)
        .define("K", "the length of a row")
        .define("D", "the condition number max(x) - x, or 0 where x is -inf")
        .requireAtMost(depth * acc.unit, kSmall);
    finish(y, op.getY());
  }

private:
  /// `squares` bounds the sum of squares that the kernel forms.
  Bound startNorm(StringRef result, const std::string &squares) {
    Bound bound(contract, result);
    bound.define("K", "the length of a row")
        .define("W", "the magnitude of the weight, or 1")
        .require("V >= " + formatRoundedUp(8 * acc.smallestNormal))
        .requireAtMost(squares, acc.largest / 4);
    return bound;
  }

  void finish(Bound &bound, Value result) {
    bound.narrow(type, getElementTypeOrSelf(result)).finish();
  }

  OpContract &contract;
  Type type;
  FloatFormat acc;
  Formula depth;
};

} // namespace

static void describeGradients(const RowSignature &signature,
                              OpContract &contract) {
  for (const RowTensor &result : signature.results)
    addGradient(contract, result.name, result.getType().getElementType(),
                /*ignoresBatch=*/result.per == Per::Element);
}

bool numerics::describeNorm(Operation *op, OpContract &contract) {
  auto rowOp = dyn_cast<RowOpInterface>(op);
  if (!rowOp)
    return false;
  RowSignature signature = rowOp.getSignature();
  Norms norms(signature, contract);
  TypeSwitch<Operation *>(op)
      .Case<LayerNormOp, RmsNormOp, SoftmaxOp>(
          [&](auto typed) { norms.describe(typed); })
      .Default([&](Operation *) { describeGradients(signature, contract); });
  return true;
}
