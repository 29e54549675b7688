#include "mp/Codegen/Utils/ContractionLoops.h"

using namespace mlir;
using namespace mlir::mp;

bool mp::hasColumns(ContractOp op) {
  return op.getRank() > 0 &&
         !op.getMap(ContractOp::kLhs).isFunctionOfDim(op.getRank() - 1);
}

/// The loops of the result, but for N, that are rows, or that are not.
static LoopGroup findLoops(Emitter &e, ContractOp op, bool areRows) {
  Access lhs(op.getInputs()[ContractOp::kLhs], op.getMap(ContractOp::kLhs));
  Access rhs(op.getInputs()[ContractOp::kRhs], op.getMap(ContractOp::kRhs));
  auto outer = llvm::seq(op.getRank() - (hasColumns(op) ? 1 : 0));
  // Rows that are transposed while they are packed must be adjacent in memory.
  bool isTransposed = llvm::any_of(outer, [&](unsigned loop) {
    return !rhs.variesAlong(loop) && lhs.isContiguousAlong(loop);
  });
  auto loops = llvm::filter_to_vector(outer, [&](unsigned loop) {
    return areRows == (!rhs.variesAlong(loop) &&
                       (!isTransposed || lhs.isContiguousAlong(loop)));
  });
  return {e, loops, [&](unsigned loop) { return e.dim(op.getDest(), loop); }};
}

LoopGroup mp::findRowLoops(Emitter &e, ContractOp op) {
  return findLoops(e, op, /*areRows=*/true);
}

LoopGroup mp::findBatchLoops(Emitter &e, ContractOp op) {
  return findLoops(e, op, /*areRows=*/false);
}
