// Makes one row of those that lie end to end, as short rows are mostly
// overhead.

#ifndef MP_LIB_CODEGEN_X86_ROWS_JOINROWS_H
#define MP_LIB_CODEGEN_X86_ROWS_JOINROWS_H

#include "mp/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::mp {

/// Changes the sizes of `op`, which is on memrefs, and views its operands to
/// match. Where strides are dynamic, it is decided at run time.
void joinRows(RowsOp op);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_ROWS_JOINROWS_H
