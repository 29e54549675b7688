// How long a kernel needs the memory of an allocation.

#ifndef MP_LIB_CODEGEN_PLANNING_LIFETIME_H
#define MP_LIB_CODEGEN_PLANNING_LIFETIME_H

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {

struct Lifetime {
  /// The first and the last op, at the top level of the kernel, that may use
  /// the memory.
  Operation *first, *last;
  /// Whether a loop around the allocation hands it to its next iteration, in
  /// which a second allocation is then live.
  bool crossesIterations = false;
};

/// Follows the address of `alloc` through views, casts, address arithmetic,
/// regions and calls. After a use of any other kind, the memory is live to the
/// end of `body`.
Lifetime findLifetime(memref::AllocOp alloc, Block &body);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_PLANNING_LIFETIME_H
