// What the tools' command lines share.

#ifndef MP_DRIVER_COMMANDLINE_H
#define MP_DRIVER_COMMANDLINE_H

#include "llvm/Support/CommandLine.h"

namespace mlir::mp {

/// libLLVM registers thousands of options, and a `threads` of its own. Some
/// would change the generated code without changing its key in the cache. Call
/// this before a tool's own options are constructed.
inline void removeUpstreamOptions() {
  llvm::SmallVector<llvm::cl::Option *> upstream;
  for (const auto &[name, option] : llvm::cl::getRegisteredOptions())
    if (name != "help" && name != "h")
      upstream.push_back(option);
  for (llvm::cl::Option *option : upstream)
    option->removeArgument();
}

} // namespace mlir::mp

#endif // MP_DRIVER_COMMANDLINE_H
