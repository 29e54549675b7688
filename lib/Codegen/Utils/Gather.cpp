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
    if (!isa_and_present<arith::MulIOp, arith::DivUIOp, arith::RemUIOp,
                         arith::DivSIOp, arith::RemSIOp, arith::FloorDivSIOp,
                         arith::ShRUIOp, arith::ShRSIOp, arith::AndIOp>(binary))
      return {};
    Value left = binary->getOperand(0), right = binary->getOperand(1);
    if (isa<arith::MulIOp, arith::AndIOp>(binary) && !matchLoop(left))
      std::swap(left, right);
    AffineExpr loop = matchLoop(left);
    if (!loop)
      return {};
    if (isa<arith::MulIOp>(binary)) {
      AffineExpr factor = matchInvariant(right);
      return factor ? loop * factor : AffineExpr();
    }
    // A loop is not negative, so signs make no difference.
    int64_t number = getConstantIntValue(right).value_or(0);
    if (number <= 0)
      return {};
    if (isa<arith::ShRUIOp, arith::ShRSIOp>(binary))
      return number < 63 ? loop.floorDiv(int64_t{1} << number) : AffineExpr();
    if (isa<arith::AndIOp>(binary))
      return number < INT64_MAX && llvm::isMask_64(number) ? loop % (number + 1)
                                                           : AffineExpr();
    return isa<arith::RemUIOp, arith::RemSIOp>(binary) ? loop % number
                                                       : loop.floorDiv(number);
  };

  if (extract->getBlock() != op.getBlock() || !isOutside(extract.getTensor()))
    return std::nullopt;
  auto position = llvm::map_to_vector(extract.getIndices(), matchIndex);
  if (llvm::is_contained(position, AffineExpr()))
    return std::nullopt;
  return SmallVector<AffineExpr>(position);
}
