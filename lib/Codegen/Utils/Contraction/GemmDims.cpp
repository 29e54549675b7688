#include "mp/Codegen/Utils/Contraction/GemmDims.h"

using namespace mlir;
using namespace mlir::mp;

bool mp::hasColumns(ContractOp op) {
  return op.isConvolution() ||
         (op.getRank() > 0 &&
          !op.getMap(ContractOp::kLhs).isFunctionOfDim(op.getRank() - 1));
}

static Index getLoopSize(Emitter &e, ContractOp op, unsigned loop) {
  if (!op.isConvolution())
    return e.dim(op.getDest(), loop);
  return e.evaluate(op.getLoopSizes()->getResult(loop), {}, op.getSymbols());
}

/// Of the result's loops other than N: those of M, or those of the batch.
static LoopGroup findLoops(Emitter &e, ContractOp op, bool areRows) {
  Access lhs(op.getInputs()[ContractOp::kLhs], op.getMap(ContractOp::kLhs));
  Access rhs(op.getInputs()[ContractOp::kRhs], op.getMap(ContractOp::kRhs));
  auto outer = llvm::seq(op.getRank() - (hasColumns(op) ? 1 : 0));
  // Rows that are transposed while they are packed must be adjacent in memory.
  bool isTransposed = llvm::any_of(outer, [&](unsigned loop) {
    return !op.isConvolution() && !rhs.variesAlong(loop) &&
           lhs.isInnermost(loop);
  });
  auto loops = llvm::filter_to_vector(outer, [&](unsigned loop) {
    return areRows ==
           (!rhs.variesAlong(loop) && (!isTransposed || lhs.isInnermost(loop)));
  });
  return {e, loops, [&](unsigned loop) { return getLoopSize(e, op, loop); }};
}

static LoopGroup findColumnLoop(Emitter &e, ContractOp op) {
  if (!hasColumns(op))
    return {e, op.getRank() + 1, [&](unsigned) { return e.index(1); }};
  return {e, op.getRank() - 1,
          [&](unsigned loop) { return getLoopSize(e, op, loop); }};
}

GemmDims::GemmDims(Emitter &e, ContractOp op)
    : e(e), op(op), rows(findLoops(e, op, /*areRows=*/true)),
      columns(findColumnLoop(e, op)),
      batch(findLoops(e, op, /*areRows=*/false)),
      m(rows.loops.empty() ? op.getRank() + 1 : rows.loops.back()),
      n(columns.loops.back()), k(op.getRank()), sizeM(rows.size),
      sizeN(columns.size), sizeK(e.index(op.getSizeK())) {}
