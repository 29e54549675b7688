// The limits of MLIR text.

#ifndef MP_LIB_DRIVER_SOURCE_SCREENTEXT_H
#define MP_LIB_DRIVER_SOURCE_SCREENTEXT_H

#include "llvm/Support/Error.h"

namespace mlir::mp {

/// Bounds how deep the parser and the printer recurse, and how much they repeat
/// themselves. Any other fault is left to the parser. Returns whether the text
/// may hold an op of a dialect other than `mp`, `func` and `arith`.
llvm::Expected<bool> screenText(llvm::StringRef text);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_SOURCE_SCREENTEXT_H
