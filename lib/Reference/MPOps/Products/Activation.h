// The activation functions, and how closely a kernel must approximate them.

#ifndef MP_LIB_REFERENCE_MPOPS_PRODUCTS_ACTIVATION_H
#define MP_LIB_REFERENCE_MPOPS_PRODUCTS_ACTIVATION_H

#include "../../Arithmetic/Rounding.h"
#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp::reference {

/// Evaluates `activation` in the type of `input`, or in f32 if that is wider.
Element activate(Activation activation, const Element &input);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_MPOPS_PRODUCTS_ACTIVATION_H
