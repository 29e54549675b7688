#include "Product.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

/// Takes in `conversion`, which comes just before those that `factor` has.
static bool absorbExtension(Multiplicand &factor, Operation *conversion) {
  if (isa<arith::ExtUIOp>(conversion)) {
    factor.isUnsigned = true;
    return true;
  }
  if (isa<arith::ExtSIOp>(conversion))
    return !factor.isUnsigned;
  return isFloatExtension(conversion);
}

/// Whether an mp op can take `factor` as it is.
static bool hasOperandType(const Multiplicand &factor) {
  Type type = factor.getType().getElementType();
  return !factor.getType().getEncoding() &&
         (isStorageFloat(type) || type.isInteger(8) ||
          (type.isInteger(16) && !factor.isUnsigned));
}

/// Reads from the earliest tensor that is merely extended or transposed.
static std::optional<Multiplicand> lookThroughMoves(Multiplicand factor) {
  std::optional<Multiplicand> best;
  while (true) {
    if (hasOperandType(factor))
      best = factor;
    std::optional<Move> move = matchMove(factor.tensor.getDefiningOp());
    if (!move || move->source.loops.size() != factor.loops.size() ||
        (move->conversion && !absorbExtension(factor, move->conversion)))
      return best;
    factor.tensor = move->source.tensor;
    factor.loops = llvm::map_to_vector(
        move->source.loops, [&](int64_t dim) { return factor.loops[dim]; });
  }
}

/// The scalar outside `op` that its body reads as `value`.
static Value matchScalar(LinalgOp op, Value value) {
  if (value.getParentBlock() != op.getBlock())
    return value;
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.isScalar(input) && op.getMatchingBlockArgument(input) == value)
      return input->get();
  return nullptr;
}

/// `order` maps the loops of `op` to those of a `Product`.
static std::optional<Multiplicand> matchMultiplicand(LinalgOp op, Value value,
                                                     ArrayRef<int64_t> order) {
  Multiplicand factor;
  if (auto difference = value.getDefiningOp<arith::SubIOp>()) {
    value = difference.getLhs();
    Value zeroPoint = difference.getRhs();
    if (Operation *extension = zeroPoint.getDefiningOp();
        isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension)) {
      zeroPoint = extension->getOperand(0);
      factor.isZeroPointUnsigned = isa<arith::ExtUIOp>(extension);
    }
    factor.zeroPoint = matchScalar(op, zeroPoint);
    if (!factor.zeroPoint)
      return std::nullopt;
  }
  while (Operation *conversion = value.getDefiningOp()) {
    if (!factor.rounding && isNearestRounding(conversion) &&
        isStorageFloat(value.getType()))
      factor.rounding = value.getType();
    else if (!absorbExtension(factor, conversion))
      return std::nullopt;
    value = conversion->getOperand(0);
  }

  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    if (op.getMatchingBlockArgument(input) != value || op.isScalar(input) ||
        !map.isProjectedPermutation())
      continue;
    factor.tensor = input->get();
    for (unsigned dim = 0; dim < map.getNumResults(); ++dim)
      factor.loops.push_back(order[map.getDimPosition(dim)]);
    return lookThroughMoves(factor);
  }
  return std::nullopt;
}

/// The multiplication that `term` is. A product of f16 values is exact in f32,
/// so rounding it from there is the same as multiplying in f16.
static Operation *matchMultiplication(Value term) {
  Operation *op = term.getDefiningOp();
  if (term.getType().isF16() && isNearestRounding(op))
    op = op->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(op))
    return nullptr;
  Type type = op->getResult(0).getType();
  return type == term.getType() || type.isF32() || type.isF64() ? op : nullptr;
}

static bool fitsAccumulator(const Multiplicand &factor, Type acc) {
  auto real = dyn_cast<FloatType>(acc);
  if (!real)
    return acc.isInteger(32) || acc.isInteger(64);
  Type type =
      factor.rounding ? factor.rounding : factor.getType().getElementType();
  return isStorageFloat(acc) && real.getWidth() >= 16 &&
         holdsExactly(real, cast<FloatType>(type));
}

std::optional<Product> Product::match(LinalgOp op) {
  if (!op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
      op.getNumReductionLoops() != 1 || !isMemoryEffectFree(op))
    return std::nullopt;
  Product product{.lhs = {}, .rhs = {}, .init = op.getDpsInits().front()};
  int64_t rank = product.getRank();
  AffineMap resultMap = op.getIndexingMapsArray().back();
  SmallVector<unsigned, 1> reduced;
  op.getReductionDims(reduced);
  if (!resultMap.isProjectedPermutation() || rank + 1 != op.getNumLoops() ||
      resultMap.isFunctionOfDim(reduced.front()) ||
      product.getType().getEncoding())
    return std::nullopt;
  SmallVector<int64_t> order(rank + 1, rank);
  for (int64_t dim = 0; dim < rank; ++dim)
    order[resultMap.getDimPosition(dim)] = dim;

  Value acc = op.getRegionOutputArgs().front();
  Operation *sum = op.getBlock()->back().getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), acc))
    return std::nullopt;
  Operation *times =
      matchMultiplication(sum->getOperand(sum->getOperand(0) == acc ? 1 : 0));
  if (!times)
    return std::nullopt;
  if (auto real = dyn_cast<arith::AddFOp>(sum))
    product.reassociate =
        bitEnumContainsAll(real.getFastmath(), arith::FastMathFlags::reassoc);

  for (auto [factor, value] : llvm::zip_equal(
           std::array{&product.lhs, &product.rhs}, times->getOperands())) {
    std::optional<Multiplicand> matched = matchMultiplicand(op, value, order);
    if (!matched || !llvm::is_contained(matched->loops, rank) ||
        !fitsAccumulator(*matched, product.getAcc()))
      return std::nullopt;
    *factor = *matched;
  }
  for (int64_t loop = 0; loop < rank; ++loop)
    if (!llvm::is_contained(product.lhs.loops, loop) &&
        !llvm::is_contained(product.rhs.loops, loop))
      return std::nullopt;

  // The factors commute. With the last loop on the right, the result needs no
  // transpose.
  auto ownsLoop = [&](const Multiplicand &other, int64_t loop) {
    return loop >= 0 && !llvm::is_contained(other.loops, loop);
  };
  if (ownsLoop(product.rhs, rank - 1) && ownsLoop(product.lhs, rank - 2))
    std::swap(product.lhs, product.rhs);
  return product;
}

//===----------------------------------------------------------------------===//
// Matrices
//===----------------------------------------------------------------------===//

static constexpr int64_t kUnit = -1;

static SmallVector<int64_t> dropUnits(ArrayRef<int64_t> loops) {
  return llvm::filter_to_vector(loops,
                                [](int64_t loop) { return loop != kUnit; });
}

/// Joins each `kUnit` among `loops` to a neighbour.
static SmallVector<ReassociationIndices> groupUnits(ArrayRef<int64_t> loops) {
  SmallVector<ReassociationIndices> groups(1);
  bool hasLoop = false;
  for (auto [dim, loop] : llvm::enumerate(loops)) {
    if (loop != kUnit && std::exchange(hasLoop, true))
      groups.emplace_back();
    groups.back().push_back(static_cast<int64_t>(dim));
  }
  return groups;
}

static SmallVector<int64_t> getShapeAlong(const IndexedTensor &access,
                                          ArrayRef<int64_t> loops) {
  return llvm::map_to_vector(loops, [&](int64_t loop) {
    return loop == kUnit
               ? 1
               : access.getType().getDimSize(llvm::find(access.loops, loop) -
                                             access.loops.begin());
  });
}

/// The tensor of `access` with its dimensions in the order of `loops`.
static Value transpose(Emitter &e, const IndexedTensor &access,
                       ArrayRef<int64_t> loops) {
  if (loops == ArrayRef(access.loops))
    return access.tensor;
  SmallVector<int64_t> permutation;
  SmallVector<OpFoldResult> sizes;
  for (int64_t loop : loops) {
    permutation.push_back(llvm::find(access.loops, loop) -
                          access.loops.begin());
    sizes.push_back(e.dim(access.tensor, permutation.back()).getFolded());
  }
  Value empty =
      tensor::EmptyOp::create(e, sizes, access.getType().getElementType());
  return linalg::TransposeOp::create(e, access.tensor, empty, permutation)
      ->getResult(0);
}

Matrices::Matrices(Emitter &e, const Product &product)
    : e(e), type(product.getType()) {
  int64_t row = kUnit, column = kUnit;
  for (int64_t loop = 0; loop < type.getRank(); ++loop) {
    if (!llvm::is_contained(product.rhs.loops, loop))
      row = loop;
    if (!llvm::is_contained(product.lhs.loops, loop))
      column = loop;
  }
  for (int64_t loop = 0; loop < type.getRank(); ++loop)
    if (loop != row && loop != column)
      batch.push_back(loop);
  resultLoops = batch;
  lhs = arrange(product.lhs, row, /*isLhs=*/true);
  rhs = arrange(product.rhs, column, /*isLhs=*/false);
}

Value Matrices::arrange(const Multiplicand &factor, int64_t free, bool isLhs) {
  int64_t depth = type.getRank();
  SmallVector<int64_t> loops;
  for (int64_t loop : batch) {
    if (llvm::is_contained(factor.loops, loop))
      loops.push_back(loop);
    else if (!loops.empty())
      loops.push_back(kUnit);
  }
  if (loops.empty() && free == kUnit) {
    loops = {depth};
  } else {
    bool endsWithDepth = free == kUnit ? isLhs : factor.loops.back() == depth;
    loops.append({endsWithDepth ? free : depth, endsWithDepth ? depth : free});
    (isLhs ? transposeA : transposeB) = endsWithDepth != isLhs;
    resultLoops.push_back(free);
  }

  Value matrix = transpose(e, factor, dropUnits(loops));
  auto arranged = factor.getType().clone(getShapeAlong(factor, loops));
  if (llvm::is_contained(loops, kUnit))
    matrix =
        tensor::ExpandShapeOp::create(e, arranged, matrix, groupUnits(loops));
  if (!factor.rounding)
    return matrix;
  return mp::CastOp::create(e, arranged.clone(factor.rounding), matrix,
                            /*seed=*/Value(), FloatRounding::NearestEven);
}

RankedTensorType Matrices::getResultType(Type element) const {
  auto shape = llvm::map_to_vector(resultLoops, [&](int64_t loop) {
    return loop == kUnit ? 1 : type.getDimSize(loop);
  });
  return RankedTensorType::get(shape, element);
}

bool Matrices::endsWithColumns() const {
  return getSizes(rhs).size() > 1 && resultLoops.back() == type.getRank() - 1;
}

Value Matrices::restore(Value result) const {
  if (llvm::is_contained(resultLoops, kUnit))
    result =
        tensor::CollapseShapeOp::create(e, result, groupUnits(resultLoops));
  return transpose(e, {result, dropUnits(resultLoops)},
                   llvm::to_vector(llvm::seq(type.getRank())));
}
