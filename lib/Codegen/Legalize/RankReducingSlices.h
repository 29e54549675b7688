// Slices that drop dimensions of size 1.

#ifndef MP_LIB_CODEGEN_LEGALIZE_RANKREDUCINGSLICES_H
#define MP_LIB_CODEGEN_LEGALIZE_RANKREDUCINGSLICES_H

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// When an offset or a size becomes a constant, upstream's canonicalization
/// drops the first dimensions of size 1, whichever the op dropped. A slice
/// `[1, 2, 1]` of type 1x2 then ends up as `[1, 1, 2]`. On memrefs it tells
/// them apart by their strides, and crashes if the slice has strides of its
/// own. Where either could happen, this makes a slice of full rank and a
/// reshape. It leaves any other op alone.
void splitRankReduction(Operation *op);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_LEGALIZE_RANKREDUCINGSLICES_H
