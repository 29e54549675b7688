// Reads and writes the pointwise ops that stand around a linalg sum.

#ifndef MP_LIB_DIALECT_MP_TRANSFORMS_POINTWISE_H
#define MP_LIB_DIALECT_MP_TRANSFORMS_POINTWISE_H

#include "mp/Support/Linalg.h"

namespace mlir::mp {

/// A tensor, and the loop that indexes each of its dimensions.
struct IndexedTensor {
  RankedTensorType getType() const {
    return cast<RankedTensorType>(tensor.getType());
  }
  /// The dimension that `loop` indexes.
  int64_t getDim(int64_t loop) const {
    return llvm::find(loops, loop) - loops.begin();
  }

  Value tensor;
  SmallVector<int64_t> loops;
};

/// `tensor`, indexed by the first loops.
IndexedTensor indexInOrder(Value tensor);

/// An op that gives each element from one element of `source`, whose loops are
/// the dimensions of the result.
struct Move {
  IndexedTensor source;
  /// The one op that changes the element, or null.
  Operation *conversion;
};
std::optional<Move> matchMove(Operation *op);

/// Whether `op` rounds a float to nearest, ties to even, and does no more.
bool isNearestRounding(Operation *op);

/// Whether `op` converts floats and loses nothing.
bool isFloatExtension(Operation *op);

/// A `linalg.generic` over the loops of the first input, which reduces those
/// that `dest` lacks. `body` gets the inputs' elements, and then that of
/// `dest`. Returns the result, or `dest` if that is a memref.
Value buildLinalg(Emitter &e, ArrayRef<IndexedTensor> inputs,
                  const IndexedTensor &dest,
                  function_ref<Value(ValueRange)> body);

/// Converts the floats or signed integers of `source` into `dest`.
Value buildConverted(Emitter &e, Value source, Value dest);

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_TRANSFORMS_POINTWISE_H
