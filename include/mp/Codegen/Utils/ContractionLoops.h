// Sorts the loops of an mpk.contract into a batch, rows and columns.

#ifndef MP_CODEGEN_UTILS_CONTRACTIONLOOPS_H
#define MP_CODEGEN_UTILS_CONTRACTIONLOOPS_H

#include "mp/Codegen/Utils/Access.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::mp {

/// Whether the last loop of the result is N, which only the right operand uses.
bool hasColumns(ContractOp op);

/// The loops that count together as M, and the rest but for N.
LoopGroup findRowLoops(Emitter &e, ContractOp op);
LoopGroup findBatchLoops(Emitter &e, ContractOp op);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_CONTRACTIONLOOPS_H
