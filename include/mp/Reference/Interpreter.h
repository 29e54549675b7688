// The reference interpreter: the oracle for every lowering. It runs plain loops
// over APFloat in the declared types, and shares no code with the lowerings or
// with the dialect's shape inference and folders.

#ifndef MP_REFERENCE_INTERPRETER_H
#define MP_REFERENCE_INTERPRETER_H

#include "mp-c/Kernel.h"
#include "mp/Reference/TargetModel.h"
#include "mp/Reference/Tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <array>

namespace mlir::mp::reference {

/// Whether the results are wanted for themselves, or to judge those of a kernel
/// whose call has succeeded.
enum class Purpose : uint8_t { Run, Check };

struct Outcome {
  /// MP_OK, or else an error was emitted: MP_ERROR_UNSUPPORTED for IR that the
  /// interpreter does not cover, MP_ERROR_MEMORY for a tensor that is too
  /// large, and else what a kernel would return.
  MpStatus status = MP_OK;
  /// The function's results, and then its state.
  SmallVector<SharedTensor> results;
  /// As in `MpReport`.
  std::array<int64_t, MP_MAX_WARNINGS> warnings = {};
  /// With `Purpose::Check`: a guard failed that another correct execution may
  /// pass. There are then no results, and no error.
  bool isUndecided = false;
};

/// Emits an error at the first op or type that the interpreter does not cover,
/// in `function` or in anything that it calls.
LogicalResult verifyCovered(func::FuncOp function);

/// Evaluates a verified function. `args` must fit the types of its arguments,
/// and those that are state change in place.
Outcome interpret(func::FuncOp function, ArrayRef<SharedTensor> args,
                  const TargetModel &target, Purpose purpose = Purpose::Run);

} // namespace mlir::mp::reference

#endif // MP_REFERENCE_INTERPRETER_H
