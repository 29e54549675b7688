// The mp-raise-from-linalg pass and its patterns.
//
//   %c = linalg.matmul ins(%a, %b : f16) outs(%zeros : f32)
//   %r = arith.truncf %c : f32 to f16
//
// becomes
//
//   %r = mp.matmul %a, %b acc f32 : f16, f16 -> f16

#include "mp/Transforms/Passes.h"

#include "Driver.h"
#include "Product.h"
#include "RaiseIntegers.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Transforms/Patterns.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

namespace mlir::mp {
#define GEN_PASS_DEF_RAISEFROMLINALGPASS
#include "mp/Transforms/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

static bool startsFromZero(const Product &product) {
  Value filled = matchFill(product.init);
  Value initial = filled ? filled : product.init;
  return matchPattern(initial, m_PosZeroFloat()) ||
         matchPattern(initial, m_Zero());
}

/// The bias vector that is broadcast, and perhaps extended, to give `init`.
static Value matchBias(Value init) {
  int64_t dim = std::ssize(getSizes(init)) - 1;
  Value bias;
  while (std::optional<Move> move = matchMove(init.getDefiningOp())) {
    const auto *found = llvm::find(move->source.loops, dim);
    if (found == move->source.loops.end() ||
        (move->conversion && !isFloatExtension(move->conversion)))
      break;
    dim = found - move->source.loops.begin();
    init = move->source.tensor;
    if (move->source.loops.size() == 1 && isStorageFloat(getValueType(init)))
      bias = init;
  }
  return bias;
}

/// The only consumer of `op`, if all it does is round each element.
static Operation *matchRounding(Operation *op) {
  auto users = llvm::filter_to_vector(op->getUsers(), [](Operation *user) {
    return !isa<tensor::DimOp>(user);
  });
  std::optional<Move> move =
      users.size() == 1 ? matchMove(users.front()) : std::nullopt;
  if (!move || !isNearestRounding(move->conversion) ||
      move->source.tensor != op->getResult(0))
    return nullptr;
  Value rounded = users.front()->getResult(0);
  auto type = cast<RankedTensorType>(rounded.getType());
  return move->source.loops == indexInOrder(rounded).loops &&
                 isStorageFloat(type.getElementType()) && !type.getEncoding()
             ? users.front()
             : nullptr;
}

static Value addInitialValue(Emitter &e, const Product &product, Value sums) {
  return buildLinalg(e, indexInOrder(sums), indexInOrder(product.init),
                     [&](ValueRange x) -> Value {
                       if (product.getAcc().isInteger())
                         return arith::AddIOp::create(e, x[1], x[0]);
                       return arith::AddFOp::create(e, x[1], x[0]);
                     });
}

static void raiseFloats(PatternRewriter &rewriter, LinalgOp op,
                        const Product &product) {
  Emitter e(op.getLoc(), rewriter);
  Matrices matrices(e, product);
  Value bias = matrices.endsWithColumns() ? matchBias(product.init) : nullptr;
  bool isComplete = bias || startsFromZero(product);
  Operation *rounding = isComplete ? matchRounding(op) : nullptr;
  Type element = getValueType((rounding ? rounding : op)->getResult(0));
  auto matmul =
      MatmulOp::create(e, matrices.getResultType(element), matrices.lhs,
                       matrices.rhs, bias, matrices.transposeA,
                       matrices.transposeB, cast<FloatType>(product.getAcc()),
                       product.reassociate, op->hasAttr(kFlushSubnormalsAttr));
  if (Attribute schedule = op->getDiscardableAttr(kScheduleAttr))
    matmul->setDiscardableAttr(kScheduleAttr, schedule);

  Value result = matrices.restore(matmul);
  if (!isComplete)
    result = addInitialValue(e, product, result);
  if (rounding)
    rewriter.replaceOp(rounding, e.createOrFold<tensor::CastOp>(
                                     rounding->getResult(0).getType(), result));
  // After a rounding, only `tensor.dim` ops still use it.
  rewriter.replaceOp(op, result);
}

namespace {

struct RaiseContraction : OpInterfaceRewritePattern<LinalgOp> {
  RaiseContraction(MLIRContext *context, RaiseFromLinalgOptions options)
      : OpInterfaceRewritePattern(context), options(std::move(options)) {}

  LogicalResult matchAndRewrite(LinalgOp op,
                                PatternRewriter &rewriter) const override {
    llvm::Expected<Product> product = Product::match(op);
    if (!product)
      return rewriter.notifyMatchFailure(op, toString(product.takeError()));
    if (options.filter && !options.filter(op))
      return failure();
    bool isZero = startsFromZero(*product);
    Type acc = product->getAcc();
    if (!isZero && acc.getIntOrFloatBitWidth() < 32)
      return rewriter.notifyMatchFailure(
          op, "a 16-bit sum must take its initial value first");
    if (!acc.isInteger()) {
      raiseFloats(rewriter, op, *product);
      return success();
    }
    Emitter e(op.getLoc(), rewriter);
    Value sums = raiseIntegers(e, *product, options.refuseOverflow);
    rewriter.replaceOp(op, isZero ? sums : addInitialValue(e, *product, sums));
    return success();
  }

  RaiseFromLinalgOptions options;
};

struct RaiseFromLinalgPass
    : mp::impl::RaiseFromLinalgPassBase<RaiseFromLinalgPass> {
  using Base::Base;

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateRaiseFromLinalgPatterns(patterns,
                                    {.refuseOverflow = refuseOverflow});
    if (failed(applyWithoutFolding(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace

void mp::populateRaiseFromLinalgPatterns(
    RewritePatternSet &patterns, const RaiseFromLinalgOptions &options) {
  patterns.add<RaiseContraction>(patterns.getContext(), options);
}
