// The mp-define-values pass.
//
//   %r = arith.shli %x, %n : i32
//
// is poison from 32 on, and so is all that follows from it. It becomes
//
//   %s = arith.shli %x, %n : i32
//   %r = arith.select (%n <u 32), %s, 0
//
// A select is not poisoned by the operand that it leaves.

#include "mp/Codegen/Passes.h"

#include "mp/Codegen/Math/Folding.h"
#include "mp/Codegen/Utils/FastMath.h"
#include "mp/Codegen/Utils/NarrowFloats.h"
#include "mp/Support/Bits.h"
#include "mp/Support/Emitter.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_DEFINEVALUESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static void replacePoison(ub::PoisonOp poison) {
  Emitter e(poison);
  Type type = poison.getType(), element = getElementTypeOrSelf(type);
  auto tensor = dyn_cast<TensorType>(type);
  if (isa<BaseMemRefType>(type) || (tensor && !tensor.hasStaticShape()))
    return;
  Value zero;
  if (auto complex = dyn_cast<ComplexType>(element)) {
    Value part = e.zero(complex.getElementType());
    zero = complex::CreateOp::create(e, complex, part, part);
    if (tensor)
      zero = tensor::SplatOp::create(e, zero, tensor);
  } else if (element.isIntOrIndexOrFloat()) {
    zero = e.splat(type, e.getZeroAttr(element));
  } else {
    return;
  }
  replaceOp(poison, zero);
}

/// Drops the flags that make a result poison, or let folding change it.
static void dropPromises(Operation *op) {
  MLIRContext *context = op->getContext();
  if (auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
    op->setAttr(flagged.getIntegerOverflowAttrName(),
                arith::IntegerOverflowFlagsAttr::get(
                    context, arith::IntegerOverflowFlags::none));
  keepFastMath(op,
               arith::FastMathFlags::contract | arith::FastMathFlags::reassoc);
  TypeSwitch<Operation *>(op)
      .Case<arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp, arith::ShRUIOp>(
          [](auto exact) { exact.setIsExact(false); })
      .Case([](vector::ShuffleOp shuffle) {
        // A position of -1 stands for poison.
        shuffle.setMask(
            llvm::map_to_vector(shuffle.getMask(), [](int64_t lane) {
              return std::max<int64_t>(lane, 0);
            }));
      });
}

/// Whether `op` has floats that no back end computes with. Some lack values
/// that upstream's folders would give them.
static bool hasForeignFloats(Operation *op) {
  return llvm::any_of(
      llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()),
      [](Type type) {
        Type element = getElementTypeOrSelf(type);
        return isSmallFloat(element) && !isStorageFloat(element);
      });
}

template <typename From, typename To>
static void respell(ConversionTarget &target, RewritePatternSet &patterns) {
  target.addIllegalOp<From>();
  patterns.add(+[](From op, PatternRewriter &rewriter) {
    rewriter.replaceOpWithNewOp<To>(op, op.getLhs(), op.getRhs());
    return success();
  });
}

/// Whether `op` is affine arithmetic that can neither trap nor overflow: it
/// works on positions and sizes, and divides by constants.
static bool isTame(Operation *op) {
  if (!isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
    return false;
  bool dividesByValue = false;
  op->getAttrOfType<AffineMapAttr>("map").getValue().walkExprs(
      [&](AffineExpr expr) {
        auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
        if (!binary || expr.getKind() == AffineExprKind::Add ||
            expr.getKind() == AffineExprKind::Mul)
          return;
        auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
        dividesByValue |= !divisor || divisor.getValue() <= 0;
      });
  return !dividesByValue && llvm::all_of(op->getOperands(), [](Value operand) {
    Operation *producer = operand.getDefiningOp();
    if (!producer)
      return isa<LoopLikeOpInterface>(operand.getParentBlock()->getParentOp());
    return isa<linalg::IndexOp, ShapedDimOpInterface, arith::ConstantOp,
               affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
        producer);
  });
}

/// Spells all that may be undefined with the scalar and vector ops of `arith`
/// and `memref`, which this pass and `mp-guard-shapes` know.
static LogicalResult respellAsArith(Operation *root) {
  RewritePatternSet patterns(root->getContext());
  populateAffineToStdConversionPatterns(patterns);
  populateAffineToVectorConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);

  ConversionTarget target(*root->getContext());
  // Upstream folds `xori %x, %x` to a constant even if its shape is dynamic.
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    return !OpTrait::hasElementwiseMappableTraits(op) ||
           llvm::none_of(op->getResultTypes(), [&](Type type) {
             auto tensor = dyn_cast<RankedTensorType>(type);
             return tensor &&
                    (!tensor.hasStaticShape() || hasForeignFloats(op));
           });
  });
  target.addDynamicallyLegalDialect<affine::AffineDialect>(isTame);
  target.addDynamicallyLegalOp<arith::FPToSIOp, arith::FPToUIOp, arith::ShLIOp,
                               arith::ShRSIOp, arith::ShRUIOp,
                               arith::IndexCastOp, arith::IndexCastUIOp>(
      [](Operation *op) {
        return !isa<RankedTensorType>(op->getResultTypes()[0]);
      });
  arith::populateExpandScalingExtTruncPatterns(patterns);
  target.addIllegalOp<arith::ScalingExtFOp, arith::ScalingTruncFOp>();
  respell<index::DivSOp, arith::DivSIOp>(target, patterns);
  respell<index::DivUOp, arith::DivUIOp>(target, patterns);
  respell<index::RemSOp, arith::RemSIOp>(target, patterns);
  respell<index::RemUOp, arith::RemUIOp>(target, patterns);
  respell<index::CeilDivSOp, arith::CeilDivSIOp>(target, patterns);
  respell<index::CeilDivUOp, arith::CeilDivUIOp>(target, patterns);
  respell<index::FloorDivSOp, arith::FloorDivSIOp>(target, patterns);
  respell<index::ShlOp, arith::ShLIOp>(target, patterns);
  respell<index::ShrSOp, arith::ShRSIOp>(target, patterns);
  respell<index::ShrUOp, arith::ShRUIOp>(target, patterns);
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(root, target, std::move(patterns), config);
}

/// A bound on `value` as an unsigned number, from the few ops that make it.
static APInt findUpperBound(Value value, int depth = 4) {
  unsigned width = ConstantIntRanges::getStorageBitwidth(value.getType());
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant;
  Operation *op = value.getDefiningOp();
  APInt bound = APInt::getMaxValue(width);
  if (depth == 0 ||
      !isa_and_present<arith::AndIOp, arith::RemUIOp, arith::MinUIOp,
                       arith::MulIOp, arith::ExtUIOp, arith::IndexCastOp,
                       arith::IndexCastUIOp>(op))
    return bound;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    if (APInt constant; matchPattern(operand, m_ConstantInt(&constant)))
      return ConstantIntRanges::constant(constant);
    APInt most = findUpperBound(operand, depth - 1);
    return ConstantIntRanges::fromUnsigned(APInt::getZero(most.getBitWidth()),
                                           most);
  });
  cast<InferIntRangeInterface>(op).inferResultRanges(
      operands,
      [&](Value, const ConstantIntRanges &range) { bound = range.umax(); });
  return bound;
}

/// Gives the users of `op` what `correct` makes of its result.
static void correctResult(Operation *op,
                          function_ref<Value(Emitter &, Value)> correct) {
  Value raw = op->getResult(0);
  auto uses = llvm::to_vector(llvm::make_pointer_range(raw.getUses()));
  Emitter e(op);
  e.setInsertionPointAfter(op);
  Value defined = correct(e, raw);
  for (OpOperand *use : uses)
    use->set(defined);
}

/// Returns whether that took any ops.
static bool defineShift(Operation *op) {
  Value amount = op->getOperand(1);
  Type type = amount.getType();
  unsigned width = ConstantIntRanges::getStorageBitwidth(type);
  if (width == 0 || findUpperBound(amount).ult(width))
    return false;
  Emitter before(op);
  Value most = before.intConstant(type, width - 1);
  if (isa<arith::ShRSIOp>(op)) {
    op->setOperand(1, arith::MinUIOp::create(before, amount, most));
    return true;
  }
  // LLVM's NVPTX drops the select, and shifts by the low 32 bits of the amount.
  // So a wide type is shifted as far as it can be, and then once more.
  if (width > 32) {
    op->setOperand(1, arith::MinUIOp::create(before, amount, most));
    correctResult(op, [&](Emitter &e, Value shifted) -> Value {
      Value excess = arith::SubIOp::create(e, amount, op->getOperand(1));
      Operation *again = e.clone(*op);
      Emitter at(again);
      again->setOperands({shifted, arith::MinUIOp::create(
                                       at, excess, at.intConstant(type, 1))});
      return again->getResult(0);
    });
    return true;
  }
  correctResult(op, [&](Emitter &e, Value shifted) -> Value {
    Value fits = e.compare(arith::CmpIPredicate::ule, amount, most);
    return e.where(fits, shifted, e.intConstant(type, 0));
  });
  return true;
}

/// Makes a narrow result the low bits of a conversion to i32, which it returns.
/// Front ends count on that: torch-mlir converts to unsigned bytes with fptosi.
static Operation *convertThroughI32(Operation *op) {
  Emitter e(op);
  Type type = op->getResult(0).getType();
  Type wide = withElementType(type, e.getI32Type());
  auto conversion = arith::FPToSIOp::create(e, wide, op->getOperand(0));
  replaceOp(op, arith::TruncIOp::create(e, type, conversion));
  return conversion;
}

static bool defineCast(Operation *op) {
  Value x = op->getOperand(0);
  auto from = cast<FloatType>(getElementTypeOrSelf(x));
  if (getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() < 32)
    op = convertThroughI32(op);
  Type type = op->getResult(0).getType(), to = getElementTypeOrSelf(type);
  bool isUnsigned = isa<arith::FPToUIOp>(op);
  unsigned width = to.getIntOrFloatBitWidth();
  correctResult(op, [&](Emitter &e, Value result) -> Value {
    // No float lies between an end of the integers and the one next inside it.
    auto saturate = [&](arith::CmpFPredicate beyond, const APSInt &end) {
      APFloat limit(from.getFloatSemantics());
      limit.convertFromAPInt(end, !isUnsigned, APFloat::rmTowardZero);
      Value isBeyond = e.compare(
          beyond, x, e.splat(x.getType(), e.getFloatAttr(from, limit)));
      result =
          e.where(isBeyond, e.splat(type, e.getIntegerAttr(to, end)), result);
    };
    saturate(arith::CmpFPredicate::OGT, APSInt::getMaxValue(width, isUnsigned));
    saturate(isUnsigned ? arith::CmpFPredicate::ULT : arith::CmpFPredicate::OLT,
             APSInt::getMinValue(width, isUnsigned));
    if (!isUnsigned)
      result = e.where(e.isNaN(x), e.intConstant(type, 0), result);
    return result;
  });
  return true;
}

/// A float without NaN has no infinity either. As in ONNX and PTX, it
/// saturates, and NaN gives its largest value.
static bool defineRounding(arith::TruncFOp op) {
  auto to = cast<FloatType>(getElementTypeOrSelf(op.getType()));
  if (APFloat::semanticsHasNaN(to.getFloatSemantics()))
    return false;
  Emitter e(op);
  Value x = op.getIn();
  if (isSmallFloat(getElementTypeOrSelf(x)))
    x = e.convertFloat(x, e.getF32Type());
  double largest =
      APFloat::getLargest(to.getFloatSemantics()).convertToDouble();
  Value high = e.floatConstant(x.getType(), largest);
  Value low = e.floatConstant(x.getType(), -largest);
  x = e.where(e.compare(arith::CmpFPredicate::OLT, x, high), x, high);
  op.getInMutable().assign(
      e.where(e.compare(arith::CmpFPredicate::OGT, x, low), x, low));
  return true;
}

/// Upstream folds the NaN of f8E8M0FNU to infinity.
static bool defineExtension(arith::ExtFOp op) {
  if (!isa<Float8E8M0FNUType>(getElementTypeOrSelf(op.getIn())))
    return false;
  Emitter e(op);
  Value wide = FloatConversion().emit(e, op.getIn(), e.getF32Type());
  replaceOp(op, e.convertFloat(wide, getElementTypeOrSelf(op.getType())));
  return true;
}

/// Upstream folds a cast and the cast back to nothing, even if the first loses
/// bits. So an `arith.trunci` loses them.
static bool defineIndexCast(Operation *op) {
  Value x = op->getOperand(0);
  Type type = op->getResult(0).getType();
  unsigned width = ConstantIntRanges::getStorageBitwidth(type);
  if (isa<BaseMemRefType>(type) ||
      ConstantIntRanges::getStorageBitwidth(x.getType()) <= width ||
      findUpperBound(x).getActiveBits() < width)
    return false;
  Emitter before(op);
  if (getElementTypeOrSelf(type).isIndex()) {
    op->setOperand(0, Bits(before, x).truncate(width));
    return true;
  }
  op->getResult(0).setType(withElementType(type, before.getI64Type()));
  correctResult(op, [&](Emitter &e, Value wide) -> Value {
    return Bits(e, wide).truncate(width);
  });
  return true;
}

/// Upstream folds the angle of two zeros to NaN. It is that of a point on the
/// axis that the sign of x names.
static bool defineAngle(math::Atan2Op op) {
  Emitter e(op);
  Value y = op.getLhs(), x = op.getRhs();
  auto isZero = [&](Value value) {
    return e.compare(arith::CmpFPredicate::OEQ, value,
                     e.floatConstant(x.getType(), 0));
  };
  Value isOrigin = isZero(x);
  isOrigin = e.both(isOrigin, isZero(y));
  op.getRhsMutable().assign(e.where(
      isOrigin, math::CopySignOp::create(e, e.floatConstant(x.getType(), 1), x),
      x));
  hideFromFolding(op);
  return true;
}

namespace {
struct DefineValuesPass : mp::impl::DefineValuesPassBase<DefineValuesPass> {

  void runOnOperation() override {
    getOperation().walk(replacePoison);
    if (failed(respellAsArith(getOperation())))
      return signalPassFailure();

    SetVector<linalg::LinalgOp> changed;
    getOperation().walk([&](Operation *op) {
      if (!hasForeignFloats(op) || !op->hasTrait<OpTrait::Elementwise>() ||
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
        return;
      if (auto parent = dyn_cast<linalg::LinalgOp>(op->getParentOp());
          parent && !isa<arith::ExtFOp, arith::TruncFOp>(op))
        changed.insert(parent);
      widenNarrowArithmetic(op);
    });
    getOperation().walk([&](Operation *op) {
      dropPromises(op);
      // Bufferization refuses what has no rank.
      if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
        return;
      auto parent = dyn_cast_if_present<linalg::LinalgOp>(op->getParentOp());
      bool grew =
          TypeSwitch<Operation *, bool>(op)
              .Case<arith::FPToSIOp, arith::FPToUIOp>(defineCast)
              .Case<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(defineShift)
              .Case<arith::IndexCastOp, arith::IndexCastUIOp>(defineIndexCast)
              .Case(defineAngle)
              .Case(defineExtension)
              .Case(defineRounding)
              .Default(hideFromFolding);
      if (grew && parent)
        changed.insert(parent);
    });
    // The name of a named op stands for the body that it had.
    for (linalg::LinalgOp op : changed) {
      IRRewriter rewriter(op);
      (void)linalg::generalizeNamedOp(rewriter, op);
    }
  }
};
} // namespace
