// The mp-vectorize-x86-nests pass. It estimates, for each loop that could be
// the lanes, what an iteration would cost, and takes the cheapest.

#include "mp/Codegen/X86/Passes.h"

#include "../Target/PassTarget.h"
#include "Nest.h"
#include "NestSums.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Fusion.h"

#include "mlir/Dialect/Affine/Utils.h"

namespace mlir::mp {
#define GEN_PASS_DEF_VECTORIZEX86NESTSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

// What it costs to move a vector, counted in loads of a contiguous one.
constexpr double kShuffledCost = 3, kGatheredCost = 12;
/// Combining the lanes of a result costs as much as this many terms.
constexpr double kFoldingTerms = 48;
/// The guesses for a dynamic size, and for that of a window.
constexpr int64_t kLongLoop = 256, kShortLoop = 3;

namespace {

struct Choice {
  LockstepAnalysis analysis;
  std::optional<unsigned> tileLoop;
  double cost;
};

class Chooser {
public:
  explicit Chooser(const Nest &nest) : nest(nest), op(nest.op) {}

  /// Otherwise `reason` says why the op stays scalar.
  std::optional<Choice> choose(std::string &reason) {
    reason = "each step needs the result of the last, and it has no parallel "
             "loop";
    SmallVector<unsigned> loops = nest.parallel;
    if (!nest.serial.empty())
      loops.push_back(nest.serial.back());
    for (unsigned loop : loops) {
      llvm::Expected<LockstepAnalysis> analysis =
          LockstepAnalysis::get(op, loop);
      if (!analysis)
        reason = toString(analysis.takeError());
      else if (llvm::is_contained(nest.parallel, loop))
        considerResultLanes(*analysis);
      else if (canTakeTermLanes(nest, *analysis))
        consider(*analysis, std::nullopt, 1 + kFoldingTerms / guessSize(loop));
    }
    return best;
  }

private:
  void considerResultLanes(const LockstepAnalysis &analysis) {
    consider(analysis, std::nullopt, 1);
    if (!nest.sumTerms.empty())
      return;
    for (unsigned tileLoop : nest.serial.empty()
                                 ? ArrayRef(nest.parallel)
                                 : ArrayRef(nest.serial).take_back())
      if (tileLoop != analysis.getLoop() &&
          llvm::any_of(op->getOpOperands(), [&](OpOperand &operand) {
            return isTiled(operand, analysis.getLoop(), tileLoop);
          }))
        consider(analysis, tileLoop, 1);
  }

  void consider(const LockstepAnalysis &analysis,
                std::optional<unsigned> tileLoop, double overhead) {
    unsigned loop = analysis.getLoop();
    double cost = static_cast<double>(nest.bodySize) / 2;
    for (OpOperand &operand : op->getOpOperands()) {
      if (nest.isCarried(operand) ||
          (op.isDpsInput(&operand) &&
           !op.payloadUsesValueFromOperand(&operand)))
        continue;
      bool isTile = tileLoop && isTiled(operand, loop, *tileLoop);
      cost += isTile ? kShuffledCost * getWaste(*tileLoop)
                     : estimateCost(operand, loop);
      // Stores suffer more from the order of a tile than loads do.
      cost += isTile && op.isDpsInit(&operand) ? 1 : 0;
    }
    op.getBlock()->walk(
        [&](memref::LoadOp load) { cost += estimateCost(load, analysis); });
    cost *= getWaste(loop) * overhead;
    if (!best || cost <= best->cost)
      best = {analysis, tileLoop, cost};
  }

  double estimateCost(OpOperand &operand, unsigned loop) {
    Access access(operand);
    if (!access.variesAlong(loop) || access.isContiguousAlong(loop))
      return 1;
    return op.isDpsInput(&operand) && access.isDenseAlong(loop) ? kShuffledCost
                                                                : kGatheredCost;
  }

  /// Indices that vary only in the last dimension at least share cache lines.
  static double estimateCost(memref::LoadOp load,
                             const LockstepAnalysis &analysis) {
    if (analysis.isRowAccess(load.getIndices()))
      return 1;
    if (!analysis.areUniform(load.getIndices().drop_back()))
      return 2 * kGatheredCost;
    return analysis.getVariation(load.getIndices().back()) ==
                   Variation::Arbitrary
               ? kGatheredCost
               : kShuffledCost;
  }

  double guessSize(unsigned loop) {
    bool slides =
        llvm::is_contained(nest.serial, loop) && isWindowLoop(op, loop);
    return static_cast<double>(
        std::max<int64_t>(nest.sizes[loop].getConstant().value_or(
                              slides ? kShortLoop : kLongLoop),
                          1));
  }

  /// The lanes that a register has for each one that `loop` fills.
  double getWaste(unsigned loop) {
    double lanes = static_cast<double>(nest.target.getVectorBits()) / 32;
    return std::ceil(guessSize(loop) / lanes) * lanes / guessSize(loop);
  }

  const Nest &nest;
  LinalgOp op;
  std::optional<Choice> best;
};

} // namespace

static void emitScalar(const Nest &nest) {
  nest.forEachResult([&](const Point &start) {
    if (!nest.sumTerms.empty())
      return emitSumsOfLanes(nest, nullptr, start);
    nest.emitResult(start);
  });
}

/// The analysis follows positions through `arith`.
static void expandAffineApply(affine::AffineApplyOp apply) {
  OpBuilder builder(apply);
  if (auto values = affine::expandAffineMap(
          builder, apply.getLoc(), apply.getAffineMap(), apply.getOperands()))
    replaceOp(apply, *values);
}

static void lower(LinalgOp op, const X86Target &target) {
  // A row op in a loop is too short to be divided, and may run in a thread.
  if (!op.hasPureBufferSemantics() || (LockstepAnalysis::getRowOp(op) &&
                                       (op.getNumReductionLoops() > 0 ||
                                        !isa<func::FuncOp>(op->getParentOp()))))
    return;
  op.getBlock()->walk(expandAffineApply);
  Emitter e(op);
  Nest nest(e, op, target);
  if (nest.isSequential && nest.sumTerms.empty())
    return;

  std::string reason;
  std::optional<Choice> choice;
  if (nest.isSequential)
    reason = *findDependence(op);
  else
    choice = Chooser(nest).choose(reason);
  if (!choice)
    emitScalar(nest);
  else if (llvm::is_contained(nest.parallel, choice->analysis.getLoop()))
    emitResultLanes(nest, choice->analysis, choice->tileLoop);
  else
    emitTermLanes(nest, choice->analysis);

  if (!choice && !(nest.parallel.empty() && nest.serial.empty()))
    remarkOnPlainLoops(op, reason);
  if (!nest.sumTerms.empty())
    recordSum(op, Summation::inRowOrder());
  op.erase();
}

namespace {
struct VectorizeX86NestsPass
    : WithX86Target<
          mp::impl::VectorizeX86NestsPassBase<VectorizeX86NestsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    getOperation().walk([&](LinalgOp op) { lower(op, target); });
  }
};
} // namespace
