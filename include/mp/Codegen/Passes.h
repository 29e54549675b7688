// Passes that every back end uses.

#ifndef MP_CODEGEN_PASSES_H
#define MP_CODEGEN_PASSES_H

#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::mp {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mp/Codegen/Passes.h.inc"

} // namespace mlir::mp

#endif // MP_CODEGEN_PASSES_H
