// The dialects of launches, and of the code inside them.

#ifndef MP_LIB_CODEGEN_NVVM_UTILS_DIALECTS_H
#define MP_LIB_CODEGEN_NVVM_UTILS_DIALECTS_H

#include "../PTX/Instructions.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::mp::nvvm {

/// The base of a pass that emits launches, or code inside them. Listing these
/// dialects in Passes.td would make each pass include the NVVM dialect.
template <typename Base>
struct Launching : Base {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<affine::AffineDialect, arith::ArithDialect,
                    cf::ControlFlowDialect, gpu::GPUDialect, KernelDialect,
                    LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
                    scf::SCFDialect, vector::VectorDialect>();
    addNVVMDialect(registry);
  }
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_UTILS_DIALECTS_H
