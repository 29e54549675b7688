#include "mp/Analysis/Range/Sums.h"

#include "mp/Analysis/Sums/SumStep.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

NumericRange Accumulation::getComputed() const {
  if (!isa<FloatType>(acc))
    return (start + terms).convertTo(acc);
  // Rounding is monotonic, so the positive terms alone give an upper bound. In
  // any order, n of them err by at most n units of roundoff of their sum.
  FloatLimits limits(acc);
  double error = (length.hi + 2) * limits.unitRoundoff;
  NumericRange range =
      (withZero(start) + terms)
          .withError(2 * error, (length.hi + 1) * limits.leastPositive)
          .noTighterThan(error > 0.25 ? Tightness::Loose : Tightness::Free);
  range.mayBeNaN |= std::min(-range.lo, range.hi) > limits.largest;
  return range.convertTo(acc);
}

/// A sum reaches its bounds only if its terms vary independently of each other.
static NumericRange asSum(const NumericRange &range) {
  return range.noTighterThan(range.tightness == Tightness::Free
                                 ? Tightness::Reached
                                 : Tightness::Loose);
}

NumericRange mp::sumOf(const NumericRange &term, const NumericRange &length) {
  NumericRange sum = withZero(term) * NumericRange::exactly(length.hi);
  return asSum(term.withEnds(sum.lo, sum.hi));
}

NumericRange mp::sumOfProducts(const NumericRange &x, const NumericRange &w,
                               const std::optional<Weights> &weights,
                               const NumericRange &length,
                               const RangeQuery &range) {
  if (weights)
    if (std::optional<NumericRange> sums = range.constants.getSums(*weights, x))
      return asSum(*sums);
  return sumOf(x * w, length);
}

//===----------------------------------------------------------------------===//
// Sums in loops
//===----------------------------------------------------------------------===//

static bool isClamp(Operation *op) {
  return isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(
             op) &&
         llvm::any_of(op->getOperands(),
                      [](Value x) { return matchPattern(x, m_Constant()); });
}

static bool isIntegerCast(Operation *op) {
  return isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op);
}

static bool isAddition(Operation *op) {
  return isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp,
             math::FmaOp>(op);
}

/// Whether the result of the owner of `use` is that value, with something
/// added.
static bool passesOn(OpOperand &use, Value carried) {
  Operation *op = use.getOwner();
  unsigned position = use.getOperandNumber();
  if (isa<arith::SelectOp>(op))
    return position > 0 && op->getOperand(3 - position) == carried;
  if (isa<math::FmaOp>(op))
    return position == 2;
  if (isa<arith::SubFOp, arith::SubIOp>(op))
    return position == 0;
  return isAddition(op) || isa<arith::ExtFOp, arith::TruncFOp>(op) ||
         isIntegerCast(op) || isClamp(op);
}

/// Appends to `steps` the uses through which `carried` flows into `value`.
static bool findSteps(Value value, Value carried,
                      SmallVectorImpl<OpOperand *> &steps,
                      DenseSet<Value> &seen) {
  if (value == carried)
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != carried.getParentBlock() ||
      !seen.insert(value).second)
    return false;
  for (OpOperand &use : op->getOpOperands()) {
    if (!passesOn(use, carried))
      continue;
    steps.push_back(&use);
    if (findSteps(use.get(), carried, steps, seen))
      return true;
    steps.pop_back();
  }
  return false;
}

/// Adds the `scf.for` loops that only hand the sum from one run of the
/// outermost loop to the next.
static void addOuterLoops(LoopSum &sum, unsigned position) {
  while (true) {
    Operation *inner = sum.loops.back();
    auto outer = dyn_cast<scf::ForOp>(inner->getParentOp());
    auto argument = dyn_cast<BlockArgument>(sum.start->get());
    if (!outer || !argument || position >= inner->getNumResults())
      return;
    OpOperand *yielded = outer.getTiedLoopYieldedValue(argument);
    if (!yielded || yielded->get() != inner->getResult(position))
      return;
    sum.loops.push_back(outer);
    sum.start = outer.getTiedLoopInit(argument);
    position = yielded->getOperandNumber();
  }
}

/// The sum that enters its loop by `start`, and its body as `carried`.
static std::optional<LoopSum> match(OpOperand &start, Value carried,
                                    OpOperand &yielded) {
  LoopSum sum{};
  DenseSet<Value> seen;
  if (!findSteps(yielded.get(), carried, sum.steps, seen) ||
      llvm::none_of(sum.steps,
                    [](OpOperand *use) { return isAddition(use->getOwner()); }))
    return std::nullopt;

  sum.acc = getElementTypeOrSelf(carried);
  for (OpOperand *use : sum.steps) {
    Operation *op = use->getOwner();
    sum.saturates |= isClamp(op) || isIntegerCast(op);
    Type type = getElementTypeOrSelf(use->get());
    if (type == sum.acc)
      continue;
    if (type.getIntOrFloatBitWidth() < sum.acc.getIntOrFloatBitWidth())
      std::swap(type, sum.acc);
    if (isa<FloatType>(type) &&
        !holdsExactly(cast<FloatType>(type), cast<FloatType>(sum.acc)))
      return std::nullopt;
  }
  sum.loops = {start.getOwner()};
  sum.carrier = sum.start = &start;
  addOuterLoops(sum, yielded.getOperandNumber());
  return sum;
}

static std::optional<LoopSum> matchYielded(OpOperand &yielded) {
  Operation *loop = yielded.getOwner()->getParentOp();
  unsigned position = yielded.getOperandNumber();
  if (auto op = dyn_cast<scf::ForOp>(loop))
    return match(op.getInitArgsMutable()[position],
                 op.getRegionIterArg(position), yielded);
  auto op = dyn_cast<linalg::LinalgOp>(loop);
  if (!op)
    return std::nullopt;
  OpOperand *init = op.getDpsInitOperand(position);
  if (!op.getMatchingIndexingMap(init).isPermutation())
    return match(*init, op.getMatchingBlockArgument(init), yielded);
  // An elementwise op sums only if a loop hands its result back to it.
  if (isa<scf::ForOp>(op->getParentOp()))
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
      if (auto sum =
              match(*operand, op.getMatchingBlockArgument(operand), yielded);
          sum && sum->loops.size() > 1)
        return sum;
  return std::nullopt;
}

std::optional<LoopSum> LoopSum::endingAt(Operation *op) {
  for (OpOperand &use : op->getUses())
    if (use.getOwner()->getBlock() == op->getBlock() &&
        isa<linalg::YieldOp, scf::YieldOp>(use.getOwner()))
      if (std::optional<LoopSum> sum = matchYielded(use))
        return sum;
  return std::nullopt;
}

/// The loops along which `op` accumulates into the same element of `init`.
static SmallVector<int64_t> getRepeating(linalg::LinalgOp op, OpOperand *init) {
  AffineMap map = op.getMatchingIndexingMap(init);
  return llvm::filter_to_vector(
      llvm::seq<int64_t>(op.getNumLoops()), [&](int64_t loop) {
        return !map.getResultPosition(getAffineDimExpr(loop, op.getContext()));
      });
}

/// Upstream takes the size of a loop from one operand, where it may be dynamic.
static int64_t getLoopSize(linalg::LinalgOp op, int64_t loop) {
  for (OpOperand &operand : op->getOpOperands())
    if (auto dim = op.getMatchingIndexingMap(&operand).getResultPosition(
            getAffineDimExpr(loop, op.getContext()));
        dim && ShapedType::isStatic(op.getShape(&operand)[*dim]))
      return op.getShape(&operand)[*dim];
  return ShapedType::kDynamic;
}

/// The most iterations of `loop`, or dynamic if nothing bounds them.
static int64_t getTripCount(scf::ForOp loop, const RangeQuery &range) {
  auto read = [&](Value value) {
    return range(value).read(loop.getUnsignedCmp());
  };
  NumericRange span = read(loop.getUpperBound()) - read(loop.getLowerBound());
  // A loop from `i` to `i + n`, as over a tile, spans n wherever it begins.
  if (auto end = loop.getUpperBound().getDefiningOp<arith::AddIOp>();
      end && end.getLhs() == loop.getLowerBound() &&
      range(end.getRhs()).lo >= 0)
    span = range(end.getRhs());
  NumericRange count =
      span / maximum(read(loop.getStep()), NumericRange::exactly(1));
  std::optional<int64_t> assumed = range.options.maxDynamicSize;
  if (count.hi >= 0x1p62 || (assumed && !count.isReached() &&
                             count.hi > static_cast<double>(*assumed)))
    return ShapedType::kDynamic;
  return static_cast<int64_t>(std::ceil(std::max(count.hi, 0.0)));
}

/// The range of the partial sums of what the owner of `step` adds. `reduced`
/// are the loops of a linalg op that holds the whole sum.
static NumericRange sumStep(OpOperand &step, ArrayRef<int64_t> reduced,
                            const NumericRange &length,
                            const RangeQuery &range) {
  Operation *op = step.getOwner();
  SmallVector<Value, 2> operands =
      isa<math::FmaOp>(op)
          ? op->getOperands().take_front(2)
          : splitProduct(op->getOperand(1 - step.getOperandNumber()));
  if (operands.size() == 1)
    return sumOf(range(operands[0]), length);
  Value a = operands[0], b = operands[1];
  for (auto [x, w] : {std::pair(a, b), {b, a}})
    if (std::optional<Weights> weights =
            reduced.empty() || w.getParentBlock() != op->getBlock()
                ? std::nullopt
                : Weights::find(w, reduced))
      if (auto smaller = range.constants.getSums(*weights, range(x)))
        return asSum(*smaller);
  return sumOf(multiply(a, b, range), length);
}

Accumulation LoopSum::accumulate(const RangeQuery &range) const {
  SmallVector<int64_t> sizes, reduced;
  for (Operation *loop : loops) {
    if (auto op = dyn_cast<linalg::LinalgOp>(loop)) {
      reduced = getRepeating(op, carrier);
      for (int64_t dim : reduced)
        sizes.push_back(getLoopSize(op, dim));
    } else {
      sizes.push_back(getTripCount(cast<scf::ForOp>(loop), range));
      reduced.clear();
    }
  }
  NumericRange trips = range.getSize(sizes);
  Accumulation sum{acc, NumericRange::exactly(0), NumericRange::exactly(0),
                   range(start->get())};
  for (OpOperand *step : steps) {
    Operation *op = step->getOwner();
    if (!isAddition(op))
      continue;
    NumericRange terms = sumStep(*step, reduced, trips, range);
    sum.terms =
        sum.terms + (isa<arith::SubFOp, arith::SubIOp>(op) ? -terms : terms);
    sum.length = sum.length + trips;
  }
  return sum;
}
