// The constraints that matrix products and convolutions share.

#ifndef MP_LIB_DIALECT_MP_IR_OPS_PRODUCTS_H
#define MP_LIB_DIALECT_MP_IR_OPS_PRODUCTS_H

#include "mp/Dialect/MP/IR/Constraints.h"

namespace mlir::mp {

/// Infers `shape`, as static as the constraints make it.
LogicalResult inferShape(std::optional<Location> loc, const Constraints &c,
                         const ShapeExpr &shape,
                         SmallVectorImpl<ShapedTypeComponents> &results);

/// A tensor of an integer product, and whether the op calls it unsigned.
struct IntegerOperand {
  NamedValue tensor;
  bool isUnsigned;
};

/// (C7) of `mp.quantized_matmul`. `flagOfB` is what makes `b` unsigned.
LogicalResult verifySigns(Operation *op, IntegerOperand a, IntegerOperand b,
                          IntegerOperand result, StringRef flagOfB);

/// Its (C8) to (C11).
LogicalResult describeParameters(Operation *op, const ProductParameters &p,
                                 Constraints &c);

/// Its (C1), which assumes the other constraints. A parameter that is not a
/// constant counts with its most harmless value, and ValueGuards.cpp checks the
/// real one.
LogicalResult verifySumFits(Operation *op, const ProductParameters &p,
                            int64_t sizeK);

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_IR_OPS_PRODUCTS_H
