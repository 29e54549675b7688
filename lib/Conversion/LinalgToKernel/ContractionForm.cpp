#include "ContractionForm.h"

#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

Value mp::stripFloatExtensions(Value value) {
  while (auto extension = value.getDefiningOp<arith::ExtFOp>())
    value = extension.getIn();
  return value;
}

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
         !op.getMatchingIndexingMap(operand).isFunctionOfDim(reduced.front());
}

static std::optional<Term> matchTerm(LinalgOp op, Value value) {
  Term term{};
  if (auto difference = value.getDefiningOp<arith::SubIOp>()) {
    value = difference.getLhs();
    term.zeroPoint = difference.getRhs();
    if (!isSameAtEveryStep(op, term.zeroPoint))
      return std::nullopt;
  }
  if (Operation *extension = value.getDefiningOp();
      isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension)) {
    value = extension->getOperand(0);
    term.isUnsigned = isa<arith::ExtUIOp>(extension);
  }
  term.input = getInputOf(op, stripFloatExtensions(value));
  if (!term.input || !isVectorizable(getElementTypeOrSelf(term.input->get())))
    return std::nullopt;
  return term;
}

bool mp::mayReassociate(LinalgOp op) {
  auto sum = getYielded(op).getDefiningOp<arith::AddFOp>();
  return sum &&
         bitEnumContainsAll(sum.getFastmath(), arith::FastMathFlags::reassoc);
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

static bool isAccumulator(Type type) {
  return type.isInteger(32) || type.isInteger(64) ||
         (isStorageFloat(type) && type.getIntOrFloatBitWidth() >= 16);
}

Operation *mp::matchSummedProduct(LinalgOp op) {
  if (!op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
      !isMemoryEffectFree(op) || op.getNumReductionLoops() == 0)
    return nullptr;
  AffineMap resultMap = getResultMap(op);
  Operation *sum = getYielded(op).getDefiningOp();
  Value acc = op.getRegionOutputArgs().front();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum) ||
      !isAccumulator(acc.getType()) || !resultMap.isProjectedPermutation() ||
      !llvm::is_contained(sum->getOperands(), acc))
    return nullptr;
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (resultMap.isFunctionOfDim(loop) != linalg::isParallelIterator(kind))
      return nullptr;
  Operation *product =
      sum->getOperand(sum->getOperand(0) == acc ? 1 : 0).getDefiningOp();
  return isa_and_present<arith::MulFOp, arith::MulIOp>(product) ? product
                                                                : nullptr;
}

std::optional<std::array<Term, 2>> mp::matchSumOfProducts(LinalgOp op,
                                                          bool fixedOrders) {
  Operation *product = matchSummedProduct(op);
  if (!product || op.getNumReductionLoops() != 1)
    return std::nullopt;
  std::optional<Term> a = matchTerm(op, product->getOperand(0));
  std::optional<Term> b = matchTerm(op, product->getOperand(1));
  if (!a || !b)
    return std::nullopt;
  std::array terms = {*a, *b};

  // A factor is reused along a loop that it does not vary with.
  int64_t numReused = llvm::count_if(terms, [&](const Term &term) {
    AffineMap map = op.getMatchingIndexingMap(term.input);
    return !llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
      return map.isFunctionOfDim(loop);
    });
  });
  if ((numReused == 0 && isRowSum(op, fixedOrders)) ||
      (numReused == 1 && sumsRoundedProducts(op)))
    return std::nullopt;
  return terms;
}
