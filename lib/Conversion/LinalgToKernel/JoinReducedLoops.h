// Joins the loops of a reduction over several dimensions into one, so that it
// can be the columns of a row program.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_JOINREDUCEDLOOPS_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_JOINREDUCEDLOOPS_H

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// The ops that could share a kernel with such a reduction are joined alike.
/// The terms keep their order. With `sharesRows`, the target divides one long
/// reduction among threads, so those with few results stay as they are.
void joinReducedLoops(Operation *root, bool sharesRows);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_JOINREDUCEDLOOPS_H
