// The rules for ops that move values, and the choice among all rules.

#include "mp/Analysis/Range/Rules.h"

#include "mp/Analysis/Range/Sums.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

using Inferred = std::optional<NumericRange>;

static Inferred joinAll(ValueRange values, const RangeQuery &range) {
  Inferred all;
  for (Value value : values)
    all = all ? join(*all, range(value)) : range(value);
  return all;
}

static Value getYielded(Region &region, unsigned position = 0) {
  return region.front().getTerminator()->getOperand(position);
}

/// The values from `begin` up to `end`, which is left out.
static NumericRange getPositions(const NumericRange &begin,
                                 const NumericRange &end, Type type) {
  APInt first = begin.convertTo(type).bits->smin();
  APInt limit = end.convertTo(type).bits->smax();
  return NumericRange::ofBits(
      ConstantIntRanges::fromSigned(first,
                                    limit.sgt(first) ? limit - 1 : first),
      std::max({begin.tightness, end.tightness, Tightness::Reached}));
}

static NumericRange getPositions(int64_t size, Type type,
                                 const RangeQuery &range) {
  return getPositions(NumericRange::exactly(0), range.getSize(size), type);
}

/// Whether `op` is sure to write each element of `init`.
static bool overwrites(linalg::LinalgOp op, OpOperand *init) {
  AffineMap map = op.getMatchingIndexingMap(init);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return false;
  for (auto [expr, size] : llvm::zip_equal(map.getResults(), op.getShape(init)))
    if (isa<AffineConstantExpr>(expr) && size != 1)
      return false;
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    if (!map.isFunctionOfDim(loop) &&
        (ShapedType::isDynamic(size) || size == 0))
      return false;
  return true;
}

static NumericRange infer(linalg::LinalgOp op, OpResult result,
                          const RangeQuery &range) {
  OpOperand *init = op.getDpsInitOperand(result.getResultNumber());
  NumericRange yielded = range(op.getMatchingYieldValue(init)->get());
  if (!op.getMatchingIndexingMap(init).isPermutation())
    yielded = yielded.noTighterThan(Tightness::Reached);
  return overwrites(op, init) ? yielded : join(yielded, range(init->get()));
}

static Inferred infer(arith::SelectOp op, const RangeQuery &range) {
  Inferred a = range.given(op.getTrueValue(), op.getCondition(), true);
  Inferred b = range.given(op.getFalseValue(), op.getCondition(), false);
  if (!a && !b)
    return range(op.getTrueValue());
  NumericRange either = a && b ? join(*a, *b) : a ? *a : *b;
  // A choice by any other condition may go with the values.
  Operation *compare = op.getCondition().getDefiningOp();
  bool isClamp = compare && llvm::all_of(compare->getOperands(), [&](Value x) {
                   return llvm::is_contained(op->getOperands(), x);
                 });
  return isClamp ? either : either.noTighterThan(Tightness::Loose);
}

static NumericRange inferSize(Value shaped, std::optional<int64_t> dim,
                              const RangeQuery &range) {
  auto type = cast<ShapedType>(shaped.getType());
  bool isKnown = type.hasRank() && dim && *dim >= 0 && *dim < type.getRank();
  return range.getSize(isKnown ? type.getDimSize(*dim) : ShapedType::kDynamic);
}

std::optional<NumericRange> mp::inferUnrounded(OpResult result,
                                               const RangeQuery &range) {
  Operation *op = result.getOwner();
  if (Attribute constant; matchPattern(result, m_Constant(&constant)))
    return range.constants.getRange(constant);
  // Iterating would find no bound, so a sum takes all its values at once.
  if (std::optional<LoopSum> sum = LoopSum::endingAt(op);
      sum && !sum->saturates)
    return sum->accumulate(range).getComputed();
  if (isa_and_present<MPDialect>(op->getDialect()) ||
      isa<linalg::SoftmaxOp>(op))
    return inferMP(result, range);

  return TypeSwitch<Operation *, Inferred>(op)
      .Case([&](linalg::LinalgOp op) { return infer(op, result, range); })
      .Case([&](arith::SelectOp op) { return infer(op, range); })
      .Case([&](linalg::IndexOp op) {
        auto parent = op->getParentOfType<linalg::LinalgOp>();
        return getPositions(parent.getStaticLoopRanges()[op.getDim()],
                            op.getType(), range);
      })
      .Case<tensor::DimOp, memref::DimOp>([&](auto op) {
        return inferSize(op.getSource(), op.getConstantIndex(), range);
      })
      .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::ExtractOp, tensor::ExtractSliceOp, tensor::GatherOp,
            tensor::ReshapeOp, tensor::SplatOp, memref::LoadOp,
            bufferization::ToTensorOp>(
          [&](auto) { return range(op->getOperand(0)); })
      .Case<tensor::InsertOp, tensor::InsertSliceOp, tensor::ScatterOp>(
          [&](auto) { return joinAll(op->getOperands().take_front(2), range); })
      .Case<tensor::ConcatOp, tensor::FromElementsOp>(
          [&](auto) { return joinAll(op->getOperands(), range); })
      .Case([&](tensor::PadOp op) {
        return join(range(op.getSource()), range(getYielded(op.getRegion())));
      })
      .Case([&](tensor::GenerateOp op) {
        return range(getYielded(op.getBody()));
      })
      .Default([&](Operation *) {
        return isa<FloatType>(getValueType(result))
                   ? inferFloat(op, range)
                   : inferInteger(result, range);
      });
}

static NumericRange infer(linalg::LinalgOp op, BlockArgument argument,
                          const RangeQuery &range) {
  OpOperand *operand = op.getMatchingOpOperand(argument);
  NumericRange before = range(operand->get());
  if (op.isDpsInput(operand) || argument.use_empty() ||
      op.getMatchingIndexingMap(operand).isPermutation())
    return before;
  Inferred after = range.soFar(op.getMatchingYieldValue(operand)->get());
  return after ? join(before, *after) : before;
}

static Inferred infer(LoopLikeOpInterface loop, BlockArgument argument,
                      const RangeQuery &range) {
  auto variables = loop.getLoopInductionVars();
  auto begins = loop.getLoopLowerBounds(), ends = loop.getLoopUpperBounds();
  auto steps = loop.getLoopSteps();
  if (!variables || !begins || !ends || !steps)
    return std::nullopt;
  auto i = llvm::find(*variables, argument) - variables->begin();
  if (i == std::ssize(*variables))
    return std::nullopt;
  NumericRange begin = range.getNumber((*begins)[i]);
  NumericRange end = range.getNumber((*ends)[i]);
  NumericRange step = range.getNumber((*steps)[i]);
  if (auto counted = dyn_cast<scf::ForOp>(*loop);
      counted && counted.getUnsignedCmp() && std::min(begin.lo, end.lo) < 0)
    return std::nullopt;
  // The last step could wrap around to below the end.
  unsigned width = ConstantIntRanges::getStorageBitwidth(argument.getType());
  if (step.lo < 0 || (step.hi > 1 && !argument.getType().isIndex() &&
                      !(end + step).fits(width)))
    return std::nullopt;
  return getPositions(begin, end, argument.getType());
}

std::optional<NumericRange> mp::inferArgument(BlockArgument argument,
                                              const RangeQuery &range) {
  return TypeSwitch<Operation *, Inferred>(argument.getOwner()->getParentOp())
      .Case<linalg::LinalgOp, LoopLikeOpInterface>(
          [&](auto op) { return infer(op, argument, range); })
      .Case<tensor::GenerateOp, tensor::PadOp>([&](auto op) {
        return getPositions(
            op.getResult().getType().getDimSize(argument.getArgNumber()),
            argument.getType(), range);
      })
      .Default(std::nullopt);
}
