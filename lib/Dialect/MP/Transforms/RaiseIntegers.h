// Raises a sum of integer products, which wraps, to an op that never does.

#ifndef MP_LIB_DIALECT_MP_TRANSFORMS_RAISEINTEGERS_H
#define MP_LIB_DIALECT_MP_TRANSFORMS_RAISEINTEGERS_H

#include "Product.h"

namespace mlir::mp {

/// The sums of `product`, without its initial value.
Value raiseIntegers(Emitter &e, const Product &product, bool refuseOverflow);

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_TRANSFORMS_RAISEINTEGERS_H
