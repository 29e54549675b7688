// The bounds of float products, and of the sums of linalg from elsewhere.

#include "Describe.h"

#include "mp/Analysis/Sums/SumOfProducts.h"
#include "mp/Analysis/Sums/SumStep.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::numerics;

/// What a smooth activation is off by, in roundings of the magnitude of its
/// input.
constexpr long double kActivationRoundings = 16;

Bound &Bound::activate(std::optional<Activation> activation, Type type) {
  if (!isSmooth(activation))
    return *this;
  FloatFormat format(type);
  Formula own = Formula(kActivationRoundings) * format.unit;
  op.roundings.push_back({"each step of the activation", type});
  return scale(kMaxActivationSlope + own)
      .add(own, "S")
      .add(4 * format.underflow);
}

template <typename Op>
static void describeProduct(Op op, int64_t length,
                            std::optional<Activation> activation,
                            OpContract &contract) {
  Type type = contract.accumulator = op.getAcc();
  contract.length = getStaticLength(length);
  Terms terms = Terms::ofProducts(type, getValueType(op->getOperand(0)),
                                  getValueType(op->getOperand(1)));
  terms.hasAddend = op.getBias() != nullptr;
  addSumRoundings(contract, terms);

  Bound bound(contract, "result");
  bound.addSum(terms)
      .define("K", "the number of products")
      .define("S", Twine("the sum of the magnitudes of the products") +
                       (terms.hasAddend ? " and the bias" : ""));
  if (isSmooth(activation))
    type = getRealType(type);
  bound.activate(activation, type)
      .narrow(type, op.getType().getElementType())
      .finish();
}

static bool startsFromZero(Value init) {
  auto fill = init.getDefiningOp<linalg::FillOp>();
  return matchPattern(fill ? fill.getInputs().front() : init, m_AnyZeroFloat());
}

static void describeSum(linalg::LinalgOp op, const SumStep &step, Value init,
                        StringRef name, OpContract &contract) {
  Type acc = contract.accumulator = step.factors.front().getType();
  SmallVector<int64_t> sizes;
  for (auto [size, iterator] :
       llvm::zip_equal(op.getStaticLoopRanges(), op.getIteratorTypesArray()))
    if (linalg::isReductionIterator(iterator))
      sizes.push_back(size);
  contract.length = getStaticLength(sizes);

  Terms terms = Terms::ofValues(acc);
  bool product = step.factors.size() == 2;
  if (product) {
    // A back end may find scales in the op that made a factor.
    bool isScaled =
        llvm::any_of(contract.orders, std::mem_fn(&Summation::scalesParts));
    auto getType = [&](Value factor) {
      return isScaled ? acc : stripFloatExtensions(factor).getType();
    };
    terms = Terms::ofProducts(acc, getType(step.factors[0]),
                              getType(step.factors[1]));
  }
  terms.hasAddend = !startsFromZero(init);
  addSumRoundings(contract, terms);
  Bound bound(contract, name);
  bound.addSum(terms)
      .define("K", "the number of terms")
      .define("S", Twine("the sum of the magnitudes of the terms") +
                       (terms.hasAddend ? " and the initial value" : ""));
  auto isRead = [](Value v) {
    return isa<BlockArgument>(stripFloatExtensions(v));
  };
  if (!llvm::all_of(step.factors, isRead))
    bound.note(Twine("The ") + (product ? "factors" : "terms") +
               " that the body computes count as exact.");
  // The order of linalg's sums may follow the static sizes.
  bound.finish(/*ignoresBatch=*/false);
}

static bool describeLinalg(linalg::LinalgOp op, OpContract &contract) {
  if (op.getNumReductionLoops() == 0 ||
      llvm::none_of(op.getBlock()->getOperations(),
                    llvm::IsaPred<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                                  math::FmaOp>))
    return false;
  auto steps =
      llvm::map_to_vector(op.getDpsInitsMutable(), [&](OpOperand &init) {
        return SumStep::match(op.getMatchingBlockArgument(&init),
                              op.getMatchingYieldValue(&init)->get());
      });
  // The records of an op do not say which of its sums they are for.
  if (llvm::count_if(steps, [](const auto &step) { return step.has_value(); }) >
      1) {
    addUnbounded(contract, "result", "The reduction has several sums.");
    return true;
  }
  for (auto [i, step, init] : llvm::enumerate(steps, op.getDpsInits())) {
    std::string name =
        steps.size() == 1 ? "result" : "result " + std::to_string(i);
    if (step && isStorageFloat(step->factors.front().getType()))
      describeSum(op, *step, init, name, contract);
    else
      addUnbounded(contract, name, "The reduction is not a plain sum.");
  }
  return true;
}

bool numerics::describeContraction(Operation *op, OpContract &contract) {
  if (auto sum = dyn_cast<linalg::LinalgOp>(op))
    return describeLinalg(sum, contract);
  if (auto matmul = dyn_cast<MatmulOp>(op))
    describeProduct(matmul, MatmulOperands(matmul).getK(), {}, contract);
  else if (auto linear = dyn_cast<LinearOp>(op))
    describeProduct(linear, linear.getK(), linear.getActivation(), contract);
  else if (auto conv = dyn_cast<ConvOp>(op); conv && !conv.sumsIntegers())
    describeProduct(conv, conv.getK(), conv.getActivation(), contract);
  else if (isa<linalg::SoftmaxOp>(op))
    addUnbounded(contract, "result",
                 "No bound is derived: mp.softmax has one.");
  else
    return false;
  return true;
}
