// A function's arguments and results, as the user gives and gets them.

#ifndef MP_TOOLS_RUN_SIGNATURE_H
#define MP_TOOLS_RUN_SIGNATURE_H

#include "Support.h"
#include "mp/Dialect/MP/IR/DeclaredRange.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::mp::run {

/// One array on the command line.
struct Parameter {
  std::string label;
  /// A ranked tensor, packed weights, a scalar, or a memref for state. Integers
  /// are unsigned where the function says so.
  Type type;
  TensorPattern pattern;
  std::optional<DeclaredRange> range;
};

/// The end of a message: a line for each parameter, with its type.
std::string listTypes(ArrayRef<Parameter> parameters);

/// Packed weights are one parameter, also where a lowering has split them into
/// their parts.
struct Signature {
  SmallVector<Parameter> args;
  /// The function's results, and then its state again.
  SmallVector<Parameter> results;

  /// An error begins with `context`, here and below.
  static Signature get(func::FuncOp function, StringRef context);

  /// Fails unless the same descriptors can serve `other`, and takes on the
  /// static sizes that only `other` has.
  void merge(const Signature &other, StringRef context);
};

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_SIGNATURE_H
