// The part of a kernel that needs only sizes and scalars.

#ifndef MP_LIB_CODEGEN_COMMON_PLANSLICE_H
#define MP_LIB_CODEGEN_COMMON_PLANSLICE_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::mp {

/// Copies into a plan, each once, the ops of its kernel that a value needs.
class PlanSlice {
public:
  /// `plan` has the kernel's own arguments, and `e` inserts at its end.
  PlanSlice(func::FuncOp kernel, func::FuncOp plan, Emitter &e);

  /// Computes `value` in the plan. Returns null if that needs tensor data.
  Value copy(Value value);

private:
  Value copyChoice(scf::IfOp branch, unsigned result);
  Value copyResultSize(Operation *op);
  ValueRange getResults();

  func::FuncOp kernel;
  unsigned numArgs;
  Emitter &e;
  /// From values of the kernel to those of the plan.
  IRMapping copies;
  DenseSet<Operation *> unplannable;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_COMMON_PLANSLICE_H
