#include "mp/Codegen/Utils/Contraction/Taps.h"

using namespace mlir;
using namespace mlir::mp;

static LoopGroup findTaps(Emitter &e, ContractOp op) {
  auto loops = llvm::to_vector(
      llvm::seq(op.getRank() + 1, op.getMap(ContractOp::kLhs).getNumDims()));
  return {e, loops, [&](unsigned loop) {
            return e.evaluate(op.getLoopSizes()->getResult(loop - 1), {},
                              op.getSymbols());
          }};
}

Taps::Taps(const GemmDims &gemm)
    : image(gemm.op.getInputs()[ContractOp::kLhs],
            gemm.op.getMap(ContractOp::kLhs), gemm.op.getSymbols()),
      padding(gemm.op.getPadding()), group(findTaps(gemm.e, gemm.op)) {
  for (AffineExpr expr : image.getMap().getResults()) {
    WindowDim &dim = dims.emplace_back();
    dim.isColumn = expr.isFunctionOfDim(gemm.n);
    for (auto [i, loop] : llvm::enumerate(gemm.rows.loops))
      if (expr.isFunctionOfDim(loop))
        std::tie(dim.row, dim.stride) =
            std::pair(i, getCoefficient(expr, loop).value_or(0));
    for (auto [i, loop] : llvm::enumerate(group.loops))
      if (expr.isFunctionOfDim(loop))
        std::tie(dim.tap, dim.dilation) =
            std::pair(i, getCoefficient(expr, loop).value_or(0));
  }
}

Point Taps::split(Point point) const {
  Index k = point[group.loops.front() - 1];
  point.resize(group.loops.back() + 1, k);
  return group.place(point, k);
}

// Only a dimension along which the window slides is padded.
Value Taps::isInside(unsigned dim, Index index) const {
  Emitter &e = index.getEmitter();
  if (!padding || !dims[dim].row)
    return e.boolConstant(true);
  return isBelowUnsigned(index, e.dim(image.getMemRef(), dim));
}
