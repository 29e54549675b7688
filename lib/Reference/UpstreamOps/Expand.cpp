// Rewrites the ops that have no evaluator, mostly with upstream's patterns.

#include "../Coverage.h"

#include "../OpTable.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

/// Whether the elements are floats that lack NaN or zero, in which APFloat
/// cannot compute.
static bool lacksValues(Type type) {
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return real && (!APFloat::semanticsHasNaN(real.getFloatSemantics()) ||
                  !APFloat::semanticsHasZero(real.getFloatSemantics()));
}

static bool needsWidening(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() &&
         !isa<arith::BitcastOp, arith::SelectOp, arith::ExtFOp, arith::TruncFOp,
              arith::ScalingExtFOp, arith::ScalingTruncFOp>(op) &&
         llvm::any_of(
             llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()),
             lacksValues);
}

/// Computes in f64, and rounds each result.
static void widen(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto getWide = [&](Value value) -> Type {
    auto shaped = dyn_cast<ShapedType>(value.getType());
    return shaped ? Type(shaped.clone(b.getF64Type())) : b.getF64Type();
  };
  for (OpOperand &operand : op->getOpOperands())
    if (Value x = operand.get(); lacksValues(x.getType()))
      operand.set(arith::ExtFOp::create(b, getWide(x), x));
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    if (!lacksValues(result.getType()))
      continue;
    auto rounded = arith::TruncFOp::create(b, result.getType(), result);
    result.replaceAllUsesExcept(rounded, rounded);
    result.setType(getWide(result));
  }
}

/// Front ends cast between signed, unsigned and signless integers that way.
static LogicalResult expandSignedness(UnrealizedConversionCastOp op,
                                      PatternRewriter &rewriter) {
  if (op.getNumOperands() != 1 || op.getNumResults() != 1)
    return failure();
  Type from = op.getOperand(0).getType(), to = op.getType(0);
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(to));
  if (!integer || !getElementTypeOrSelf(from).isInteger(integer.getWidth()))
    return failure();
  auto shaped = dyn_cast<ShapedType>(from);
  if (to != (shaped ? Type(shaped.clone(integer)) : integer) ||
      isa<BaseMemRefType>(to))
    return failure();
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, to, op.getOperand(0));
  return success();
}

static bool needsExpansion(Operation *op) {
  // Upstream's pattern aborts on this kind.
  if (auto loop = dyn_cast<affine::AffineParallelOp>(op);
      loop &&
      llvm::is_contained(loop.getReductions(),
                         arith::AtomicRMWKindAttr::get(
                             op->getContext(), arith::AtomicRMWKind::assign)))
    return false;
  return isa<affine::AffineYieldOp, UnrealizedConversionCastOp,
             arith::ScalingExtFOp, arith::ScalingTruncFOp>(op) ||
         (!OpTable::get().covers(op) &&
          isa_and_present<affine::AffineDialect, complex::ComplexDialect,
                          linalg::LinalgDialect, memref::MemRefDialect,
                          vector::VectorDialect>(op->getDialect()));
}

static LogicalResult expandSoftmax(linalg::SoftmaxOp op,
                                   PatternRewriter &rewriter) {
  if (!isa<FloatType>(getElementTypeOrSelf(op.getInput())) ||
      lacksValues(op.getInput().getType()))
    return failure();
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (succeeded(results))
    rewriter.replaceOp(op, *results);
  return results;
}

/// Upstream's formulas leave out the cases that `nnan` and `ninf` rule out.
static void dropPromises(arith::ArithFastMathInterface op) {
  if (arith::FastMathFlagsAttr flags = op.getFastMathFlagsAttr())
    op->setAttr(
        op.getFastMathAttrName(),
        arith::FastMathFlagsAttr::get(
            op->getContext(),
            bitEnumClear(flags.getValue(), arith::FastMathFlags::nnan |
                                               arith::FastMathFlags::ninf)));
}

static LogicalResult expandUpdate(memref::AtomicRMWOp op,
                                  PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value old = memref::LoadOp::create(b, op.getMemref(), op.getIndices());
  Value next = op.getKind() == arith::AtomicRMWKind::assign
                   ? op.getValue()
                   : arith::getReductionOp(op.getKind(), b, b.getLoc(), old,
                                           op.getValue());
  memref::StoreOp::create(b, next, op.getMemref(), op.getIndices());
  rewriter.replaceOp(op, old);
  return success();
}

/// As a `linalg.reduce`, so that a sum may take any order.
static LogicalResult expandReduction(vector::ReductionOp op,
                                     PatternRewriter &rewriter) {
  if (op.isMasked())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  SmallVector<Value> terms =
      vector::ToElementsOp::create(b, op.getVector()).getResults();
  if (op.getAcc())
    terms.insert(terms.begin(), op.getAcc());
  auto collect = [&](ArrayRef<int64_t> shape, ValueRange elements) -> Value {
    return tensor::FromElementsOp::create(
        b, RankedTensorType::get(shape, op.getType()), elements);
  };
  Value first = collect({}, terms.front());
  Value rest = collect(std::ssize(terms) - 1, ArrayRef(terms).drop_front());
  auto total = linalg::ReduceOp::create(
      b, rest, first, ArrayRef<int64_t>{0},
      [&](OpBuilder &inside, Location loc, ValueRange x) {
        linalg::YieldOp::create(
            inside, loc,
            vector::makeArithReduction(inside, loc, op.getKind(), x[0], x[1]));
      });
  rewriter.replaceOpWithNewOp<tensor::ExtractOp>(op, total.getResult(0),
                                                 ValueRange());
  return success();
}

/// Gives the lanes that a reduction leaves out its neutral element.
static LogicalResult expandMask(vector::MaskOp op, PatternRewriter &rewriter) {
  auto reduction = dyn_cast_if_present<vector::ReductionOp>(op.getMaskableOp());
  if (!reduction)
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value lanes = reduction.getVector();
  // Two values, or the step that names the neutral element would fold away.
  Value one = vector::ExtractOp::create(b, lanes, 0);
  Value other = vector::ExtractOp::create(b, lanes, 0);
  Value step = vector::makeArithReduction(b, b.getLoc(), reduction.getKind(),
                                          one, other);
  Value neutral = vector::BroadcastOp::create(
      b, lanes.getType(),
      arith::ConstantOp::create(
          b, *arith::getNeutralElement(step.getDefiningOp())));
  rewriter.replaceOpWithNewOp<vector::ReductionOp>(
      op, reduction.getKind(),
      arith::SelectOp::create(b, op.getMask(), lanes, neutral),
      reduction.getAcc());
  return success();
}

LogicalResult CoveredFunction::expand() {
  Operation *root = SymbolTable::getNearestSymbolTable(function);
  if (!root)
    root = function;
  auto stop = [](Operation *op) {
    return WalkResult(failure(needsExpansion(op) || needsWidening(op)));
  };
  if (!root->walk(stop).wasInterrupted())
    return success();

  IRMapping mapping;
  copy = root->clone(mapping);
  function = cast<func::FuncOp>(mapping.lookup(function.getOperation()));
  for (auto [original, clone] : mapping.getOperationMap())
    originals[clone] = original;
  copy->walk(dropPromises);
  SmallVector<UnrealizedConversionCastOp> casts;
  copy->walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);

  MLIRContext *context = root->getContext();
  context->loadDialect<arith::ArithDialect, math::MathDialect,
                       memref::MemRefDialect, scf::SCFDialect,
                       tensor::TensorDialect, linalg::LinalgDialect,
                       ub::UBDialect, vector::VectorDialect>();
  copy->walk([](Operation *op) {
    if (needsWidening(op))
      widen(op);
  });
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  populateComplexToStandardConversionPatterns(patterns);
  arith::populateExpandScalingExtTruncPatterns(patterns);
  patterns.add(expandSignedness);
  patterns.add(expandSoftmax);
  patterns.add(expandUpdate);
  patterns.add(expandReduction);
  patterns.add(expandMask);
  populateAffineToVectorConversionPatterns(patterns);
  vector::populateVectorContractLoweringPatterns(
      patterns, vector::VectorContractLowering::Dot);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerReduction);

  // What cannot be expanded stays, and is refused if the function reaches it.
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    return needsExpansion(op) ? std::nullopt : std::optional(true);
  });
  // Upstream's folders make poison of what has a defined value here.
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(copy.get(), target, std::move(patterns),
                                config);
}
