// Empty inline assembly, which steers LLVM and emits nothing. Each value must
// fit one vector register.

#ifndef MP_LIB_CODEGEN_X86_TARGET_OPAQUE_H
#define MP_LIB_CODEGEN_X86_TARGET_OPAQUE_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// `value`, in a register that LLVM cannot see through. The result is neither
/// hoisted out of a loop nor shared with another call's.
Value hideValue(Emitter &e, Value value);

/// Keeps LLVM's scheduler from moving `value` past the neighbouring calls.
void pinValue(Emitter &e, Value value);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_TARGET_OPAQUE_H
