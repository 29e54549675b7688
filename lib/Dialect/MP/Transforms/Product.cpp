#include "Product.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

/// Takes in `conversion`, which comes just before those that `operand` has.
static bool absorbExtension(Multiplicand &operand, Operation *conversion) {
  if (isa<arith::ExtUIOp>(conversion)) {
    operand.isUnsigned = true;
    return true;
  }
  if (isa<arith::ExtSIOp>(conversion))
    return !operand.isUnsigned;
  return isFloatExtension(conversion);
}

/// Whether an mp op can take `operand` as it is.
static bool hasOperandType(const Multiplicand &operand) {
  Type type = operand.getType().getElementType();
  return !operand.getType().getEncoding() &&
         (isStorageFloat(type) || type.isInteger(8) ||
          (type.isInteger(16) && !operand.isUnsigned));
}

/// Reads from the earliest tensor that is merely extended or transposed.
static std::optional<Multiplicand> lookThroughMoves(Multiplicand operand) {
  std::optional<Multiplicand> best;
  while (true) {
    if (hasOperandType(operand))
      best = operand;
    std::optional<Move> move = matchMove(operand.tensor.getDefiningOp());
    if (!move || move->source.loops.size() != operand.loops.size() ||
        (move->conversion && !absorbExtension(operand, move->conversion)))
      return best;
    operand.tensor = move->source.tensor;
    operand.loops = llvm::map_to_vector(
        move->source.loops, [&](int64_t dim) { return operand.loops[dim]; });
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
  Multiplicand operand;
  if (auto difference = value.getDefiningOp<arith::SubIOp>()) {
    value = difference.getLhs();
    Value zeroPoint = difference.getRhs();
    if (Operation *extension = zeroPoint.getDefiningOp();
        isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension)) {
      zeroPoint = extension->getOperand(0);
      operand.isZeroPointUnsigned = isa<arith::ExtUIOp>(extension);
    }
    operand.zeroPoint = matchScalar(op, zeroPoint);
    if (!operand.zeroPoint)
      return std::nullopt;
  }
  while (Operation *conversion = value.getDefiningOp()) {
    if (!operand.rounding && isNearestRounding(conversion) &&
        isStorageFloat(value.getType()))
      operand.rounding = value.getType();
    else if (!absorbExtension(operand, conversion))
      return std::nullopt;
    value = conversion->getOperand(0);
  }

  OpOperand *input = getInputOf(op, value);
  if (!input || !op.getMatchingIndexingMap(input).isProjectedPermutation())
    return std::nullopt;
  operand.tensor = input->get();
  for (AffineExpr loop : op.getMatchingIndexingMap(input).getResults())
    operand.loops.push_back(order[cast<AffineDimExpr>(loop).getPosition()]);
  return lookThroughMoves(operand);
}

/// A product of f16 values is exact in f32, so rounding it from there is the
/// same as multiplying in f16.
static bool isHalfProduct(const SumOfProducts &sum) {
  Type type = sum.operands[0].getType();
  return isNearestRounding(sum.rounding) &&
         getYielded(sum.op).getType().isF16() &&
         (type.isF16() || type.isF32() || type.isF64());
}

static bool fitsAccumulator(const Multiplicand &operand, Type acc) {
  auto real = dyn_cast<FloatType>(acc);
  Type type =
      operand.rounding ? operand.rounding : operand.getType().getElementType();
  return !real || holdsExactly(real, cast<FloatType>(type));
}

llvm::Expected<Product> Product::match(LinalgOp op) {
  using llvm::createStringError;
  llvm::Expected<SumOfProducts> sum = SumOfProducts::match(op);
  if (!sum)
    return sum.takeError();
  if (sum->rounding && !isHalfProduct(*sum))
    return createStringError("it rounds each product");
  Product product{{}, {}, op.getDpsInits().front(), mayReassociate(op)};
  if (!op.hasPureTensorSemantics() || product.getType().getEncoding())
    return createStringError("it does not work on plain tensors");
  int64_t rank = product.getRank();
  SmallVector<int64_t> order(op.getNumLoops(), rank);
  for (int64_t dim = 0; dim < rank; ++dim)
    order[getResultMap(op).getDimPosition(dim)] = dim;

  std::array operands = {&product.lhs, &product.rhs};
  for (auto [operand, value] : llvm::zip_equal(operands, sum->operands)) {
    std::optional<Multiplicand> matched = matchMultiplicand(op, value, order);
    if (!matched || !fitsAccumulator(*matched, product.getAcc()))
      return createStringError(
          "an operand is not an input's element, converted "
          "exactly to the accumulator's type");
    *operand = *matched;
  }
  auto [batch, m, n, k] = sum->inferDims([&](unsigned i, unsigned loop) {
    return llvm::is_contained(operands[i]->loops, order[loop]);
  });
  if (k.size() != 1 ||
      batch.size() + m.size() + n.size() + 1 != op.getNumLoops())
    return createStringError("its loops are not batch, M, N and a single K");

  // The operands commute. With the last loop on the right, the result needs no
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
    return loop == kUnit ? 1 : access.getType().getDimSize(access.getDim(loop));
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
    permutation.push_back(access.getDim(loop));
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

Value Matrices::arrange(const Multiplicand &operand, int64_t free, bool isLhs) {
  int64_t k = type.getRank();
  SmallVector<int64_t> loops;
  for (int64_t loop : batch) {
    if (llvm::is_contained(operand.loops, loop))
      loops.push_back(loop);
    else if (!loops.empty())
      loops.push_back(kUnit);
  }
  if (loops.empty() && free == kUnit) {
    loops = {k};
  } else {
    bool endsWithK = free == kUnit ? isLhs : operand.loops.back() == k;
    loops.append({endsWithK ? free : k, endsWithK ? k : free});
    (isLhs ? transposeA : transposeB) = endsWithK != isLhs;
    resultLoops.push_back(free);
  }

  Value matrix = transpose(e, operand, dropUnits(loops));
  auto arranged = operand.getType().clone(getShapeAlong(operand, loops));
  if (llvm::is_contained(loops, kUnit))
    matrix =
        tensor::ExpandShapeOp::create(e, arranged, matrix, groupUnits(loops));
  if (!operand.rounding)
    return matrix;
  return mp::CastOp::create(e, arranged.clone(operand.rounding), matrix,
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
