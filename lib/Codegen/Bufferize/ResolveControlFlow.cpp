// The mp-resolve-control-flow pass.

#include "mp/Codegen/Passes.h"

#include "CarriedTensors.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::mp {
#define GEN_PASS_DEF_RESOLVECONTROLFLOWPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Whether both regions of `loop` take, and pass on, what it starts with.
static bool isUniform(scf::WhileOp loop) {
  return loop.getResultTypes() == loop.getInits().getTypes();
}

static void guardCarriedShapes(Block *body) {
  if (auto loop = dyn_cast<scf::WhileOp>(body->getParentOp());
      loop && !isUniform(loop))
    return;
  for (CarriedTensor tensor : getCarriedTensors(*body))
    if (tensor.keepsType())
      tensor.guardShape();
}

/// The value that `carried` starts as, if a loop carries it.
static Value getInitialValue(Value carried) {
  auto result = dyn_cast<OpResult>(carried);
  auto argument = dyn_cast<BlockArgument>(carried);
  Operation *owner =
      result ? result.getOwner() : argument.getOwner()->getParentOp();
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    return (result ? loop.getTiedLoopInit(result)
                   : loop.getTiedLoopInit(argument))
        ->get();
  if (auto loop = dyn_cast<scf::WhileOp>(owner); loop && isUniform(loop))
    return loop.getInits()[result ? result.getResultNumber()
                                  : argument.getArgNumber()];
  return nullptr;
}

/// Sound only because `guardCarriedShapes` has guarded each loop.
static LogicalResult resolveThroughLoop(tensor::DimOp dim,
                                        PatternRewriter &rewriter) {
  Value init = getInitialValue(dim.getSource());
  if (!init || !isa<RankedTensorType>(init.getType()))
    return failure();
  rewriter.modifyOpInPlace(dim, [&] { dim.getSourceMutable().assign(init); });
  return success();
}

/// Turns a switch into one `scf.if` for each case.
static void expandSwitch(scf::IndexSwitchOp op) {
  Emitter e(op);
  Region *otherwise = nullptr;
  SmallVector<Value> results;
  for (auto [value, body] :
       llvm::zip_equal(op.getCases(), op.getCaseRegions())) {
    auto branch = scf::IfOp::create(e, op.getResultTypes(),
                                    equal(e.index(op.getArg()), value));
    branch.getThenRegion().takeBody(body);
    if (otherwise)
      scf::YieldOp::create(e, branch.getResults());
    else
      results = branch.getResults();
    otherwise = &branch.getElseRegion();
    e.createBlock(otherwise);
  }
  if (!otherwise)
    return;
  otherwise->takeBody(op.getDefaultRegion());
  replaceOp(op, results);
}

/// Makes the size one more result of the `scf.if`.
static LogicalResult resolveThroughBranch(tensor::DimOp dim,
                                          PatternRewriter &rewriter) {
  auto branch = dim.getSource().getDefiningOp<scf::IfOp>();
  std::optional<int64_t> position = dim.getConstantIndex();
  if (!branch || !position)
    return failure();
  unsigned result = cast<OpResult>(dim.getSource()).getResultNumber();
  for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()}) {
    rewriter.setInsertionPoint(yield);
    Value size = tensor::DimOp::create(rewriter, dim.getLoc(),
                                       yield.getOperand(result), *position);
    rewriter.modifyOpInPlace(yield,
                             [&] { yield.getResultsMutable().append(size); });
  }
  rewriter.setInsertionPoint(branch);
  auto wider = scf::IfOp::create(rewriter, branch.getLoc(),
                                 branch.thenYield().getOperandTypes(),
                                 branch.getCondition());
  for (auto [from, to] :
       llvm::zip_equal(branch->getRegions(), wider->getRegions()))
    rewriter.inlineRegionBefore(from, to, to.end());
  rewriter.replaceOp(dim, wider.getResults().back());
  rewriter.replaceOp(branch, wider.getResults().drop_back());
  return success();
}

namespace {
struct ResolveControlFlowPass
    : mp::impl::ResolveControlFlowPassBase<ResolveControlFlowPass> {
  void runOnOperation() override {
    getOperation().walk(expandSwitch);
    getOperation().walk(guardCarriedShapes);
    RewritePatternSet patterns(&getContext());
    populateSizeResolutionPatterns(patterns);
    patterns.add(resolveThroughLoop);
    patterns.add(resolveThroughBranch);
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));
  }
};
} // namespace
