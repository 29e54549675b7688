// Compares what a kernel computed with what the interpreter does.

#ifndef MP_REFERENCE_CHECK_H
#define MP_REFERENCE_CHECK_H

#include "mp/Reference/Interpreter.h"

namespace mlir::mp::reference {

/// What messages call an argument or a result: `argument 1 (weights)`.
/// `name` may be null.
std::string getLabel(StringRef kind, size_t position, StringAttr name);

/// The types of what a call leaves, as its caller sees them: the results, and
/// then the state.
SmallVector<Type> getOutputTypes(func::FuncOp function);

/// Interprets `function` on descriptors that are laid out as for its kernel,
/// and leaves them as they are. The outcome has the types of `getOutputTypes`.
Outcome interpretCall(func::FuncOp function, const MpTensor *args,
                      const TargetModel &target,
                      Purpose purpose = Purpose::Run);

struct Verdict {
  /// As in `Outcome`; also MP_ERROR_VALUE for a result that is wrong.
  MpStatus status = MP_OK;
  /// Counts of the results' elements: those with the expected bits, those that
  /// differ within their allowance, and those that no finite allowance bounds.
  int64_t numIdentical = 0, numClose = 0, numUnbounded = 0;
};

/// Emits an error for each of `results`, which end with the state, that
/// `function` does not allow.
Verdict checkCall(func::FuncOp function, const MpTensor *args,
                  const MpTensor *results, const TargetModel &target);

} // namespace mlir::mp::reference

#endif // MP_REFERENCE_CHECK_H
