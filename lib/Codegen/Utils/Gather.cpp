#include "mp/Codegen/Utils/Gather.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

std::optional<SmallVector<AffineExpr>>
mp::matchGather(linalg::LinalgOp op, tensor::ExtractOp extract,
                SmallVectorImpl<Value> &symbols) {
  MLIRContext *context = op->getContext();
  auto isOutside = [&](Value value) {
    return value.getParentBlock() != op.getBlock();
  };
  auto matchLoop = [&](Value value) -> AffineExpr {
    auto index = value.getDefiningOp<linalg::IndexOp>();
    if (!index || isOutside(value))
      return {};
    return getAffineDimExpr(index.getDim(), context);
  };
  auto matchInvariant = [&](Value value) -> AffineExpr {
    if (std::optional<int64_t> constant = getConstantIntValue(value))
      return getAffineConstantExpr(*constant, context);
    if (!isOutside(value))
      return {};
    symbols.push_back(value);
    return getAffineSymbolExpr(symbols.size() - 1, context);
  };
  auto matchIndex = [&](Value value) -> AffineExpr {
    if (AffineExpr loop = matchLoop(value))
      return loop;
    if (AffineExpr invariant = matchInvariant(value))
      return invariant;
    Operation *binary = value.getDefiningOp();
    if (!isa_and_present<arith::MulIOp, arith::DivUIOp, arith::RemUIOp>(binary))
      return {};
    AffineExpr loop = matchLoop(binary->getOperand(0));
    AffineExpr other = matchInvariant(binary->getOperand(1));
    if (!loop || !other)
      return {};
    if (isa<arith::MulIOp>(binary))
      return loop * other;
    if (getConstantIntValue(binary->getOperand(1)).value_or(0) <= 0)
      return {};
    return isa<arith::DivUIOp>(binary) ? loop.floorDiv(other) : loop % other;
  };

  if (extract->getBlock() != op.getBlock() || !isOutside(extract.getTensor()))
    return std::nullopt;
  auto position = llvm::map_to_vector(extract.getIndices(), matchIndex);
  if (llvm::is_contained(position, AffineExpr()))
    return std::nullopt;
  return SmallVector<AffineExpr>(position);
}
