// Passes of the x86 back end.

#ifndef MP_CODEGEN_X86_PASSES_H
#define MP_CODEGEN_X86_PASSES_H

#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::mp {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mp/Codegen/X86/Passes.h.inc"

} // namespace mlir::mp

#endif // MP_CODEGEN_X86_PASSES_H
