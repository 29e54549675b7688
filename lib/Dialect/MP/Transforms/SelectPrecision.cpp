// The mp-select-precision pass.

#include "mp/Transforms/Passes.h"

#include "WeightErrors.h"
#include "mp/Analysis/Numerics/Contract.h"
#include "mp/Analysis/Numerics/SumError.h"
#include "mp/Analysis/RangeAnalysis.h"
#include "mp/Dialect/MP/IR/Constants.h"
#include "mp/Dialect/MP/IR/ConvOperands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <deque>

namespace mlir::mp {
#define GEN_PASS_DEF_SELECTPRECISIONPASS
#include "mp/Transforms/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using Real = long double;

constexpr Real kNoBound = std::numeric_limits<Real>::infinity();

/// Leaves out the padding, which adds the same share to every type.
static int64_t countBitsOfRow(PackedType type, int64_t sizeOfK) {
  int64_t group = type.getGroupSize();
  int64_t scales = group > 0 ? llvm::divideCeilSigned(sizeOfK, group)
                             : int64_t{type.hasScales()};
  return sizeOfK * type.getElementType().getIntOrFloatBitWidth() + 32 * scales;
}

/// The types smaller than `current`, the smallest first, and then `current`.
static SmallVector<PackedType> listTypes(PackedType current, int64_t sizeOfK) {
  Builder b(current.getContext());
  SmallVector<PackedType> types;
  auto add = [&](Type storage, PanelLayout layout, int64_t group) {
    auto type = PackedType::get(b.getContext(), current.getShape(), storage,
                                layout, /*isUnsigned=*/false, group);
    auto isSmaller = [&](PackedType one, PackedType other) {
      return countBitsOfRow(one, sizeOfK) < countBitsOfRow(other, sizeOfK);
    };
    if (isSmaller(type, current))
      types.insert(llvm::upper_bound(types, type, isSmaller), type);
  };
  for (unsigned bits : {4, 8})
    for (int64_t group : {PackedType::kPerChannel, int64_t{128}, int64_t{32}})
      if (group < sizeOfK)
        add(b.getIntegerType(bits), PanelLayout::Word16V1, group);
  for (Type storage : std::initializer_list<Type>{
           b.getType<Float8E4M3FNType>(), b.getType<Float8E5M2Type>(),
           b.getF16Type(), b.getBF16Type()})
    add(storage, PanelLayout::Panel16V1, PackedType::kNoScales);
  types.push_back(current);
  return types;
}

namespace {
/// An `mp.linear`, or an `mp.conv` with a packed filter of floats.
struct Layer {
  static std::optional<Layer> get(Operation *op) {
    if (auto linear = dyn_cast<LinearOp>(op))
      return Layer{op, linear.getBias(), linear.getAcc(),
                   linear.getActivation(), /*isPadded=*/false};
    auto conv = dyn_cast<ConvOp>(op);
    if (!conv || conv.sumsIntegers() || !ConvOperands(conv).isPacked())
      return std::nullopt;
    return Layer{op, conv.getBias(), conv.getAcc(), conv.getActivation(),
                 ConvOperands(conv).isPadded()};
  }

  Value getInput() const { return op->getOperand(0); }
  Value getWeights() const { return op->getOperand(1); }

  Operation *op;
  Value bias;
  Type acc;
  std::optional<Activation> activation;
  bool isPadded;
};
} // namespace

/// The most that an element of `layer`, which has the new weights, is from the
/// exact result with the old ones. It may stop at a row that exceeds `enough`.
static Real boundError(const Layer &layer, WeightErrors &errors,
                       const RangeAnalysis &ranges, Real enough) {
  NumericRange input = ranges.lookup(layer.getInput());
  if (layer.isPadded)
    input = withZero(input);
  auto acc = cast<FloatType>(layer.acc);
  if (!input.isFinite() ||
      !holdsExactly(acc, cast<FloatType>(getValueType(layer.getWeights()))))
    return kNoBound;
  Real bias = layer.bias ? ranges.lookup(layer.bias).getMagnitude() : 0;
  OpContract contract = *OpContract::get(
      layer.op, getAllowedOrders(layer.op, /*hasTensorCores=*/true));
  // On tensor cores, a subnormal operand counts as a normal one.
  Real least = 0;
  if (Type operand = contract.orders.back().tensorCoreOperand)
    least = FloatFormat(operand).smallestNormal;
  Real largest = std::max<Real>(input.getMagnitude(), least);
  Real middle = (Real{input.lo} + input.hi) / 2, radius = input.hi - middle;
  bool isSmooth =
      layer.activation.value_or(Activation::Relu) != Activation::Relu;
  auto sizeOfK = static_cast<Real>(errors.getK());

  Real worst = 0;
  for (int64_t n = 0; n < errors.getNumRows() && worst <= enough; ++n) {
    FailureOr<WeightErrors::Row> row = errors.getRow(n);
    if (failed(row))
      return kNoBound;
    Real total = largest * (row->magnitude + sizeOfK * least) + bias;
    Real flushed =
        FloatFormat(acc).smallestNormal * (row->magnitude + sizeOfK * largest);
    Real ofArithmetic = contract.results.front().evaluate(
        errors.getK(),
        {{"S", total}, {"Y", total}, {"F", flushed}, {"X", sizeOfK * largest}});
    Real ofWeights = std::abs(middle * row->drift) + radius * row->change;
    worst = std::max(
        worst, ofArithmetic + (isSmooth ? kMaxActivationSlope : 1) * ofWeights);
  }
  return worst;
}

namespace {

/// Constant weights, and the type that they have been given so far.
class Choice {
public:
  Choice(Operation *op, DenseElementsAttr source)
      : op(op), source(source), original(op->getResult(0)) {
    auto pack = dyn_cast<PackWeightsOp>(op);
    transposed = pack && pack.getTransposed();
    sizeOfK = source.getType().getDimSize(!transposed);
    types = listTypes(cast<PackedType>(original.getType()), sizeOfK);
    for (Operation *user : original.getUsers())
      if (std::optional<Layer> layer = Layer::get(user))
        layers.push_back(*layer);

    OpBuilder b(op);
    Value weights =
        pack ? pack.getWeights()
             : arith::ConstantOp::create(b, op->getLoc(), source).getResult();
    trial = PackWeightsOp::create(b, op->getLoc(), types.front(), weights,
                                  transposed);
    original.replaceAllUsesWith(trial);
    tryType();
  }

  /// Moves on to the first type that meets `budget`. Returns whether it moved.
  bool advance(const RangeAnalysis &ranges, Real budget) {
    size_t start = position;
    auto meetsBudget = [&](const Layer &layer) {
      return boundError(layer, *errors, ranges, budget) <= budget;
    };
    while (!isKept() && !llvm::all_of(layers, meetsBudget)) {
      ++position;
      tryType();
    }
    return position != start;
  }

  void report(const RangeAnalysis &ranges, Real budget) {
    for (const Layer &layer : llvm::reverse(layers)) {
      InFlightDiagnostic remark = emitRemark(layer.op->getLoc());
      remark << (isKept() ? "keeps " : "selected ") << types[position];
      if (!isKept())
        remark << ", "
               << 100 * countBitsOfRow(types[position], sizeOfK) /
                      countBitsOfRow(types.back(), sizeOfK)
               << "% of the size";
      Real error = boundError(layer, *errors, ranges, kNoBound);
      if (!std::isfinite(error))
        remark << ": the input is unbounded or the result may overflow; "
                  "declare 'mp.range' on the function's arguments";
      else
        remark << ": the error is at most " << formatRoundedUp(error)
               << (error > budget ? ", which is over the budget" : "");
    }
  }

  void finish() {
    if (!isKept())
      return op->erase();
    Operation *weights = trial.getWeights().getDefiningOp();
    trial.replaceAllUsesWith(original);
    trial.erase();
    if (weights->use_empty())
      weights->erase();
  }

private:
  bool isKept() const { return position + 1 == types.size(); }

  void tryType() {
    trial.getResult().setType(types[position]);
    errors.emplace(source, transposed, types.back(), types[position]);
  }

  Operation *op;
  DenseElementsAttr source;
  Value original;
  bool transposed;
  int64_t sizeOfK;
  SmallVector<Layer> layers;
  SmallVector<PackedType> types;
  size_t position = 0;
  /// Packs the weights as `types[position]`.
  PackWeightsOp trial;
  std::optional<WeightErrors> errors;
};

} // namespace

/// The float matrix that `op` packs, if it is a constant.
static DenseElementsAttr findSource(Operation *op) {
  DenseElementsAttr source;
  if (auto constant = dyn_cast_if_present<PackedConstantOp>(op))
    source = constant.getValue();
  else if (auto pack = dyn_cast_if_present<PackWeightsOp>(op))
    source = getConstantElements(pack.getWeights());
  return source && isa<FloatType>(source.getElementType()) ? source : nullptr;
}

/// Why `weights` must stay as they are, or null.
static const char *findObstacle(Value weights, DenseElementsAttr source) {
  if (!source)
    return "they are not constant";
  if (!llvm::all_of(weights.getUsers(),
                    llvm::IsaPred<LinearOp, ConvOp, PackedDimOp>))
    return "an op other than mp.linear or mp.conv uses them";
  auto fitsF32 = [](const APFloat &weight) {
    return std::abs(weight.convertToDouble()) <=
           std::numeric_limits<float>::max();
  };
  return (source.isSplat() ? fitsF32(source.getSplatValue<APFloat>())
                           : llvm::all_of(source.getValues<APFloat>(), fitsF32))
             ? nullptr
             : "one of them is not finite in f32";
}

namespace {
struct SelectPrecisionPass
    : mp::impl::SelectPrecisionPassBase<SelectPrecisionPass> {
  using SelectPrecisionPassBase::SelectPrecisionPassBase;

  void runOnOperation() override {
    if (!(budget > 0) || std::isinf(budget)) {
      emitError(getOperation()->getLoc(),
                "mp-select-precision needs a finite 'budget' above 0");
      return signalPassFailure();
    }
    foldConstantFilters(getOperation());
    if (failed(checkSplatsToPack(getOperation())))
      return signalPassFailure();
    llvm::SetVector<Value> candidates;
    getOperation()->walk([&](Operation *op) {
      std::optional<Layer> layer = Layer::get(op);
      if (!layer || candidates.contains(layer->getWeights()))
        return;
      Value weights = layer->getWeights();
      if (const char *obstacle =
              findObstacle(weights, findSource(weights.getDefiningOp())))
        emitRemark(op->getLoc()) << "keeps its weights: " << obstacle;
      else
        candidates.insert(weights);
    });

    // A choice moves the ranges of what comes after it. So the first round has
    // those of the source, and the last confirms all choices in their own.
    auto ranges = std::make_unique<RangeAnalysis>(getOperation());
    std::deque<Choice> choices;
    for (Value weights : candidates)
      choices.emplace_back(weights.getDefiningOp(),
                           findSource(weights.getDefiningOp()));
    auto advanceAll = [&] {
      bool moved = false;
      for (Choice &choice : choices)
        moved |= choice.advance(*ranges, budget);
      return moved;
    };
    advanceAll();
    do
      ranges = std::make_unique<RangeAnalysis>(getOperation());
    while (advanceAll());

    for (Choice &choice : choices)
      choice.report(*ranges, budget);
    for (Choice &choice : choices)
      choice.finish();
  }
};
} // namespace
