// The ops and attributes that back ends use between their own passes.

#ifndef MP_DIALECT_KERNEL_IR_KERNELOPS_H
#define MP_DIALECT_KERNEL_IR_KERNELOPS_H

#include "mp/Dialect/Kernel/IR/KernelAttrs.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "mp/Dialect/Kernel/IR/KernelDialect.h.inc"

#define GET_OP_CLASSES
#include "mp/Dialect/Kernel/IR/KernelOps.h.inc"

namespace mlir::mp {

/// On a kernel function: its type before its results became arguments. Its own
/// arguments are the original ones, then the results, then scratch buffers.
inline constexpr StringLiteral kKernelAttr = "mpk.kernel";

/// On a kernel function: the function that gives its sizes.
inline constexpr StringLiteral kPlanAttr = "mpk.plan";

/// On a planned kernel: what the field of that name in `MpKernelImpl` says.
inline constexpr StringLiteral kOnlyWritesResultsAttr =
    "mpk.only_writes_results";

/// On a `cf.assert`: the positions of the arguments that its message shows.
inline constexpr StringLiteral kShowArgsAttr = "mpk.show_args";

/// On a `gpu.binary`: the compute capability of its chip, such as 80.
inline constexpr StringLiteral kCapabilityAttr = "mpk.capability";

/// On the global string that holds the PTX of a module.
inline constexpr StringLiteral kPtxAttr = "mpk.ptx";

/// The original type of a kernel function, or null for any other op.
FunctionType getKernelType(Operation *op);

} // namespace mlir::mp

#endif // MP_DIALECT_KERNEL_IR_KERNELOPS_H
