// A folder for the files of a program that the compiler runs.

#ifndef MP_SUPPORT_TEMPORARYFOLDER_H
#define MP_SUPPORT_TEMPORARYFOLDER_H

#include "llvm/Support/Error.h"

namespace mlir::mp {

/// Gives `use` the path of a new folder, and then removes it with its files.
llvm::Expected<std::string> withTemporaryFolder(
    llvm::function_ref<llvm::Expected<std::string>(const std::string &)> use);

} // namespace mlir::mp

#endif // MP_SUPPORT_TEMPORARYFOLDER_H
