// A value that is rounded only to be rounded again.

#include "Audit.h"

#include "Trace.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;

static FloatType getFloatType(Value value) {
  return dyn_cast<FloatType>(getValueType(value));
}

static bool isExtension(Operation *op) {
  return isa_and_present<arith::ExtFOp, mp::CastOp>(op) &&
         holdsExactly(getFloatType(op->getResult(0)),
                      getFloatType(op->getOperand(0)));
}

static Value traceExact(Value value) {
  for (value = trace(value); isExtension(value.getDefiningOp());)
    value = trace(value.getDefiningOp()->getOperand(0));
  return value;
}

/// The type that `value` is rounded from, or null.
static FloatType getUnroundedType(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::TruncFOp, mp::CastOp>(op)) {
    Value source = traceExact(op->getOperand(0));
    return matchPattern(source, m_Constant()) ? nullptr : getFloatType(source);
  }
  return op ? getFloatAcc(op) : nullptr;
}

void mp::checkDoubleRounding(Audit &audit, Operation *op) {
  if (!isa<arith::TruncFOp, mp::CastOp, PackWeightsOp>(op))
    return;
  FloatType last = getFloatType(op->getResult(0));
  if (!last)
    return;
  Value rounded = traceExact(op->getOperand(0));
  FloatType middle = getFloatType(rounded), first = getUnroundedType(rounded);
  if (!first || holdsExactly(middle, first) || holdsExactly(last, middle) ||
      getConsumers(rounded, isExtension).size() != 1)
    return;
  audit.report(op, Finding::DoubleRounding,
               llvm::formatv("the value is rounded from {0} to {1}, and then "
                             "to {2}, which can miss the nearest {2}",
                             first, middle, last),
               llvm::formatv("round from {0} to {1} in one step", first, last));
}
