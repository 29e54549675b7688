// Turns the copies and fills that bufferization leaves into row programs.

#include "mp/Codegen/Utils/RowPasses.h"

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Replaces `op`, which sets each element of `dest` to that of `source`, a
/// memref or a scalar.
static void replaceByRows(Operation *op, Value source, Value dest) {
  auto type = cast<MemRefType>(dest.getType());
  Emitter e(op);
  SmallVector<Value> sizes = toValues(e.dims(dest)), inputs;
  if (sizes.empty())
    sizes.push_back(e.index(1));
  if (isa<MemRefType>(source.getType()))
    inputs.push_back(source);
  SmallVector<AffineMap> maps(
      inputs.size() + 1, AffineMap::getMinorIdentityMap(
                             sizes.size(), type.getRank(), e.getContext()));
  auto rows = RowsOp::create(e, TypeRange(), inputs, dest, sizes,
                             e.getAffineMapArrayAttr(maps));
  Block *body = e.createBlock(&rows.getProgram());
  YieldOp::create(
      e, inputs.empty() ? source
                        : body->addArgument(type.getElementType(), e.getLoc()));
  op->erase();
}

void mp::makeRowProgram(memref::CopyOp copy) {
  if (!llvm::all_of(copy->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return;
  if (getElementTypeOrSelf(copy.getTarget()).isIntOrIndexOrFloat())
    return replaceByRows(copy, copy.getSource(), copy.getTarget());
  // Upstream would call `memrefCopy`, of its own runtime.
  OpBuilder builder(copy);
  linalg::makeMemRefCopyOp(builder, copy.getLoc(), copy.getSource(),
                           copy.getTarget());
  copy.erase();
}

void mp::makeFillRowProgram(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumLoops() < 2)
    return;
  std::optional<Value> scalar;
  if (auto fill = dyn_cast<linalg::FillOp>(*op))
    scalar = fill.value();
  else if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    scalar = linalg::isaFillOpInterface(generic);
  if (!scalar || op->getRegion(0).isAncestor(scalar->getParentRegion()))
    return;
  OpOperand *dest = op.getDpsInitOperand(0);
  if (op.getMatchingIndexingMap(dest).isPermutation() &&
      scalar->getType().isIntOrIndexOrFloat() &&
      scalar->getType() == getElementTypeOrSelf(dest->get()))
    replaceByRows(op, *scalar, dest->get());
}
