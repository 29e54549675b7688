// Integer divisions, on which a CPU traps if the divisor is zero or the
// quotient does not fit.

#ifndef MP_CODEGEN_UTILS_DIVISIONS_H
#define MP_CODEGEN_UTILS_DIVISIONS_H

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// Whether `value` is plainly above zero.
bool isPositive(Value value);

/// Whether `op` is an integer division or remainder of `arith`. Upstream calls
/// some of them pure, though a CPU traps on them.
bool isDivision(Operation *op);
bool isUnsignedDivision(Operation *op);

/// Makes the kernel fail wherever the division would trap.
void guardDivision(Operation *op);

/// Makes it use the divisor 1 there instead, so that it can run ahead of its
/// guards and branches.
void disarmDivision(Operation *op);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_DIVISIONS_H
