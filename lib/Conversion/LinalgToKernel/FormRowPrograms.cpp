// The mp-form-row-programs pass. A row program is a fused elementwise and
// reduction kernel: one scalar body for all ops that work on the same rows.
//
//   %e = linalg.exp ins(%x)
//   %s = linalg.reduce { arith.addf } ins(%e) dimensions = [1]
//   %y = linalg.generic ins(%e, %s)   y[i, j] = e[i, j] / s[i]
//
// becomes, in short,
//
//   %y = mpk.rows ins(%x)
//   ^body(%x_ij):
//     %e = math.exp %x_ij
//     %s = mpk.reduce addf %e
//     mpk.yield (%e / %s)

#include "mp/Codegen/Passes.h"

#include "Aliases.h"
#include "JoinReducedLoops.h"
#include "RowGroup.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/Emitter.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::mp {
#define GEN_PASS_DEF_FORMROWPROGRAMSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// PyTorch's maximum also finds an index, which a softmax does not use.
static void dropUnusedResults(Operation *root) {
  auto ops = collect(root, [](Operation *op) {
    return isa<linalg::GenericOp>(op) &&
           llvm::any_of(op->getResults(), std::mem_fn(&Value::use_empty));
  });
  RewritePatternSet patterns(root->getContext());
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

/// `mpk.reduce_rows` takes a scalar as its initial value. A sum over rows that
/// has a tensor there starts from -0 instead, and a new op adds the tensor.
static void addInitialValueLast(LinalgOp op) {
  if (!fitsRowProgram(op) || op.getNumReductionLoops() == 0 ||
      matchReduction(op)->kind != arith::AtomicRMWKind::addf ||
      matchFill(op.getDpsInits().front()) || !prefersReducingRows(op))
    return;
  Emitter e(op);
  OpOperand &dest = *op.getDpsInitOperand(0);
  Value init = dest.get(), sum = op->getResult(0);
  auto type = cast<RankedTensorType>(init.getType());
  Value empty = buildLike(e, init, type.getElementType());
  dest.set(buildFilled(e, e.floatConstant(type.getElementType(), -0.0), empty));
  e.setInsertionPointAfter(op);
  SmallVector<AffineMap> maps(3, e.getMultiDimIdentityMap(type.getRank()));
  linalg::GenericOp total =
      buildGeneric(e, {init, sum}, empty, maps, [&](ValueRange x) -> Value {
        return arith::AddFOp::create(e, x[0], x[1]);
      });
  sum.replaceAllUsesExcept(total.getResult(0), total);
}

namespace {

/// Replaces the members of a group by one `mpk.rows`.
class ProgramBuilder {
public:
  explicit ProgramBuilder(const RowGroup &group)
      : group(group), members(group.getMembers()), e(members.front()) {}

  void replace() {
    SmallVector<Operation *> dependents = *group.findDependents();
    e.setInsertionPointToEnd(body.get());
    for (LinalgOp member : members)
      add(member);

    SmallVector<OpResult> results;
    for (LinalgOp member : members)
      for (OpResult result : member->getResults())
        if (group.escapes(result))
          results.push_back(result);
    YieldOp::create(e, llvm::map_to_vector(results, [&](Value result) {
                      return elements.lookup(result);
                    }));

    e.setInsertionPointAfter(members.back());
    for (unsigned loop = 0; loop < group.getNumLoops(); ++loop)
      sizes.push_back(buildSize(e.getAffineDimExpr(loop)));
    SmallVector<Value> dests;
    for (OpResult result : results) {
      OpOperand &init = *cast<LinalgOp>(result.getOwner())
                             .getDpsInitOperand(result.getResultNumber());
      maps.push_back(group.getMap(init));
      dests.push_back(
          buildDest(cast<RankedTensorType>(result.getType()), maps.back()));
    }
    auto op = RowsOp::create(e, ValueRange(dests).getTypes(), inputs, dests,
                             sizes, e.getAffineMapArrayAttr(maps));
    op.getProgram().push_back(body.release());

    for (Operation *dependent : llvm::reverse(dependents))
      dependent->moveAfter(op);
    for (auto [old, fused] : llvm::zip_equal(results, op.getResults()))
      old.replaceAllUsesWith(fused);
    for (LinalgOp member : members)
      erase(member);
  }

private:
  /// Erases an op whose only users are members and aliases.
  void erase(Operation *op) {
    if (!erased.insert(op).second)
      return;
    while (!op->use_empty())
      erase(*op->user_begin());
    op->erase();
  }

  Value buildSize(AffineExpr loop) {
    // The first member that runs over the loop gets its size from an operand
    // that exists before the group.
    for (LinalgOp member : members)
      for (OpOperand &operand : member->getOpOperands())
        if (std::optional<unsigned> dim = group.findSpannedDim(operand, loop))
          return e.dim(operand.get(), *dim);
    return e.index(1);
  }

  Value buildDest(RankedTensorType type, AffineMap map) {
    SmallVector<Value> dynamic;
    for (auto [size, expr] :
         llvm::zip_equal(type.getShape(), map.getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (ShapedType::isDynamic(size))
        dynamic.push_back(loop ? sizes[loop.getPosition()] : Value(e.index(1)));
    }
    return tensor::EmptyOp::create(e, type, dynamic);
  }

  /// The element of an operand of a member.
  Value read(OpOperand &operand) {
    Value tensor = operand.get();
    if (!isa<TensorType>(tensor.getType()))
      return tensor;
    if (Value element = elements.lookup(stripAliases(tensor)))
      return element;
    if (Value filled = matchFill(tensor))
      return filled;
    Value &element = arguments[{tensor, group.getMap(operand)}];
    if (!element) {
      inputs.push_back(tensor);
      maps.push_back(group.getMap(operand));
      element =
          body->addArgument(getElementTypeOrSelf(tensor), tensor.getLoc());
    }
    return element;
  }

  void add(LinalgOp member) {
    e.setLoc(member.getLoc());
    IRMapping mapping;
    for (OpOperand &operand : member->getOpOperands())
      if (member.payloadUsesValueFromOperand(&operand))
        mapping.map(member.getMatchingBlockArgument(&operand), read(operand));

    std::optional<Reduction> reduction = matchReduction(member);
    for (Operation &op : member.getBlock()->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(op)) {
        auto loop =
            dyn_cast<AffineDimExpr>(group.getLoops(member)[index.getDim()]);
        mapping.map(index.getResult(),
                    loop ? Value(PositionOp::create(e, loop.getPosition()))
                         : Value(e.index(0)));
      } else if (reduction && &op == reduction->combiner) {
        Value value = mapping.lookupOrDefault(reduction->value);
        Value init = mapping.lookup(member.getRegionOutputArgs().front());
        mapping.map(
            op.getResult(0),
            group.reducesRows(member)
                ? Value(ReduceRowsOp::create(e, reduction->kind, value, init,
                                             sumsRowsFreely(member)))
                : ReduceOp::create(e, reduction->kind, value, init));
      } else {
        e.clone(op, mapping);
      }
    }
    for (auto [result, yielded] :
         llvm::zip_equal(member->getResults(),
                         member.getBlock()->getTerminator()->getOperands()))
      elements[result] = mapping.lookupOrDefault(yielded);
  }

  const RowGroup &group;

  SmallVector<LinalgOp> members;
  Emitter e;

  SmallVector<Value> sizes;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  /// The values in the body for the members' results, and for the inputs.
  DenseMap<Value, Value> elements;
  DenseMap<std::pair<Value, AffineMap>, Value> arguments;
  DenseSet<Operation *> erased;
};

struct FormRowProgramsPass
    : mp::impl::FormRowProgramsPassBase<FormRowProgramsPass> {
  using FormRowProgramsPassBase::FormRowProgramsPassBase;

  void runOnOperation() override {
    dropUnusedResults(getOperation());
    joinReducedLoops(getOperation(), /*sharesRows=*/fixedOrders);
    if (fixedOrders)
      getOperation().walk(addInitialValueLast);
    resolveSizes(getOperation());
    // Reductions are the first seeds, as they decide which loop is the columns.
    SmallVector<Operation *> seeds, pointwise;
    getOperation().walk([&](LinalgOp op) {
      if (fitsRowProgram(op) && !op->getParentOfType<LinalgOp>())
        (op.isAllParallelLoops() ? pointwise : seeds).push_back(op);
    });
    llvm::append_range(seeds, llvm::reverse(pointwise));

    DenseSet<Operation *> taken;
    for (Operation *seed : seeds) {
      if (taken.contains(seed))
        continue;
      RowGroup group(cast<LinalgOp>(seed), fixedOrders);
      if (!group.contains(seed))
        continue;
      for (LinalgOp member : group.getMembers())
        taken.insert(member);
      ProgramBuilder(group).replace();
    }
    resolveSizes(getOperation());
  }
};

} // namespace
