#include "mp/Codegen/Math/Folding.h"

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

static bool isExact(Operation *op) {
  return isa<math::AbsFOp, math::CeilOp, math::ClampFOp, math::CopySignOp,
             math::FloorOp, math::FmaOp, math::IsFiniteOp, math::IsInfOp,
             math::IsNaNOp, math::IsNormalOp, math::RoundEvenOp, math::RoundOp,
             math::SqrtOp, math::TruncOp>(op);
}

bool mp::hideFromFolding(Operation *op) {
  if (!isa_and_present<math::MathDialect>(op->getDialect()) || isExact(op))
    return false;
  Value x = op->getOperand(0);
  if (isa<TensorType>(x.getType()) ||
      !isa<Float32Type, Float64Type>(getElementTypeOrSelf(x)))
    return false;
  Emitter e(op);
  Value one = e.floatConstant(x.getType(), 1);
  Value zero = e.floatConstant(x.getType(), -0.0);
  op->setOperand(0, math::FmaOp::create(e, x, one, zero));
  return true;
}

void mp::eraseIfHiding(Operation *op) {
  auto fma = dyn_cast<math::FmaOp>(op);
  auto stripBroadcast = [](Value value) {
    auto broadcast = value.getDefiningOp<vector::BroadcastOp>();
    return broadcast ? broadcast.getSource() : value;
  };
  if (!fma || !matchPattern(stripBroadcast(fma.getB()), m_OneFloat()) ||
      !matchPattern(stripBroadcast(fma.getC()), m_NegZeroFloat()))
    return;
  fma.replaceAllUsesWith(fma.getA());
  fma.erase();
}
