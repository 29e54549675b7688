// Assembles the LLVM module of a library: the kernels of each target, the
// exported functions and a private copy of the runtime.

#ifndef MP_LIB_DRIVER_AOT_LIBRARY_H
#define MP_LIB_DRIVER_AOT_LIBRARY_H

#include "Interface.h"
#include "Variant.h"

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::mp::aot {

/// Copies `kernels`, which may have another context, into `library`. Returns
/// its `MpKernelTable`.
llvm::Expected<llvm::GlobalVariable *> addKernels(llvm::Module &library,
                                                  const llvm::Module &kernels,
                                                  StringRef target);

/// Adds the runtime, and leaves the symbols of `interface` as the only ones
/// that a linker sees. `variants` are in the order of preference. Sets the
/// interface's digest.
llvm::Error finishLibrary(llvm::Module &library, Interface &interface,
                          ArrayRef<Variant> variants, bool singleThreaded);

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_LIBRARY_H
