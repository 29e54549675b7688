// Emits the constant records that describe kernels: those of mp-c/Kernel.h and
// mp/Runtime/Core/Interface.h.

#ifndef MP_LIB_CONVERSION_KERNELTOLLVM_KERNELTABLE_H
#define MP_LIB_CONVERSION_KERNELTOLLVM_KERNELTABLE_H

#include "LLVMSymbols.h"
#include "mp-c/Kernel.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::mp {

/// Adds the `MpKernelImpl` of `kernel`, and its three entry points.
/// `deviceCode` is null unless it runs on a CUDA device.
LLVM::GlobalOp addKernelRecord(LLVMSymbols &symbols, func::FuncOp kernel,
                               LLVM::LLVMFuncOp plan, LLVM::LLVMFuncOp run,
                               LLVM::GlobalOp deviceCode);

/// Adds the `MpKernelTable` named `mp_kernels`.
LogicalResult addKernelTable(LLVMSymbols &symbols,
                             ArrayRef<LLVM::GlobalOp> records);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_KERNELTOLLVM_KERNELTABLE_H
