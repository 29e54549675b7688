#include "mp/Analysis/Sums/SumOfProducts.h"

#include "mp/Analysis/Sums/SumStep.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Linalg/Utils/Utils.h"

using namespace mlir;
using namespace mlir::mp;
using llvm::createStringError;

static Operation *getCombiner(linalg::LinalgOp op) {
  return op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
}

llvm::Expected<SumOfProducts> SumOfProducts::match(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || op.getNumReductionLoops() == 0)
    return createStringError("it is not a reduction with one result");
  if (!llvm::all_of(llvm::make_pointer_range(*op.getBlock()),
                    isMemoryEffectFree))
    return createStringError("its body has a side effect, such as a guard");
  AffineMap result = op.getIndexingMapsArray().back();
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (!result.isProjectedPermutation() ||
        result.isFunctionOfDim(loop) != linalg::isParallelIterator(kind))
      return createStringError("its result is not indexed by its parallel "
                               "loops alone, each of them once");

  Operation *sum = getCombiner(op);
  Value acc = op.getRegionOutputArgs().front();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), acc))
    return createStringError("its body does not add to the accumulator");
  Type type = acc.getType();
  if (!type.isInteger(32) && !type.isInteger(64) &&
      !(isStorageFloat(type) && type.getIntOrFloatBitWidth() >= 16))
    return createStringError(
        "its accumulator is not i32, i64, f16, bf16, f32 or f64");

  Value term = sum->getOperand(sum->getOperand(0) == acc ? 1 : 0);
  Operation *rounding = term.getDefiningOp();
  if (!isa_and_present<arith::TruncFOp, mp::CastOp>(rounding))
    rounding = nullptr;
  auto operands = splitProduct(rounding ? rounding->getOperand(0) : term);
  if (operands.size() != 2)
    return createStringError("what it adds is not a product");
  return SumOfProducts{op, {operands[0], operands[1]}, rounding};
}

linalg::ContractionDimensions
SumOfProducts::inferDims(function_ref<bool(unsigned, unsigned)> varies) const {
  // Upstream wants a map for each operand, but a computed one has none.
  auto getMap = [&](unsigned operand) {
    return AffineMap::getFilteredIdentityMap(
        op.getContext(), op.getNumLoops(), [&](AffineDimExpr loop) {
          return varies(operand, loop.getPosition());
        });
  };
  return *linalg::inferContractionDims(
      {getMap(0), getMap(1), op.getIndexingMapsArray().back()});
}

bool mp::mayReassociate(linalg::LinalgOp op) {
  auto sum = dyn_cast_if_present<arith::AddFOp>(getCombiner(op));
  return sum &&
         bitEnumContainsAll(sum.getFastmath(), arith::FastMathFlags::reassoc);
}

Value mp::stripFloatExtensions(Value value) {
  while (auto extension = value.getDefiningOp<arith::ExtFOp>())
    value = extension.getIn();
  return value;
}
