// Follows an operand of a sum of products back to the constant that it is made
// from.

#include "mp/Analysis/Range/Constants.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;

/// Goes from the result of a conversion to its operand.
static bool undoConversion(Value &value, Weights &weights) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::TruncFOp, mp::CastOp>(op))
    weights.roundings.push_back(value.getType());
  // A number that is read as unsigned after its sign is extended has changed.
  else if (isa_and_present<arith::ExtUIOp>(op) ||
           (isa_and_present<arith::ExtSIOp>(op) && !weights.isUnsigned))
    weights.isUnsigned = isa<arith::ExtUIOp>(op);
  else if (!isa_and_present<arith::ExtFOp>(op))
    return false;
  value = op->getOperand(0);
  return true;
}

/// Goes from a scalar in the body of `op` to the input that it is converted
/// from, and from loops to the dimensions of that input.
static bool findInput(linalg::LinalgOp op, Value &value,
                      SmallVectorImpl<int64_t> &loops, Weights &weights) {
  while (undoConversion(value, weights)) {
  }
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock() ||
      argument.getArgNumber() >= op.getNumDpsInputs())
    return false;
  OpOperand *input = op.getMatchingOpOperand(argument);
  AffineMap map = op.getMatchingIndexingMap(input);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return false;
  for (int64_t &loop : loops) {
    auto dim = map.getResultPosition(getAffineDimExpr(loop, op.getContext()));
    if (!dim)
      return false;
    loop = *dim;
  }
  value = input->get();
  return true;
}

std::optional<Weights> Weights::find(Value value, ArrayRef<int64_t> reduced,
                                     bool isUnsigned) {
  Weights weights{.elements = {}, .isUnsigned = isUnsigned};
  SmallVector<int64_t> dims(reduced);
  if (auto op =
          dyn_cast<linalg::LinalgOp>(value.getParentBlock()->getParentOp());
      op && value.getType().isIntOrFloat() &&
      !findInput(op, value, dims, weights))
    return std::nullopt;

  while (!matchPattern(value, m_Constant(&weights.elements))) {
    Operation *op = value.getDefiningOp();
    if (undoConversion(value, weights))
      continue;
    if (isa_and_present<PackWeightsOp, PackedConstantOp>(op)) {
      if (isa<FloatType>(getValueType(value)))
        weights.roundings.push_back(value.getType());
      if (auto constant = dyn_cast<PackedConstantOp>(op)) {
        weights.elements = constant.getValue();
        break;
      }
      if (cast<PackWeightsOp>(op).getTransposed())
        for (int64_t &dim : dims)
          dim = 1 - dim;
      value = op->getOperand(0);
      continue;
    }
    if (auto flatten = dyn_cast_if_present<FlattenFilterOp>(op)) {
      value = flatten.getFilter();
      if (llvm::is_contained(dims, 1))
        llvm::append_range(dims, llvm::seq(2L, std::ssize(getSizes(value))));
      continue;
    }
    auto move = dyn_cast_if_present<linalg::LinalgOp>(op);
    if (!move || op->getNumResults() != 1)
      return std::nullopt;
    AffineMap map = move.getIndexingMapMatchingResult(op->getResult(0));
    if (!map.isPermutation())
      return std::nullopt;
    for (int64_t &dim : dims)
      dim = map.getDimPosition(dim);
    value = move.getBlock()->getTerminator()->getOperand(0);
    if (!findInput(move, value, dims, weights))
      return std::nullopt;
  }
  if (weights.elements.getShapedType().getRank() > 64)
    return std::nullopt;
  for (int64_t dim : dims)
    weights.reduced |= uint64_t(1) << dim;
  return weights;
}
