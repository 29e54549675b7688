// Constants whose elements lie in a `dense_resource`.

#ifndef MP_LIB_CODEGEN_LEGALIZE_RESOURCES_H
#define MP_LIB_CODEGEN_LEGALIZE_RESOURCES_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::mp {

/// If `constant` has a resource, checks its size, and leaves a constant that
/// upstream can lower. That may replace the op.
LogicalResult legalizeResource(arith::ConstantOp constant);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_LEGALIZE_RESOURCES_H
