// Launches for linalg that a thread for each result would read uncoalesced.

#ifndef MP_LIB_CODEGEN_NVVM_GENERIC_NESTS_H
#define MP_LIB_CODEGEN_NVVM_GENERIC_NESTS_H

#include "mp/Codegen/Utils/Lockstep/LinalgLoops.h"

namespace mlir::mp::nvvm {

/// If `nest` is pointwise and reads inputs across their rows, launches it in
/// tiles that shared memory transposes. Returns whether it did.
bool launchTransposing(const LinalgLoops &nest);

/// If the last serial loop of `nest` runs along the rows of an input, or there
/// is but one result, launches a warp for each result. Returns whether it did.
bool launchWarpsInOrder(const LinalgLoops &nest);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GENERIC_NESTS_H
