#include "PlainSums.h"

#include "mp/Analysis/Sums/SumStep.h"
#include "mp/Support/Linalg.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;
using arith::FastMathFlags;
using linalg::LinalgOp;

static Value buildTerm(Emitter &e, const SumStep &step, FastMathFlags flags,
                       Value acc) {
  Value first = step.factors.front();
  // The sign goes to an operand, so that the term stays a product.
  if (step.subtracts)
    first = arith::NegFOp::create(e, first);
  if (step.factors.size() == 1)
    return first;
  if (!isa<math::FmaOp>(step.op))
    flags = step.op->getOperand(step.op->getOperand(0) == acc ? 1 : 0)
                .getDefiningOp<arith::MulFOp>()
                .getFastmath();
  return arith::MulFOp::create(e, first, step.factors.back(), flags);
}

static void respell(const SumStep &step, Value acc, OpOperand &yielded) {
  Emitter e(yielded.getOwner());
  FastMathFlags flags = cast<arith::ArithFastMathInterface>(step.op)
                            .getFastMathFlagsAttr()
                            .getValue();
  if (isa<math::FmaOp>(step.op))
    flags = flags | FastMathFlags::contract;
  Value term = buildTerm(e, step, flags, acc);
  if (step.condition) {
    Value nothing = e.floatConstant(acc.getType(), -0.0);
    term = e.where(step.condition, step.countsIf ? term : nothing,
                   step.countsIf ? nothing : term);
  }
  yielded.set(arith::AddFOp::create(e, acc, term, flags));
}

static void eraseDeadOps(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

/// Computes `results` of `op` in a new op. The other destinations become unread
/// inputs, since the loops may take their sizes from them.
static void splitOff(LinalgOp op, ArrayRef<OpOperand *> results) {
  SmallVector<OpOperand *> operands;
  for (OpOperand &operand : op->getOpOperands())
    if (!llvm::is_contained(results, &operand))
      operands.push_back(&operand);
  llvm::append_range(operands, results);
  auto values = llvm::map_to_vector(
      operands, [](OpOperand *operand) { return operand->get(); });
  auto maps = llvm::map_to_vector(operands, [&](OpOperand *operand) {
    return op.getMatchingIndexingMap(operand);
  });
  ValueRange inits = ValueRange(values).take_back(results.size());

  Emitter e(op);
  auto cloneBody = [&](ValueRange elements) {
    IRMapping copies;
    for (auto [operand, element] : llvm::zip_equal(operands, elements))
      copies.map(op.getMatchingBlockArgument(operand), element);
    for (Operation &inner : op.getBlock()->without_terminator())
      e.clone(inner, copies);
    return llvm::map_to_vector(results, [&](OpOperand *result) {
      return copies.lookupOrDefault(op.getMatchingYieldValue(result)->get());
    });
  };
  linalg::GenericOp part =
      buildGeneric(e, ValueRange(values).drop_back(results.size()), inits, maps,
                   op.getIteratorTypesArray(), cloneBody);
  eraseDeadOps(*part.getBlock());
  for (auto [old, result] : llvm::zip_equal(results, part.getResults()))
    op.getTiedOpResult(old).replaceAllUsesWith(result);
}

void mp::makeSumsPlain(LinalgOp op) {
  if (op.getNumReductionLoops() == 0 ||
      !isa<linalg::GenericOp, linalg::ReduceOp>(op))
    return;
  SmallVector<OpOperand *> sums, others;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    Value acc = op.getMatchingBlockArgument(&init);
    OpOperand &yielded = *op.getMatchingYieldValue(&init);
    std::optional<SumStep> step = SumStep::match(acc, yielded.get());
    if (!step || !isa<Float32Type, Float64Type>(acc.getType())) {
      others.push_back(&init);
      continue;
    }
    sums.push_back(&init);
    if (step->condition || !isa<arith::AddFOp>(step->op)) {
      respell(*step, acc, yielded);
      eraseDeadOps(*op.getBlock());
    }
  }
  if (sums.empty() || op.getNumDpsInits() == 1 ||
      !op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return;
  for (OpOperand *sum : sums)
    splitOff(op, sum);
  if (!others.empty())
    splitOff(op, others);
  op.erase();
}
