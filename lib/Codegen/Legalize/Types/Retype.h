// Gives values another element type of the same bits.

#ifndef MP_LIB_CODEGEN_LEGALIZE_TYPES_RETYPE_H
#define MP_LIB_CODEGEN_LEGALIZE_TYPES_RETYPE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::mp {

/// Converts the types of all values, functions and constants in `module`. Ops
/// that depend on the old types are the caller's to replace.
void retype(ModuleOp module, function_ref<Type(Type)> convertElement);

/// Leaves only signless integers, and `mp.unsigned` on functions.
void dropSignedness(ModuleOp module);

/// Leaves real arithmetic, and complex numbers only as something to move.
LogicalResult expandComplex(ModuleOp module);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_LEGALIZE_TYPES_RETYPE_H
