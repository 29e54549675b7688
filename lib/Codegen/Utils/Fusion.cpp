#include "mp/Codegen/Utils/Fusion.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

bool mp::isVectorizable(Type type) {
  return isStorageFloat(type) || type.isInteger(8) || type.isInteger(16) ||
         type.isInteger(32) || type.isInteger(64);
}

bool mp::worksOnVectors(Operation &op) {
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  // Upstream calls some divisions pure that would trap on a lane of zero.
  if (isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op))
    return getConstantIntValue(op.getOperand(1)).value_or(0) > 0;
  return isPure(&op) && llvm::all_of(op.getOperandTypes(), isScalar) &&
         llvm::all_of(op.getResultTypes(), isScalar) &&
         (op.hasTrait<OpTrait::Vectorizable>() || isa<arith::ConstantOp>(op));
}

std::optional<arith::AtomicRMWKind> mp::getCombiningKind(Operation *combiner) {
  using Kind = arith::AtomicRMWKind;
  return TypeSwitch<Operation *, std::optional<Kind>>(combiner)
      .Case([](arith::AddFOp) { return Kind::addf; })
      .Case([](arith::AddIOp) { return Kind::addi; })
      .Case([](arith::MulIOp) { return Kind::muli; })
      .Case([](arith::AndIOp) { return Kind::andi; })
      .Case([](arith::OrIOp) { return Kind::ori; })
      .Case([](arith::XOrIOp) { return Kind::xori; })
      .Case([](arith::MaxUIOp) { return Kind::maxu; })
      .Case([](arith::MinUIOp) { return Kind::minu; })
      .Case([](arith::MaxSIOp) { return Kind::maxs; })
      .Case([](arith::MinSIOp) { return Kind::mins; })
      .Case([](arith::MaximumFOp) { return Kind::maximumf; })
      .Case([](arith::MaxNumFOp) { return Kind::maxnumf; })
      .Case([](arith::MinimumFOp) { return Kind::minimumf; })
      .Case([](arith::MinNumFOp) { return Kind::minnumf; })
      .Default(std::nullopt);
}

std::optional<Reduction> mp::matchReduction(LinalgOp op) {
  if (op.getNumReductionLoops() == 0 || op.getNumDpsInits() != 1)
    return std::nullopt;
  Value init = op.getRegionOutputArgs().front();
  Operation *combiner = getYielded(op).getDefiningOp();
  if (!init.hasOneUse() || *init.user_begin() != combiner ||
      !combiner->hasOneUse())
    return std::nullopt;
  std::optional<arith::AtomicRMWKind> kind = getCombiningKind(combiner);
  if (!kind || !(isVectorizable(init.getType()) || init.getType().isInteger(1)))
    return std::nullopt;
  return Reduction{*kind, combiner->getOperand(combiner->getOperand(0) == init),
                   combiner};
}

bool mp::isWindowLoop(LinalgOp op, unsigned loop) {
  return llvm::any_of(op.getIndexingMapsArray(), [&](AffineMap map) {
    return llvm::any_of(map.getResults(), [&](AffineExpr expr) {
      return expr.isFunctionOfDim(loop) &&
             expr.getKind() == AffineExprKind::Add;
    });
  });
}

/// Upstream takes the size of a result from the last index that the op writes,
/// which for a map such as `2 * i` may lie anywhere in the destination.
static LogicalResult askDestination(tensor::DimOp dim,
                                    PatternRewriter &rewriter) {
  auto op = dim.getSource().getDefiningOp<LinalgOp>();
  if (!op)
    return failure();
  OpOperand *dest =
      op.getDpsInitOperand(cast<OpResult>(dim.getSource()).getResultNumber());
  if (op.getMatchingIndexingMap(dest).isProjectedPermutation())
    return failure();
  rewriter.modifyOpInPlace(dim,
                           [&] { dim.getSourceMutable().assign(dest->get()); });
  return success();
}

void mp::populateSizeResolutionPatterns(RewritePatternSet &patterns) {
  patterns.add(askDestination, /*benefit=*/2);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, patterns.getContext());
  bufferization::ToTensorOp::getCanonicalizationPatterns(patterns,
                                                         patterns.getContext());
}

namespace {
/// Follows sizes back through linalg ops and casts, as the patterns do. They
/// would walk a whole chain again for each `tensor.dim`.
class SizeOrigins {
public:
  using Size = std::pair<Value, int64_t>;

  Size get(Size size) const { return origins.lookup_or(size, size); }

  /// Ops must come in the order in which they run.
  void add(tensor::CastOp op) {
    if (auto type = dyn_cast<RankedTensorType>(op.getSource().getType());
        type && op.getType().hasRank())
      for (int64_t dim = 0; dim < type.getRank(); ++dim)
        if (op.getType().isDynamicDim(dim))
          origins.insert({{op, dim}, get({op.getSource(), dim})});
  }

  void add(LinalgOp op) {
    for (OpResult result : op->getResults())
      for (auto [dim, loop] : llvm::enumerate(
               op.getIndexingMapMatchingResult(result).getResults()))
        if (isa<AffineDimExpr>(loop) &&
            cast<ShapedType>(result.getType()).isDynamicDim(dim))
          if (Size first = findFirst(op, loop); first.first)
            origins.insert({{result, dim}, get(first)});
  }

private:
  static Size findFirst(LinalgOp op, AffineExpr loop) {
    for (OpOperand &operand : op->getOpOperands())
      if (auto dim =
              op.getMatchingIndexingMap(&operand).getResultPosition(loop))
        return isa<TensorType>(operand.get().getType())
                   ? Size(operand.get(), *dim)
                   : Size();
    return {};
  }

  DenseMap<Size, Size> origins;
};
} // namespace

static void askOrigins(Operation *root) {
  SizeOrigins origins;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<tensor::CastOp, LinalgOp>([&](auto step) { origins.add(step); })
        .Case([&](tensor::DimOp query) {
          std::optional<int64_t> asked = query.getConstantIndex();
          if (!asked)
            return;
          auto [tensor, dim] = origins.get({query.getSource(), *asked});
          query.getSourceMutable().assign(tensor);
          if (dim != *asked)
            query.getIndexMutable().assign(Value(Emitter(op).index(dim)));
        });
  });
}

void mp::resolveSizes(Operation *root) {
  askOrigins(root);
  RewritePatternSet patterns(root->getContext());
  populateSizeResolutionPatterns(patterns);
  (void)applyPatternsGreedily(root, std::move(patterns));
}
