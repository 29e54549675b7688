// Files that are part of libmp, so that compiling needs nothing beside it.

#ifndef MP_LIB_DRIVER_EMBEDDED_H
#define MP_LIB_DRIVER_EMBEDDED_H

#include "llvm/ADT/StringRef.h"

namespace mlir::mp::embedded {

/// LLVM bitcode for baseline x86-64.
llvm::StringRef getRuntime();
llvm::StringRef getSingleThreadedRuntime();

/// The text of the headers in mp-c/.
llvm::StringRef getKernelHeader();
llvm::StringRef getWeightsHeader();
llvm::StringRef getCudaHeader();

/// The sources in SelfCheck/Probes/.
llvm::StringRef getBf16Probe();
llvm::StringRef getByteProbe();

} // namespace mlir::mp::embedded

#endif // MP_LIB_DRIVER_EMBEDDED_H
