// Tensors that differ only by a cast, or by a reshape of dimensions of size 1.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_ALIASES_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_ALIASES_H

#include "mlir/IR/Value.h"

namespace mlir::mp {

/// The tensor of which `tensor` is an alias, or else `tensor` itself.
Value stripAliases(Value tensor);

/// Every kernel may read the same tensor, and none can afford to visit all the
/// others.
constexpr size_t kMaxUsers = 512;

/// The owner of each use of `tensor` and of its aliases, up to `kMaxUsers`.
SmallVector<Operation *> getUsers(Value tensor);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_ALIASES_H
