// Runs NVIDIA's assembler.

#ifndef MP_LIB_CODEGEN_NVVM_PTX_PTXAS_H
#define MP_LIB_CODEGEN_NVVM_PTX_PTXAS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::mp::nvvm {

/// Returns a cubin, or what the program `ptxas` had to say.
llvm::Expected<std::string> assemble(llvm::StringRef ptxas,
                                     llvm::StringRef chip, llvm::StringRef ptx);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_PTX_PTXAS_H
