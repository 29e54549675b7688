// Runs a program that makes one file of another, such as a linker.

#ifndef MP_SUPPORT_RUNTOOL_H
#define MP_SUPPORT_RUNTOOL_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace mlir::mp {

/// Runs `<command> <inputName> -o <output> <lastArguments>` on files in a
/// temporary folder, and returns the output. `input` is freed before that. An
/// error says that the program "failed to <task>", and quotes it.
llvm::Expected<std::string>
runTool(llvm::StringRef task, llvm::ArrayRef<llvm::StringRef> command,
        llvm::StringRef inputName, std::string input,
        llvm::ArrayRef<llvm::StringRef> lastArguments = {});

} // namespace mlir::mp

#endif // MP_SUPPORT_RUNTOOL_H
