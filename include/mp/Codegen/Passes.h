// Passes that every back end uses.

#ifndef MP_CODEGEN_PASSES_H
#define MP_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::mp {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mp/Codegen/Passes.h.inc"

} // namespace mlir::mp

#endif // MP_CODEGEN_PASSES_H
