// Recognises and builds the linalg ops that transforms and lowerings share.

#ifndef MP_SUPPORT_LINALG_H
#define MP_SUPPORT_LINALG_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {

/// The value that `op` yields for its first result.
Value getYielded(linalg::LinalgOp op);

/// The indexing map of the first result of `op`.
AffineMap getResultMap(linalg::LinalgOp op);

/// Whether `op` computes each element of its one result on its own.
bool isMap(linalg::LinalgOp op);

/// Whether `op` is a map that does not read its destination.
bool isPointwise(linalg::LinalgOp op);

/// If all elements of `tensor` are set to one scalar, returns that.
Value matchFill(Value tensor);

/// The input tensor of `op` whose element `value` is, if any.
OpOperand *getInputOf(linalg::LinalgOp op, Value value);

/// A tensor or memref without values, of the sizes of `shaped`.
Value buildLike(Emitter &e, Value shaped, Type elementType);

/// A tensor like `empty` with `scalar` in each element.
Value buildFilled(Emitter &e, Value scalar, Value empty);

/// A `linalg.generic` on tensors or memrefs. `maps`, and the elements that
/// `body` gets, are those of `inputs` and then those of `inits`.
linalg::GenericOp
buildGeneric(Emitter &e, ValueRange inputs, ValueRange inits,
             ArrayRef<AffineMap> maps, ArrayRef<utils::IteratorType> iterators,
             function_ref<SmallVector<Value>(ValueRange)> body);
/// The same with one destination. The loops that its map leaves out are
/// reductions.
linalg::GenericOp buildGeneric(Emitter &e, ValueRange inputs, Value init,
                               ArrayRef<AffineMap> maps,
                               function_ref<Value(ValueRange)> body);

/// Converts an integer to a `type` that holds its value.
Value widenInteger(Emitter &e, Value value, Type type, bool isUnsigned);

} // namespace mlir::mp

#endif // MP_SUPPORT_LINALG_H
