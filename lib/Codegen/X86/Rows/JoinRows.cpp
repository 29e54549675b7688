#include "JoinRows.h"

#include "../Generic/Layout.h"
#include "mp/Codegen/Utils/RowPasses.h"

using namespace mlir;
using namespace mlir::mp;

/// Whether the dimension that `loop` indexes may continue those of `joined`,
/// which are the last ones of `access`.
static bool continues(const Access &access, unsigned loop, unsigned joined) {
  AffineMap map = access.getMap();
  ArrayRef<AffineExpr> position = map.getResults();
  if (!access.variesAlong(map.getNumDims() - 1))
    return !access.variesAlong(loop);
  return access.isInnermost(map.getNumDims() - 1) && joined < position.size() &&
         position.drop_back(joined).back() ==
             getAffineDimExpr(loop, map.getContext()) &&
         llvm::count_if(
             position,
             [&](AffineExpr expr) { return expr.isFunctionOfDim(loop); }) == 1;
}

void mp::joinRows(RowsOp op) {
  SmallVector<Access> accesses = getAccesses(op);
  unsigned column = op.getColumnLoop();
  auto isPlain = [](const Access &access) {
    return cast<MemRefType>(access.getMemRef().getType())
        .getLayout()
        .isIdentity();
  };
  // The plan sizes the scratch of a reduction, and knows only the strides of
  // the kernel's arguments.
  auto isPlannable = [&](const Access &access) {
    auto argument = dyn_cast<BlockArgument>(access.getMemRef());
    FunctionType type =
        argument ? getKernelType(argument.getOwner()->getParentOp()) : nullptr;
    return isPlain(access) || !access.variesAlong(column) ||
           (type && argument.getArgNumber() < type.getNumInputs());
  };
  if (!op.getOps<ReduceOp>().empty() || (!op.getOps<ReduceRowsOp>().empty() &&
                                         !llvm::all_of(accesses, isPlannable)))
    return;
  auto canJoin = [&](unsigned loop) {
    return llvm::none_of(op.getOps<PositionOp>(),
                         [&](PositionOp at) { return at.getLoop() >= loop; }) &&
           llvm::all_of(accesses, [&](const Access &access) {
             return continues(access, loop, column - loop);
           });
  };
  if (column == 0 || !canJoin(column - 1))
    return;

  Emitter e(op);
  auto sizes = e.indices(getAsOpFoldResult(op.getSizes()));
  Value joins = e.boolConstant(true);
  for (unsigned loop : llvm::reverse(llvm::seq(column))) {
    if (!canJoin(loop))
      break;
    for (const Access &access : accesses) {
      if (!access.variesAlong(column))
        continue;
      // A dense operand may still have gaps: a single window reads part of it.
      Index distance = e.index(1);
      if (isPlain(access)) {
        SmallVector<Index> shape = e.dims(access.getMemRef());
        for (Index size : ArrayRef(shape).take_back(column - loop))
          distance = distance * size;
      } else {
        distance = Layout(e, access).getDistance(Point(column + 1, e.index(0)),
                                                 loop, 1);
      }
      joins = e.both(joins, equal(distance, sizes[column]));
    }
    sizes[column] = e.select(joins, sizes[column] * sizes[loop], sizes[column]);
    sizes[loop] = e.select(joins, 1, sizes[loop]);
  }
  op.getSizesMutable().assign(toValues(sizes));

  for (auto [i, access] : llvm::enumerate(accesses)) {
    if (!access.variesAlong(column))
      continue;
    auto parts =
        memref::ExtractStridedMetadataOp::create(e, access.getMemRef());
    SmallVector<OpFoldResult> shape = parts.getConstifiedMixedSizes();
    for (auto [size, expr] :
         llvm::zip_equal(shape, access.getMap().getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        size = Value(sizes[loop.getPosition()]);
    op->setOperand(i, memref::ReinterpretCastOp::create(
                          e, parts.getBaseBuffer(), parts.getOffset(), shape,
                          parts.getConstifiedMixedStrides()));
  }
}
