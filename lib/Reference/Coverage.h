// Brings a function into the ops that the interpreter evaluates.

#ifndef MP_LIB_REFERENCE_COVERAGE_H
#define MP_LIB_REFERENCE_COVERAGE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::mp::reference {

/// A function of which the interpreter covers every op. Ops that upstream
/// defines by simpler ones, such as those of `affine`, are expanded in a copy.
class CoveredFunction {
public:
  /// Emits an error at the first op or type that is not covered.
  static FailureOr<CoveredFunction> get(func::FuncOp function);

  func::FuncOp getFunction() const { return function; }

  /// The op of the source that an mp op of the function stands for.
  Operation *getOriginal(Operation *op) const {
    return originals.lookup_or(op, op);
  }

private:
  LogicalResult expand();

  func::FuncOp function;
  OwningOpRef<Operation *> copy;
  DenseMap<Operation *, Operation *> originals;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_COVERAGE_H
