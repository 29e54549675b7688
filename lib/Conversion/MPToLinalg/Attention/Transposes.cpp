#include "Transposes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// The offsets, sizes and strides of an op on a slice.
static auto getBounds(Emitter &e, ArrayRef<Extent> extents) {
  SmallVector<OpFoldResult> offsets, sizes, strides;
  for (const Extent &extent : extents) {
    offsets.push_back(getAsOpFoldResult(Value(extent.first)));
    sizes.push_back(getAsOpFoldResult(Value(extent.size)));
    strides.push_back(e.getIndexAttr(1));
  }
  return std::tuple(offsets, sizes, strides);
}

Value mp::buildSlice(Emitter &e, Value tensor, ArrayRef<Extent> extents) {
  auto [offsets, sizes, strides] = getBounds(e, extents);
  return tensor::ExtractSliceOp::create(e, tensor, offsets, sizes, strides);
}

void mp::insertInParallel(Emitter &e, scf::ForallOp forall, unsigned result,
                          Value tile, ArrayRef<Extent> extents) {
  auto [offsets, sizes, strides] = getBounds(e, extents);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(forall.getTerminator().getBody());
  tensor::ParallelInsertSliceOp::create(
      e, tile, forall.getRegionIterArgs()[result], offsets, sizes, strides);
}

Operand Transposed::read(Emitter &e, ArrayRef<Extent> extents,
                         ArrayRef<AffineExpr> position) const {
  return {buildSlice(e, source, permute(map, extents)), permute(map, position)};
}

/// If `op` only permutes dimensions, maps a position in its result to that in
/// its input.
static AffineMap matchTranspose(Operation *op) {
  auto copy = dyn_cast_if_present<LinalgOp>(op);
  if (!isMap(copy) || op->getNumOperands() != 2 ||
      !getInputOf(copy, getYielded(copy)))
    return {};
  SmallVector<AffineMap> maps = copy.getIndexingMapsArray();
  if (!maps[0].isPermutation())
    return {};
  return maps[0].compose(inversePermutation(maps[1]));
}

/// An op that is bypassed may be erased before it gets its guards.
static void guardTranspose(Emitter &e, Operation *op, AffineMap map) {
  for (unsigned dim = 0; dim < map.getNumResults(); ++dim) {
    Index size = e.dim(op->getOperand(0), dim);
    e.guard(equal(size, e.dim(op->getOperand(1), map.getDimPosition(dim))),
            op->getName().getStringRef() + ": dimension " +
                Twine(map.getDimPosition(dim)) +
                " of operand 1 must equal dimension " + Twine(dim) +
                " of operand 0");
  }
}

Transposed mp::lookThroughTransposes(Emitter &e, Value tensor) {
  Transposed found = {tensor,
                      e.getMultiDimIdentityMap(getSizes(tensor).size())};
  while (AffineMap step = matchTranspose(found.source.getDefiningOp())) {
    Operation *op = found.source.getDefiningOp();
    guardTranspose(e, op, step);
    found = {op->getOperand(0), step.compose(found.map)};
  }
  return found;
}

/// The transpose of `result`, if nothing else uses its elements.
static Operation *findOnlyTranspose(Value result) {
  auto uses = llvm::make_filter_range(result.getUses(), [](OpOperand &use) {
    return !isa<tensor::DimOp>(use.getOwner());
  });
  if (!llvm::hasSingleElement(uses) || uses.begin()->getOperandNumber() != 0)
    return nullptr;
  Operation *user = uses.begin()->getOwner();
  return matchTranspose(user) ? user : nullptr;
}

AffineMap mp::chooseLayout(Value result) {
  if (Operation *transpose = findOnlyTranspose(result))
    return inversePermutation(matchTranspose(transpose));
  return AffineMap::getMultiDimIdentityMap(getSizes(result).size(),
                                           result.getContext());
}

Value mp::restoreLayout(Emitter &e, Value built, AffineMap layout,
                        Value result) {
  if (layout.isIdentity())
    return built;
  Operation *transpose = findOnlyTranspose(result);
  Emitter there(transpose);
  guardTranspose(there, transpose, matchTranspose(transpose));
  replaceOp(transpose, there.createOrFold<tensor::CastOp>(
                           transpose->getResult(0).getType(), built));

  // Only the sizes of the result are still asked for.
  return buildEmpty(e, getElementTypeOrSelf(built),
                    permute(inversePermutation(layout), e.dims(built)));
}
