#include "mp/Codegen/Utils/Divisions.h"

#include "mp/Codegen/Utils/VectorGuards.h"
#include "mp/Support/Emitter.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

bool mp::isPositive(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::MaxSIOp>(op))
    return llvm::any_of(op->getOperands(), isPositive);
  if (isa_and_present<arith::MinSIOp>(op))
    return llvm::all_of(op->getOperands(), isPositive);
  APInt constant;
  return matchPattern(value, m_ConstantInt(&constant)) &&
         constant.isStrictlyPositive();
}

bool mp::isUnsignedDivision(Operation *op) {
  return isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op);
}

bool mp::isDivision(Operation *op) {
  return isUnsignedDivision(op) ||
         isa<arith::DivSIOp, arith::RemSIOp, arith::FloorDivSIOp,
             arith::CeilDivSIOp>(op);
}

/// Calls `require` with each condition under which `op` does not trap.
static void listConditions(Emitter &e, Operation *op,
                           function_ref<void(Value, StringRef)> require) {
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  Type type = divisor.getType(), element = getElementTypeOrSelf(type);
  if (isa<TensorType>(type) || isPositive(divisor))
    return;
  auto differs = [&](Value value, const APInt &number) -> Value {
    return e.compare(arith::CmpIPredicate::ne, value,
                     e.splat(type, e.getIntegerAttr(element, number)));
  };
  unsigned width = ConstantIntRanges::getStorageBitwidth(type);
  require(differs(divisor, APInt::getZero(width)),
          "the divisor must not be zero");
  if (isUnsignedDivision(op))
    return;
  Value isAboveLeast = differs(dividend, APInt::getSignedMinValue(width));
  require(e.either(isAboveLeast, differs(divisor, APInt::getAllOnes(width))),
          "the quotient must fit its type");
}

void mp::guardDivision(Operation *op) {
  Emitter e(op);
  listConditions(e, op, [&](Value holds, StringRef rule) {
    e.guard(buildAllOf(e, holds), op->getName().getStringRef() + ": " + rule);
  });
}

void mp::disarmDivision(Operation *op) {
  Emitter e(op);
  listConditions(e, op, [&](Value holds, StringRef) {
    Value divisor = op->getOperand(1);
    op->setOperand(
        1, e.where(holds, divisor, e.intConstant(divisor.getType(), 1)));
  });
}
