// Tells one build of the compiler from another.

#ifndef MP_LIB_DRIVER_CACHE_BUILDID_H
#define MP_LIB_DRIVER_CACHE_BUILDID_H

#include <string>

namespace mlir::mp {

/// Bytes that identify the loaded builds of this library, libMLIR and libLLVM.
const std::string &getCompilerBuildId();

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_CACHE_BUILDID_H
