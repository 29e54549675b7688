// An mpk.contract on memrefs, seen as a batch of M x N x K products.

#ifndef MP_CODEGEN_UTILS_CONTRACTION_GEMMDIMS_H
#define MP_CODEGEN_UTILS_CONTRACTION_GEMMDIMS_H

#include "mp/Codegen/Utils/Access.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::mp {

/// Whether the last loop of the result is N, which only the right operand uses.
bool hasColumns(ContractOp op);

/// The `Problem` of each back end adds its own view of the operands.
struct GemmDims {
  /// Emits the sizes.
  GemmDims(Emitter &e, ContractOp op);

  /// The point with every loop at zero.
  Point getOrigin() const { return Point(k + 2, e.index(0)); }
  /// The point at which matrix `number` of the batch begins.
  Point getMatrix(Index number) const {
    return batch.place(getOrigin(), number);
  }

  Emitter &e;
  mutable ContractOp op;
  /// The loops that count together as M, as N, and as the batch.
  LoopGroup rows, columns, batch;
  /// The innermost loop of each dimension. Where M or N is missing, as in a dot
  /// product, loop `k + 1` stands in: it has one iteration, and no map uses it.
  unsigned m, n, k;
  Index sizeM, sizeN, sizeK;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_CONTRACTION_GEMMDIMS_H
