// Builds parallel loops whose bodies are linalg on single rows of memrefs.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_ROWLOOPS_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_ROWLOOPS_H

#include "../Lowering.h"

namespace mlir::mp {

/// An element of a tensor or a memref of any type of signed integer.
Index loadIndex(Emitter &e, Value array, ArrayRef<Index> at);
/// Converts an integer to the type of the elements.
void storeElement(Emitter &e, Value value, Value memref, ArrayRef<Index> at);

/// The memref of the `size` elements of a tensor or a memref, from `first` on
/// in the last dimension.
///
/// Bufferization does not see reads through the buffer of a tensor, so that of
/// a tensor must be taken inside the loop that reads it, where it cannot be
/// merged with an earlier one.
Value buildRow(Emitter &e, Value array, ArrayRef<Index> first, Index size);

/// A hint. `at` may be out of bounds.
void prefetch(Emitter &e, Value array, ArrayRef<Index> at,
              bool forWrite = false);

/// An `scf.parallel`. `cost` is that of `kCostAttr`.
void parallelLoop(Emitter &e, Index count, int64_t cost,
                  function_ref<void(Index)> body);

/// Sets each column of `outputs` to what `body` makes of that column's elements
/// of `inputs` and then `outputs`.
void mapRow(Emitter &e, ValueRange inputs, ValueRange outputs,
            function_ref<SmallVector<Value>(Index, ValueRange)> body);
/// Sets each column of `row` to `body(column)`.
void fillRow(Emitter &e, Value row, function_ref<Value(Index)> body);

/// The sum of `term` over the columns of `inputs`, in any order.
Value sumRow(Emitter &e, Type type, ValueRange inputs,
             function_ref<Value(Index, ValueRange)> term);
/// The number of columns for which `holds` does.
Index countRow(Emitter &e, ValueRange inputs,
               function_ref<Value(ValueRange)> holds);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_ROWLOOPS_H
