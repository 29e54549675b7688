// Rewrites of ops that stand for a loop nest. Each asserts what its op assumes,
// in that op's terms, and returns what replaces its results.

#ifndef MP_LIB_CODEGEN_LEGALIZE_AGGREGATES_EXPANSIONS_H
#define MP_LIB_CODEGEN_LEGALIZE_AGGREGATES_EXPANSIONS_H

#include "mp/Dialect/TMTensor/IR/TMTensor.h"
#include "mp/Support/Linalg.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mp {

/// Emits before the op that it replaces.
class Expander : public Emitter {
public:
  explicit Expander(Operation *op) : Emitter(op), op(op) {}

  void require(Value condition, const Twine &message) {
    guard(condition, op->getName().getStringRef() + ": " + message);
  }
  /// A tensor without values, whose constant sizes are static.
  Value empty(ArrayRef<Index> sizes, Type element);
  Value castTo(Type type, Value tensor);
  /// An element whose position needs no guard.
  Value loadInBounds(Value tensor, ArrayRef<Index> at);
  /// What a copy of `body` yields for `arguments`.
  Value apply(Block &body, ValueRange arguments);

private:
  Operation *op;
};

SmallVector<OpFoldResult> toFolded(ArrayRef<Index> indices);

// Relayouts.cpp

Value expand(Expander &e, linalg::PackOp op);
Value expand(Expander &e, linalg::UnPackOp op);
Value expand(Expander &e, tensor::ReshapeOp op);
Value expand(Expander &e, tensor::BitcastOp op);

// Indexed.cpp

Value expand(Expander &e, tensor::GatherOp op);
Value expand(Expander &e, tensor::ScatterOp op);
Value expand(Expander &e, tm_tensor::ScatterOp op);

// SortScan.cpp

SmallVector<Value> expand(Expander &e, tm_tensor::SortOp op);
SmallVector<Value> expand(Expander &e, tm_tensor::ScanOp op);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_LEGALIZE_AGGREGATES_EXPANSIONS_H
