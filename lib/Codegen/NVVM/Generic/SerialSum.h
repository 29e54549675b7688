// A float sum that one thread runs, in the blocked order.

#ifndef MP_LIB_CODEGEN_NVVM_GENERIC_SERIALSUM_H
#define MP_LIB_CODEGEN_NVVM_GENERIC_SERIALSUM_H

#include "mp/Codegen/Utils/Access.h"

namespace mlir::mp::nvvm {

/// The sum of `getTerm` over `loops`, none of which is empty. `point` has the
/// positions of the other loops.
Value sumSerially(Emitter &e, Type acc, const LoopGroup &loops,
                  const Point &point,
                  function_ref<Value(const Point &)> getTerm);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GENERIC_SERIALSUM_H
