// The part of a kernel that needs only sizes and scalars.

#ifndef MP_LIB_CODEGEN_PLANNING_PLANSLICE_H
#define MP_LIB_CODEGEN_PLANNING_PLANSLICE_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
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
  /// The same, but where tensor data chooses between two sizes, the plan fails
  /// unless they are equal.
  Value copyAgreed(Value size);

private:
  Value copyChoice(Value choice, Value condition, Value then, Value otherwise);
  Value copyBranchSize(memref::DimOp dim, scf::IfOp branch);
  Value copyResultSize(memref::DimOp dim);

  func::FuncOp kernel;
  unsigned numArgs;
  Emitter &e;
  /// From values of the kernel to those of the plan.
  IRMapping copies;
  DenseSet<Operation *> unplannable;
  bool requiresAgreement = false;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_PLANNING_PLANSLICE_H
