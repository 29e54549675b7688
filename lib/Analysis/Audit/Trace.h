// Follows numbers from op to op, as if all linalg ops were fused into one
// scalar formula. Positions are lost on the way, so this can recognise a
// formula, but proves nothing.

#ifndef MP_LIB_ANALYSIS_AUDIT_TRACE_H
#define MP_LIB_ANALYSIS_AUDIT_TRACE_H

#include "mp/Analysis/Range/Sums.h"

namespace mlir::mp {

/// Where the numbers in `value` are computed, before any op that moves them.
Value trace(Value value);

/// The same, also before any conversion between floats. `types` gets the types
/// that they are converted to.
Value traceFloat(Value value, SmallVectorImpl<Type> *types = nullptr);

/// The sum whose result `value` is.
std::optional<LoopSum> getSum(Value value);

/// The result of `sum`, or null if it is left in a memref.
Value getResult(const LoopSum &sum);

/// The uses that compute with the numbers in `value`, or return them. Ops that
/// `isMove` accepts count as moving them too.
SmallVector<OpOperand *>
getConsumers(Value value, function_ref<bool(Operation *)> isMove = nullptr);

} // namespace mlir::mp

#endif // MP_LIB_ANALYSIS_AUDIT_TRACE_H
