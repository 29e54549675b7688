// Brings the orders that lowerings record back to the ops of the source.

#ifndef MP_ANALYSIS_NUMERICS_SUMLOG_H
#define MP_ANALYSIS_NUMERICS_SUMLOG_H

#include "mp/Analysis/Numerics/Summation.h"

#include "mlir/IR/BuiltinOps.h"

#include <map>
#include <mutex>

namespace mlir::mp {

class SumLog {
public:
  /// Returns a copy of `source` to be lowered while this log lives. The link is
  /// in the locations of its ops, as those outlast every rewrite.
  OwningOpRef<ModuleOp> watchCopyOf(ModuleOp source);
  /// Whether `op` is an `mp` op or a linalg op of that source.
  bool watches(Operation *op) const { return entries.contains(op); }

  /// The distinct orders of the sums of `op`, an op of the source. Empty unless
  /// all were seen: a pass may have merged one with its twin, or left it to
  /// plain loops.
  std::vector<Summation> getOrders(Operation *op) const;

  struct Entry {
    /// Functions are lowered in parallel, and may have inlined the same op.
    std::mutex mutex;
    std::vector<Summation> orders;
  };

private:
  std::map<Operation *, Entry> entries;
};

} // namespace mlir::mp

#endif // MP_ANALYSIS_NUMERICS_SUMLOG_H
