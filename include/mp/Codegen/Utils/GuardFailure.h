// What a guard reports if it fails.

#ifndef MP_CODEGEN_UTILS_GUARDFAILURE_H
#define MP_CODEGEN_UTILS_GUARDFAILURE_H

#include "mp-c/Kernel.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::mp {

struct GuardFailure {
  explicit GuardFailure(cf::AssertOp guard);

  MpStatus status;
  /// The message, with a NUL in the place of each of `values`.
  std::string texts;
  ValueRange values;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_GUARDFAILURE_H
