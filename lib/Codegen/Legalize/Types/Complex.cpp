// Complex numbers as real arithmetic.
//
// Upstream's formulas leave `complex.create`, `re` and `im`. A vector holds no
// complex numbers, so those of up to 64 bits then become the integers that have
// their layout, and these three ops become shifts.

#include "Retype.h"

#include "mp/Codegen/Utils/FastMath.h"
#include "mp/Support/Bits.h"
#include "mp/Support/Walk.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::mp;

static bool isComplexOp(Operation *op) {
  return isa_and_present<complex::ComplexDialect>(op->getDialect());
}

static void splitConstant(complex::ConstantOp op) {
  Emitter e(op);
  auto getPart = [&](unsigned i) {
    return arith::ConstantOp::create(e, cast<TypedAttr>(op.getValue()[i]));
  };
  Value real = getPart(0), imaginary = getPart(1);
  replaceOp(op, complex::CreateOp::create(e, op.getType(), real, imaginary));
}

/// In order, so that each op sees what became of those before it.
static void forwardParts(Operation *op) {
  Emitter e(op);
  if (isa<complex::ReOp, complex::ImOp>(op)) {
    if (auto whole = op->getOperand(0).getDefiningOp<complex::CreateOp>())
      replaceOp(op, whole.getOperand(isa<complex::ImOp>(op)));
  } else if (auto select = dyn_cast<arith::SelectOp>(op)) {
    auto a = select.getTrueValue().getDefiningOp<complex::CreateOp>(),
         b = select.getFalseValue().getDefiningOp<complex::CreateOp>();
    if (!a || !b)
      return;
    Value real = e.where(select.getCondition(), a.getReal(), b.getReal());
    Value imaginary =
        e.where(select.getCondition(), a.getImaginary(), b.getImaginary());
    replaceOp(op, complex::CreateOp::create(e, a.getType(), real, imaginary));
  }
}

static Type pack(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  if (!complex)
    return type;
  unsigned width = complex.getElementType().getIntOrFloatBitWidth();
  return width == 16 || width == 32
             ? IntegerType::get(type.getContext(), 2 * width)
             : type;
}

/// If the complex type of `op` has become an integer, computes with that.
static void respellOnBits(Operation *op) {
  if (!isa<complex::CreateOp, complex::ReOp, complex::ImOp, complex::BitcastOp>(
          op))
    return;
  Value x = op->getOperand(0);
  Type type = op->getResult(0).getType();
  if (isa<ComplexType>(x.getType()) || isa<ComplexType>(type))
    return;
  Emitter e(op);
  unsigned width = type.getIntOrFloatBitWidth();
  Bits bits(e, x);
  if (isa<complex::CreateOp>(op)) {
    Bits high = Bits(e, op->getOperand(1)).zeroExtend(width) << (width / 2);
    bits = bits.zeroExtend(width) | high;
  }
  if (isa<complex::ImOp>(op))
    bits = bits >> width;
  replaceOp(op, bits.truncate(width).as(type));
}

/// Whether a kernel would take or give a complex number, which is refused.
static bool hasComplexKernel(ModuleOp module) {
  return llvm::any_of(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return function.isPublic() &&
           function.getFunctionType()
               .walk([](ComplexType) { return WalkResult::interrupt(); })
               .wasInterrupted();
  });
}

LogicalResult mp::expandComplex(ModuleOp module) {
  // The name of a named op stands for the body that it had.
  for (linalg::LinalgOp op : collect<linalg::LinalgOp>(module, [](auto named) {
         return contains(named.getOperation(), isComplexOp);
       })) {
    IRRewriter rewriter(op);
    (void)linalg::generalizeNamedOp(rewriter, op);
  }
  module.walk(splitConstant);

  // The formulas leave out the cases that `nnan` and `ninf` rule out.
  SmallVector<Operation *> ops = collect(module, isComplexOp);
  for (Operation *op : ops)
    keepFastMath(op, arith::FastMathFlags::contract |
                         arith::FastMathFlags::reassoc);
  RewritePatternSet patterns(module.getContext());
  populateComplexToStandardConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<arith::ArithDialect, math::MathDialect>();
  target.addLegalOp<complex::CreateOp, complex::ReOp, complex::ImOp,
                    complex::BitcastOp>();
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(applyPartialConversion(ops, target, std::move(patterns), config)))
    return failure();

  module.walk(forwardParts);
  module.walk([](complex::CreateOp op) {
    if (op.use_empty())
      op.erase();
  });
  if (!hasComplexKernel(module)) {
    retype(module, pack);
    module.walk(respellOnBits);
  }
  return success();
}
