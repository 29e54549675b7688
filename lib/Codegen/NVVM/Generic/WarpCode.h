// Lets the lanes of a warp run code that was written for one thread.

#ifndef MP_LIB_CODEGEN_NVVM_GENERIC_WARPCODE_H
#define MP_LIB_CODEGEN_NVVM_GENERIC_WARPCODE_H

#include "mp/Support/Emitter.h"

namespace mlir::mp::nvvm {

/// The lanes divide the columns of each linalg op on a row. All of them compute
/// the scalars around those, and lane 0 does any other write.
void shareAmongLanes(Block &body, Value lane);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GENERIC_WARPCODE_H
