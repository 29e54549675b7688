// Works around a fault of ptxas.

#ifndef MP_LIB_CODEGEN_NVVM_PTX_NARROWSTORES_H
#define MP_LIB_CODEGEN_NVVM_PTX_NARROWSTORES_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::mp::nvvm {

/// A store of fewer bits than its register has should take the low ones. If a
/// float instruction wrote the register, ptxas 12.9 and 13.0 convert its value
/// to an integer instead; 13.3 does not. So each such store in LLVM's `ptx`
/// gets an integer instruction before it:
///
///   st.global.b8 [%rd1], %r2;  ->  { .reg .b32 %low0;
///                                    and.b32 %low0, %r2, 255;
///                                    st.global.b8 [%rd1], %low0; }
///
/// This works on the text, since instruction selection makes such stores.
std::string maskNarrowStores(llvm::StringRef ptx);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_PTX_NARROWSTORES_H
