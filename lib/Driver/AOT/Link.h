// Makes libraries of an object file. Neither result holds a path or a time.

#ifndef MP_LIB_DRIVER_AOT_LINK_H
#define MP_LIB_DRIVER_AOT_LINK_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::mp::aot {

llvm::Expected<std::string> makeArchive(llvm::StringRef object,
                                        llvm::StringRef memberName);

/// Runs the C compiler, which knows where libc and its start files are.
llvm::Expected<std::string> makeSharedLibrary(llvm::StringRef object);

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_LINK_H
