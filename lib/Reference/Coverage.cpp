#include "Coverage.h"

#include "OpTable.h"
#include "mp/Dialect/Limits.h"
#include "mp/Dialect/MP.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

//===----------------------------------------------------------------------===//
// Expansion
//===----------------------------------------------------------------------===//

/// Some ops are evaluated by the op that holds them.
static bool isEvaluated(Operation *op) {
  return OpTable::get().lookup(op) || op->hasTrait<OpTrait::IsTerminator>() ||
         isa<tensor::ParallelInsertSliceOp, linalg::IndexOp>(op);
}

static bool needsExpansion(Operation *op) {
  return isa<affine::AffineYieldOp>(op) ||
         (!isEvaluated(op) &&
          isa_and_present<affine::AffineDialect, complex::ComplexDialect,
                          linalg::LinalgDialect>(op->getDialect()));
}

static LogicalResult expandSoftmax(linalg::SoftmaxOp op,
                                   PatternRewriter &rewriter) {
  if (!isa<FloatType>(getElementTypeOrSelf(op.getInput())))
    return failure();
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (succeeded(results))
    rewriter.replaceOp(op, *results);
  return results;
}

/// The plain formula, as for a quotient.
static LogicalResult expandMagnitude(complex::AbsOp op,
                                     PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto square = [&](Value x) {
    return arith::MulFOp::create(b, x, x, op.getFastmath());
  };
  Value sum = arith::AddFOp::create(
      b, square(complex::ReOp::create(b, op.getComplex())),
      square(complex::ImOp::create(b, op.getComplex())));
  rewriter.replaceOpWithNewOp<math::SqrtOp>(op, sum);
  return success();
}

LogicalResult CoveredFunction::expand() {
  Operation *root = SymbolTable::getNearestSymbolTable(function);
  if (!root)
    root = function;
  auto stop = [](Operation *op) {
    return needsExpansion(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (!root->walk(stop).wasInterrupted())
    return success();

  IRMapping mapping;
  copy = root->clone(mapping);
  function = cast<func::FuncOp>(mapping.lookup(function.getOperation()));
  for (auto [original, clone] : mapping.getOperationMap())
    originals[clone] = original;

  MLIRContext *context = root->getContext();
  context->loadDialect<arith::ArithDialect, math::MathDialect,
                       memref::MemRefDialect, scf::SCFDialect,
                       tensor::TensorDialect>();
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  populateComplexToStandardConversionPatterns(
      patterns, complex::ComplexRangeFlags::basic);
  patterns.add(expandMagnitude, /*benefit=*/2);
  patterns.add(expandSoftmax);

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

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

static InFlightDiagnostic emitNotCovered(Operation *op) {
  return emitError(op->getLoc(), "the reference interpreter does not cover ");
}

static bool isCovered(Type type) {
  if (isa<PackedType>(type))
    return true;
  auto vector = dyn_cast<VectorType>(type);
  return Tensor::supports(getElementTypeOrSelf(type)) &&
         !(vector && vector.isScalable());
}

static LogicalResult verifyTypes(Operation *op, TypeRange types,
                                 function_ref<bool(Type)> isAllowed) {
  for (Type type : types)
    if (!isAllowed(type))
      return emitNotCovered(op) << "values of type " << type;
  return success();
}

namespace {
class Coverage {
public:
  /// Returns how deep the calls of `function` nest.
  FailureOr<int> verify(func::FuncOp function, int numCallers = 0) {
    auto seen = depths.find(function);
    int known = seen == depths.end() ? 0 : seen->second;
    if (numCallers + known > kMaxCallDepth)
      return emitNotCovered(function)
             << "calls that nest deeper than the limit of " << kMaxCallDepth;
    if (seen != depths.end())
      return known;
    if (function.isExternal())
      return emitNotCovered(function)
             << "@" << function.getName() << ", which has no body";

    entered.insert(function);
    int depth = 0;
    auto visit = [&](Operation *op) -> WalkResult {
      if (!isEvaluated(op))
        return emitNotCovered(op) << "'" << op->getName() << "'";
      if (failed(verifyTypes(op, op->getResultTypes(), isCovered)))
        return failure();
      auto call = dyn_cast<func::CallOp>(op);
      if (!call)
        return success();
      auto callee = cast<func::FuncOp>(call.resolveCallableInTable(&symbols));
      if (entered.contains(callee) && !depths.contains(callee))
        return emitNotCovered(call) << "recursive calls";
      FailureOr<int> own = verify(callee, numCallers + 1);
      depth = std::max(depth, own.value_or(0) + 1);
      return LogicalResult(own);
    };
    if (function.getBody().walk<WalkOrder::PreOrder>(visit).wasInterrupted())
      return failure();
    return depths[function] = depth;
  }

private:
  SymbolTableCollection symbols;
  DenseSet<Operation *> entered;
  /// Of the functions whose walk has ended.
  DenseMap<Operation *, int> depths;
};
} // namespace

FailureOr<CoveredFunction> CoveredFunction::get(func::FuncOp function) {
  auto hasDescriptors = [](Type type) {
    return TensorPattern::get(type).has_value();
  };
  CoveredFunction covered;
  covered.function = function;
  if (failed(
          verifyTypes(function, function.getArgumentTypes(), hasDescriptors)) ||
      failed(
          verifyTypes(function, function.getResultTypes(), hasDescriptors)) ||
      failed(covered.expand()) || failed(Coverage().verify(covered.function)))
    return failure();
  return covered;
}
