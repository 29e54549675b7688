// Replaces the bytes of an object file by those of a library. Neither kind
// holds a path or a time.

#ifndef MP_LIB_DRIVER_AOT_LINK_H
#define MP_LIB_DRIVER_AOT_LINK_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::mp::aot {

llvm::Error makeArchive(std::string &object, llvm::StringRef memberName);

/// Runs the C compiler, which knows where libc and its start files are.
llvm::Error makeSharedLibrary(std::string &object);

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_LINK_H
