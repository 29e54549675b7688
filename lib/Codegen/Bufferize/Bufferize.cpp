// The mp-bufferize pass.

#include "mp/Codegen/Passes.h"

#include "CarriedTensors.h"
#include "DenseArguments.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Bufferization/Transforms/Bufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::mp {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::bufferization;

namespace {
/// A tensor that a loop passes on, and that lies outside the loop's buffer.
struct Move {
  CarriedTensor tensor;
  /// Whether it may lie in a buffer that is about to be overwritten.
  bool isExposed;
};
} // namespace

static LogicalResult findMoves(Block &body, const OneShotAnalysisState &state,
                               SmallVectorImpl<Move> &moves) {
  for (CarriedTensor tensor : getCarriedTensors(body)) {
    Value next = tensor.next->get();
    if (tensor.old && state.areEquivalentBufferizedValues(next, tensor.old))
      continue;
    if (!tensor.keepsType())
      return emitError(body.getParentOp()->getLoc(),
                       "a tensor that a loop carries must keep its type and "
                       "its place among the loop's values");
    bool isExposed = llvm::any_of(body.getArguments(), [&](Value carried) {
      return isa<TensorType>(carried.getType()) &&
             state.areAliasingBufferizedValues(next, carried);
    });
    moves.push_back({tensor, isExposed});
  }
  return success();
}

static void writeBack(ArrayRef<Move> moves) {
  for (auto [tensor, isExposed] : moves) {
    Emitter e(tensor.next->getOwner());
    // Canonicalization can pair a while loop's values anew.
    if (isa<scf::WhileOp>(tensor.next->getOwner()->getParentOp()))
      tensor.guardShape();
    if (isExposed)
      tensor.next->set(
          AllocTensorOp::create(e, cast<RankedTensorType>(tensor.old.getType()),
                                ValueRange(), tensor.next->get()));
  }
  for (const Move &move : moves) {
    Emitter e(move.tensor.next->getOwner());
    move.tensor.next->set(MaterializeInDestinationOp::create(
                              e, move.tensor.next->get(), move.tensor.old)
                              .getResult());
  }
}

/// As upstream's `insertTensorCopies`, which would have a loop pass on a new
/// allocation. A plan gives each allocation one place for all iterations.
static LogicalResult insertCopies(Operation *root,
                                  const OneShotAnalysisState &analysis,
                                  const BufferizationState &state) {
  SmallVector<Move> moves;
  IRRewriter rewriter(root->getContext());
  auto findAllMoves = [&](Block *body) -> WalkResult {
    return findMoves(*body, analysis, moves);
  };
  auto resolveConflicts = [&](BufferizableOpInterface op) -> WalkResult {
    rewriter.setInsertionPoint(op);
    return isa<scf::ForOp, scf::WhileOp>(op)
               ? op.resolveTensorOpOperandConflicts(rewriter, analysis, state)
               : op.resolveConflicts(rewriter, analysis, state);
  };
  if (root->walk(findAllMoves).wasInterrupted() ||
      root->walk(resolveConflicts).wasInterrupted())
    return failure();
  writeBack(moves);
  return success();
}

/// Upstream gives the buffer a size of 0 where the type has a dynamic one.
static void replaceEmptyCollapse(tensor::CollapseShapeOp op) {
  if (!llvm::is_contained(op.getSrcType().getShape(), 0))
    return;
  Emitter e(op);
  SmallVector<Value> sizes;
  for (auto [group, declared] : llvm::zip_equal(
           op.getReassociationIndices(), op.getResultType().getShape())) {
    if (ShapedType::isStatic(declared))
      continue;
    Index size = e.index(1);
    for (int64_t dim : group)
      size = size * e.dim(op.getSrc(), dim);
    sizes.push_back(size);
  }
  replaceOp(op, AllocTensorOp::create(e, op.getResultType(), sizes));
}

/// Canonicalization turns a concatenation of fills into a fill of a
/// concatenation, which would copy memory that nothing has written.
static void foldConcatsOfEmpty(Operation *root) {
  SmallVector<Operation *> concats;
  root->walk([&](tensor::ConcatOp op) { concats.push_back(op); });
  RewritePatternSet patterns(root->getContext());
  tensor::populateFoldTensorEmptyPatterns(patterns);
  (void)applyOpPatternsGreedily(concats, std::move(patterns),
                                GreedyRewriteConfig().setStrictness(
                                    GreedyRewriteStrictness::ExistingOps));
}

/// A copy into a loop's tensor has the loop's initial value as its destination
/// once the loop has folded away. CSE may share that, and then nothing can be
/// written in its place.
static void dropCopyOverFill(MaterializeInDestinationOp copy) {
  Operation *initial = copy.getDest().getDefiningOp();
  if (!isa_and_present<linalg::FillOp, arith::ConstantOp>(initial))
    return;
  Emitter e(copy);
  replaceOp(copy, e.createOrFold<tensor::CastOp>(copy.getDest().getType(),
                                                 copy.getSource()));
  if (initial->use_empty())
    initial->erase();
}

/// CSE leaves one `tensor.empty` for all destinations of a size, and upstream's
/// analysis compares each of its uses with every other.
static void splitSharedEmpty(tensor::EmptyOp empty) {
  constexpr unsigned kManyUses = 256;
  if (empty.getResult().hasNUsesOrMore(kManyUses))
    for (OpOperand &use : llvm::make_early_inc_range(empty->getUses()))
      use.set(OpBuilder(use.getOwner()).clone(*empty)->getResult(0));
}

/// A concatenation or a padding copies each input to a part of its result. The
/// verifier takes a part without elements for one that is out of bounds.
static void eraseEmptyCopy(memref::CopyOp copy) {
  auto part = copy.getTarget().getDefiningOp<memref::SubViewOp>();
  if (!part || !part->hasOneUse() ||
      (!llvm::is_contained(part.getType().getShape(), 0) &&
       !llvm::is_contained(part.getSourceType().getShape(), 0)))
    return;
  copy.erase();
  part.erase();
}

/// Upstream would only say that the op was not bufferized.
static WalkResult checkBufferizable(Operation *op) {
  if (isa<BufferizableOpInterface>(op) || isOpTriviallyDead(op))
    return success();
  for (Type type :
       llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (isa<TensorType>(type))
      return emitError(op->getLoc())
             << "cannot compile '" << op->getName() << "' on " << type << ": "
             << (isa<UnrankedTensorType>(type)
                     ? "give the tensor a rank with 'tensor.cast'"
                     : "write it with linalg, tensor and scf.for ops");
  return success();
}

namespace {
struct BufferizePass : mp::impl::BufferizePassBase<BufferizePass> {
  void runOnOperation() override {
    foldConcatsOfEmpty(getOperation());
    getOperation().walk(replaceEmptyCollapse);
    getOperation().walk(collapseArgumentInPlace);
    getOperation().walk(dropCopyOverFill);
    getOperation().walk(splitSharedEmpty);
    OneShotBufferizationOptions options;
    options.allowReturnAllocsFromLoops = true;
    if (getOperation().walk(checkBufferizable).wasInterrupted())
      return signalPassFailure();
    OneShotAnalysisState analysis(getOperation(), options);
    BufferizationState state;
    if (failed(analyzeOp(getOperation(), analysis)) ||
        failed(insertCopies(getOperation(), analysis, state)) ||
        failed(bufferizeOp(getOperation(), options, state)))
      return signalPassFailure();
    getOperation().walk(eraseEmptyCopy);
  }
};
} // namespace
