#include "ContractionForm.h"

#include "BodySlice.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// Whether an epilogue can compute `value`, which is used in the body of `op`.
static bool isSameAtEveryStep(LinalgOp op, Value value) {
  if (value.getParentBlock() != op.getBlock())
    return true;
  if (Operation *producer = value.getDefiningOp())
    return worksOnVectors(*producer) &&
           llvm::all_of(producer->getOperands(), [&](Value operand) {
             return isSameAtEveryStep(op, operand);
           });
  OpOperand *operand = op.getMatchingOpOperand(cast<BlockArgument>(value));
  SmallVector<unsigned, 1> reduced;
  op.getReductionDims(reduced);
  return op.isDpsInput(operand) && isVectorizable(value.getType()) &&
         llvm::none_of(reduced, [&](unsigned loop) {
           return op.getMatchingIndexingMap(operand).isFunctionOfDim(loop);
         });
}

static std::optional<ContractionOperand> matchOperand(LinalgOp op,
                                                      Value value) {
  ContractionOperand operand{};
  if (auto difference = value.getDefiningOp<arith::SubIOp>()) {
    value = difference.getLhs();
    operand.zeroPoint = difference.getRhs();
    if (!isSameAtEveryStep(op, operand.zeroPoint))
      return std::nullopt;
  }
  if (Operation *extension = value.getDefiningOp();
      isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension)) {
    value = extension->getOperand(0);
    operand.isUnsigned = isa<arith::ExtUIOp>(extension);
  }
  operand.input = getInputOf(op, stripFloatExtensions(value));
  if (!operand.input ||
      !isVectorizable(getElementTypeOrSelf(operand.input->get())))
    return std::nullopt;
  return operand;
}

bool mp::isRowSum(LinalgOp op, bool fixedOrders) {
  return mayReassociate(op) ||
         (op.getNumParallelLoops() > 0 &&
          (!fixedOrders || getYielded(op).getType().isInteger()));
}

/// Whether `op` sums rounded products in any order, as the gradient of a layer
/// norm does. A contraction would fuse them.
static bool sumsRoundedProducts(LinalgOp op) {
  auto sum = getYielded(op).getDefiningOp<arith::AddFOp>();
  return mayReassociate(op) && sum.getType().getIntOrFloatBitWidth() >= 32 &&
         !bitEnumContainsAll(sum.getFastmath(), arith::FastMathFlags::contract);
}

void mp::copyContractionHints(Operation *from, Operation *to) {
  for (StringRef hint : {kScheduleAttr, kFlushSubnormalsAttr})
    if (Attribute attribute = from->getDiscardableAttr(hint))
      to->setDiscardableAttr(hint, attribute);
}

std::optional<SumOfProducts> mp::matchUnroundedSum(LinalgOp op) {
  auto sum = llvm::expectedToOptional(SumOfProducts::match(op));
  return sum && !sum->rounding && op.hasPureTensorSemantics() ? sum
                                                              : std::nullopt;
}

bool mp::hasWindow(LinalgOp op, OpOperand *input) {
  SmallVector<unsigned> parallel, reduced;
  op.getParallelDims(parallel);
  op.getReductionDims(reduced);
  return llvm::any_of(
      op.getMatchingIndexingMap(input).getResults(), [&](AffineExpr expr) {
        auto uses = [&](unsigned loop) { return expr.isFunctionOfDim(loop); };
        return llvm::any_of(parallel, uses) && llvm::any_of(reduced, uses);
      });
}

bool mp::hasPlainMaps(LinalgOp op) {
  return llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true);
  });
}

static bool hasAnyWindow(LinalgOp op) {
  return llvm::any_of(op.getDpsInputOperands(),
                      [&](OpOperand *input) { return hasWindow(op, input); });
}

/// Whether a product in the body of `op` has two operands from memory, and
/// either reads a window or reuses both.
static bool multipliesTensors(LinalgOp op) {
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  return llvm::any_of(*op.getBlock(), [&](Operation &product) {
    if (!isa<arith::MulFOp, arith::MulIOp>(product))
      return false;
    BodySlice a(op, product.getOperand(0)), b(op, product.getOperand(1));
    auto hasOwnLoop = [&](const BodySlice &own, const BodySlice &other) {
      return llvm::any_of(parallel, [&](unsigned loop) {
        return own.variesWith(loop) && !other.variesWith(loop);
      });
    };
    return a.getLargestInput() && b.getLargestInput() &&
           (hasAnyWindow(op) || (hasOwnLoop(a, b) && hasOwnLoop(b, a)));
  });
}

static std::string explainMiss(LinalgOp op) {
  llvm::Expected<SumOfProducts> sum = SumOfProducts::match(op);
  if (!sum)
    return toString(sum.takeError());
  if (!op.hasPureTensorSemantics())
    return "it works on memrefs";
  if (sum->rounding)
    return "it rounds each product to a narrower type";
  for (Value operand : sum->operands)
    if (!matchOperand(op, operand))
      return "an operand is not an extended element of an input, in a type of "
             "whole bytes, less a zero point that the sum does not change";
  return "an operand stays the same along one of its reduction loops";
}

void mp::remarkOnMissedContraction(LinalgOp op) {
  if (op.getNumReductionLoops() > 0 && op.getNumDpsInits() == 1 &&
      multipliesTensors(op))
    emitRemark(op.getLoc(), "this ")
        << (hasAnyWindow(op) ? "convolution" : "product")
        << " misses the contraction kernel, as " << explainMiss(op);
}

std::optional<std::array<ContractionOperand, 2>>
mp::matchContractionForm(LinalgOp op, bool fixedOrders) {
  std::optional<SumOfProducts> sum = matchUnroundedSum(op);
  if (!sum)
    return std::nullopt;
  auto lhs = matchOperand(op, sum->operands[0]);
  auto rhs = matchOperand(op, sum->operands[1]);
  if (!lhs || !rhs || (op.getNumReductionLoops() != 1 && hasPlainMaps(op)))
    return std::nullopt;
  std::array operands = {*lhs, *rhs};

  // An operand is reused along each loop that it does not vary with.
  int64_t numReused = llvm::count_if(operands, [&](auto &operand) {
    return getUnusedDimsBitVector(op.getMatchingIndexingMap(operand.input))
        .any();
  });
  if ((numReused == 0 && isRowSum(op, fixedOrders)) ||
      (numReused == 1 && sumsRoundedProducts(op)))
    return std::nullopt;
  return operands;
}
