// The mp-widen-accumulators pass and its patterns.

#include "mp/Transforms/Passes.h"

#include "Driver.h"
#include "Pointwise.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Transforms/Patterns.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_WIDENACCUMULATORSPASS
#include "mp/Transforms/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

static bool isNarrow(Type type) { return type.isF16() || type.isBF16(); }

/// Whether the user of `use` passes that value on, with something added.
static bool carriesSum(OpOperand &use) {
  Operation *op = use.getOwner();
  unsigned position = use.getOperandNumber();
  return isa<arith::AddFOp, arith::ExtFOp, arith::TruncFOp>(op) ||
         (isa<arith::SubFOp>(op) && position == 0) ||
         (isa<math::FmaOp>(op) && position == 2) ||
         (isa<arith::SelectOp>(op) && position != 0);
}

/// The ops, in order, through which the body of `op` takes the element of
/// `init` to the terminator, if all they do is add to it.
static SmallVector<Operation *> matchSum(LinalgOp op, OpOperand &init) {
  OpOperand &yielded = *op.getMatchingYieldValue(&init);
  DenseSet<Value> carried = {op.getMatchingBlockArgument(&init)};
  SmallVector<Operation *> steps;
  for (Operation &step : op.getBlock()->without_terminator()) {
    auto count = llvm::count_if(step.getOperands(), [&](Value operand) {
      return carried.contains(operand);
    });
    if (count == 0)
      continue;
    if (step.getNumResults() != 1 || (count > 1 && !isa<arith::SelectOp>(step)))
      return {};
    steps.push_back(&step);
    carried.insert(step.getResult(0));
  }
  for (Value value : carried)
    for (OpOperand &use : value.getUses())
      if (&use != &yielded &&
          (use.getOwner()->getBlock() != op.getBlock() || !carriesSum(use)))
        return {};
  if (!carried.contains(yielded.get()) ||
      llvm::none_of(steps,
                    llvm::IsaPred<arith::AddFOp, arith::SubFOp, math::FmaOp>))
    return {};
  return steps;
}

/// The multiplication that gives `term`, looking through extensions and through
/// roundings to 16 bits.
static arith::MulFOp matchProduct(Value term) {
  Operation *op = term.getDefiningOp();
  if (isa_and_present<arith::ExtFOp>(op) ||
      (isNearestRounding(op) && isNarrow(term.getType())))
    return matchProduct(op->getOperand(0));
  return dyn_cast_if_present<arith::MulFOp>(op);
}

/// `term` in the wider `type`. A product is formed in that type too.
static Value widenTerm(Emitter &e, Value term, Type type) {
  arith::MulFOp product = matchProduct(term);
  if (!product || product->getBlock() != e.getBlock())
    return e.convertFloat(term, type);
  if (!isNarrow(product.getType()))
    return e.convertFloat(product.getType().getIntOrFloatBitWidth() > 16
                              ? product.getResult()
                              : term,
                          type);
  Value a = e.convertFloat(product.getLhs(), type);
  Value b = e.convertFloat(product.getRhs(), type);
  return arith::MulFOp::create(e, a, b, product.getFastmathAttr());
}

/// Makes the body of `op` carry the element of `init` in f32.
static void widenBody(PatternRewriter &rewriter, LinalgOp op, OpOperand &init,
                      ArrayRef<Operation *> steps) {
  Emitter e(op.getLoc(), rewriter);
  BlockArgument sum = op.getMatchingBlockArgument(&init);
  sum.setType(e.getF32Type());
  DenseMap<Value, Value> widened = {{sum, sum}};
  for (Operation *step : steps) {
    e.setInsertionPoint(step);
    Value result = step->getResult(0);
    if (isa<arith::ExtFOp, arith::TruncFOp>(step)) {
      widened[result] = widened.lookup(step->getOperand(0));
      continue;
    }
    Type type = result.getType().getIntOrFloatBitWidth() < 32
                    ? e.getF32Type()
                    : result.getType();
    SmallVector<Value> operands;
    for (Value operand : step->getOperands()) {
      if (Value carried = widened.lookup(operand))
        operands.push_back(e.convertFloat(carried, type));
      else if (operand.getType().isInteger())
        operands.push_back(operand);
      else
        operands.push_back(widenTerm(e, operand, type));
    }
    widened[result] = clone(e, step, type, operands)->getResult(0);
  }
  OpOperand &yielded = *op.getMatchingYieldValue(&init);
  e.setInsertionPoint(yielded.getOwner());
  yielded.set(e.convertFloat(widened.lookup(yielded.get()), e.getF32Type()));
  for (Operation &inner :
       llvm::make_early_inc_range(llvm::reverse(*op.getBlock())))
    if (isOpTriviallyDead(&inner))
      rewriter.eraseOp(&inner);
}

/// An f32 copy of a tensor or a memref.
static Value buildWideCopy(Emitter &e, Value narrow) {
  Value wide = buildLike(e, narrow, e.getF32Type());
  Value filled = matchFill(narrow);
  if (!filled)
    return buildConverted(e, narrow, wide);
  filled = e.createOrFold<arith::ExtFOp>(e.getF32Type(), filled);
  return buildFilled(e, filled, wide);
}

/// Gives `op` the f32 destination `wide` in place of `init`, and rounds what
/// it then computes back into the old one.
static void redirect(PatternRewriter &rewriter, DestinationStyleOpInterface op,
                     OpOperand &init, Value wide) {
  Emitter e(op.getLoc(), rewriter);
  e.setInsertionPointAfter(op);
  Value narrow = init.get();
  rewriter.modifyOpInPlace(op, [&] { init.set(wide); });
  if (isa<MemRefType>(narrow.getType())) {
    buildConverted(e, wide, narrow);
    memref::DeallocOp::create(e, wide);
    return;
  }
  OpResult result = op.getTiedOpResult(&init);
  rewriter.modifyOpInPlace(op, [&] { result.setType(wide.getType()); });
  Value rounded = buildConverted(
      e, result, buildLike(e, narrow, getElementTypeOrSelf(narrow)));
  rewriter.replaceAllUsesExcept(result, rounded, rounded.getDefiningOp());
}

static LogicalResult widen(PatternRewriter &rewriter, LinalgOp op,
                           function_ref<bool()> isAllowed) {
  if (op.getNumReductionLoops() == 0)
    return failure();
  for (OpOperand &init : op.getDpsInitsMutable()) {
    Type type = getElementTypeOrSelf(init.get());
    if (!isNarrow(type))
      continue;
    SmallVector<Operation *> steps = matchSum(op, init);
    if (steps.empty() || !isAllowed())
      continue;
    // The body of a named op follows from its types. It would convert an input
    // to f32 that it now rounds to the narrow type.
    if (!isa<linalg::GenericOp, linalg::ReduceOp>(op) &&
        !llvm::all_of(op.getDpsInputs(), [&](Value input) {
          return getElementTypeOrSelf(input) == type;
        }))
      return linalg::generalizeNamedOp(rewriter, op);
    Emitter e(op.getLoc(), rewriter);
    Value wide = buildWideCopy(e, init.get());
    rewriter.modifyOpInPlace(op, [&] { widenBody(rewriter, op, init, steps); });
    redirect(rewriter, cast<DestinationStyleOpInterface>(*op), init, wide);
    return success();
  }
  return failure();
}

static void widen(PatternRewriter &rewriter, linalg::SoftmaxOp op) {
  Emitter e(op.getLoc(), rewriter);
  Value input = buildWideCopy(e, op.getInput());
  rewriter.modifyOpInPlace(op, [&] { op.getInputMutable().set(input); });
  Value wide = buildLike(e, op.getOutput(), e.getF32Type());
  e.setInsertionPointAfter(op);
  if (isa<MemRefType>(input.getType()))
    memref::DeallocOp::create(e, input);
  redirect(rewriter, op, op.getOutputMutable(), wide);
}

/// Its `sums` have the type of the accumulator.
static void widenSums(PatternRewriter &rewriter, EmbeddingBagRowsGradOp op) {
  Emitter e(op.getLoc(), rewriter);
  e.setInsertionPointAfter(op);
  auto sums = op.getSums();
  RankedTensorType type = sums.getType();
  rewriter.modifyOpInPlace(op,
                           [&] { sums.setType(type.clone(e.getF32Type())); });
  auto rounded = mp::CastOp::create(e, type, sums, /*seed=*/Value(),
                                    FloatRounding::NearestEven);
  rewriter.replaceAllUsesExcept(sums, rounded, rounded);
}

namespace {

struct WidenAccumulator : RewritePattern {
  WidenAccumulator(MLIRContext *context, OpFilter filter)
      : RewritePattern(MatchAnyOpTypeTag(), 1, context),
        filter(std::move(filter)) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    auto isAllowed = [&] { return !filter || filter(op); };
    if (auto structured = dyn_cast<LinalgOp>(op))
      return widen(rewriter, structured, isAllowed);
    if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op)) {
      if (!isNarrow(getElementTypeOrSelf(softmax.getOutput())) || !isAllowed())
        return failure();
      widen(rewriter, softmax);
      return success();
    }

    auto acc = op->getAttrOfType<TypeAttr>("acc");
    if (!isa_and_present<MPDialect>(op->getDialect()) || !acc ||
        !isNarrow(acc.getValue()) || !isAllowed())
      return failure();
    rewriter.modifyOpInPlace(
        op, [&] { op->setAttr("acc", TypeAttr::get(rewriter.getF32Type())); });
    if (auto gradient = dyn_cast<EmbeddingBagRowsGradOp>(op))
      widenSums(rewriter, gradient);
    return success();
  }

  OpFilter filter;
};

struct WidenAccumulatorsPass
    : mp::impl::WidenAccumulatorsPassBase<WidenAccumulatorsPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateWidenAccumulatorsPatterns(patterns);
    if (failed(applyWithoutFolding(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace

void mp::populateWidenAccumulatorsPatterns(
    RewritePatternSet &patterns, const WidenAccumulatorsOptions &options) {
  patterns.add<WidenAccumulator>(patterns.getContext(), options.filter);
}
