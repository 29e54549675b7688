// Brings the orders that lowerings record back to the ops of the source.

#ifndef MP_ANALYSIS_NUMERICS_SUMLOG_H
#define MP_ANALYSIS_NUMERICS_SUMLOG_H

#include "mp/Analysis/Numerics/Summation.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::mp {

class SumLog {
public:
  /// Returns a copy of `source` to be lowered. The locations of its ops say
  /// which they are, as locations outlast every rewrite.
  OwningOpRef<ModuleOp> watchCopyOf(ModuleOp source);
  /// Takes the `mpk.sum_order` ops that the back end has left in that copy.
  void collect(ModuleOp lowered);
  /// Whether `op` is an `mp` op or a linalg op of that source.
  bool watches(Operation *op) const { return entries.contains(op); }

  /// The distinct orders of the sums of `op`, an op of the source. Empty unless
  /// all were seen: a pass may have merged one with its twin, or left it to
  /// plain loops.
  std::vector<Summation> getOrders(Operation *op) const;

private:
  /// In the order of their `SourceOpAttr` numbers.
  llvm::MapVector<Operation *, std::vector<Summation>> entries;
};

} // namespace mlir::mp

#endif // MP_ANALYSIS_NUMERICS_SUMLOG_H
