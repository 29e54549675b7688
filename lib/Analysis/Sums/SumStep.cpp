#include "mp/Analysis/Sums/SumStep.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::mp;

SmallVector<Value, 2> mp::splitProduct(Value term) {
  Operation *op = term.getDefiningOp();
  if (isa_and_present<arith::MulFOp, arith::MulIOp>(op))
    return op->getOperands();
  return {term};
}

std::optional<SumStep> SumStep::match(Value acc, Value next) {
  if (!isa<FloatType>(acc.getType()) || !next.hasOneUse())
    return std::nullopt;
  bool isWide = isa<Float32Type, Float64Type>(acc.getType());
  SumStep step;
  if (auto select = next.getDefiningOp<arith::SelectOp>(); select && isWide) {
    step.condition = select.getCondition();
    step.countsIf = select.getFalseValue() == acc;
    if (!step.countsIf && select.getTrueValue() != acc)
      return std::nullopt;
    next = step.countsIf ? select.getTrueValue() : select.getFalseValue();
  }
  step.op = next.getDefiningOp();
  if (!step.op || !next.hasOneUse() || !acc.hasNUses(step.condition ? 2 : 1))
    return std::nullopt;

  OperandRange operands = step.op->getOperands();
  if (isWide && isa<math::FmaOp>(step.op) && operands[2] == acc) {
    step.factors = {operands[0], operands[1]};
    return step;
  }
  step.subtracts = isWide && isa<arith::SubFOp>(step.op) && operands[0] == acc;
  if (!step.subtracts &&
      !(isa<arith::AddFOp>(step.op) && llvm::is_contained(operands, acc)))
    return std::nullopt;
  step.factors = splitProduct(operands[operands[0] == acc ? 1 : 0]);
  return step;
}
