// Runs small kernels on two targets, and compares their bits.
//
// A probe's arguments are tensors of static shapes. Integers get random bits.
// Floats get whole numbers, so that their sums are exact in any order: up to
// 127 in f32, and up to 7 in 16 bits. Every 16th is the greatest, which makes
// the scale of such weights 1.

#ifndef MP_LIB_COMPILER_SELFCHECK_PROBE_H
#define MP_LIB_COMPILER_SELFCHECK_PROBE_H

#include "mp/Compiler/Options.h"

#include "llvm/Support/Error.h"

namespace mlir::mp {

/// Fails unless the kernels of `source` leave the same results and state on
/// `target` as on baseline x86-64. The message continues a sentence.
llvm::Error runProbe(llvm::StringRef source, llvm::StringRef target,
                     llvm::StringRef cacheDirectory);

} // namespace mlir::mp

#endif // MP_LIB_COMPILER_SELFCHECK_PROBE_H
