// Turns the copies and fills that bufferization leaves into row programs, and
// the row programs that transpose into linalg.

#include "mp/Codegen/Utils/RowPasses.h"

#include "mp/Codegen/Utils/Lockstep/LinalgLoops.h"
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
  SmallVector<Value> sizes, inputs;
  // A dimension of size 1 gets no loop, so that it is never the columns.
  SmallVector<AffineExpr> position;
  for (Index size : e.dims(dest)) {
    bool isLoop = size.getConstant() != 1;
    position.push_back(isLoop ? e.getAffineDimExpr(sizes.size())
                              : e.getAffineConstantExpr(0));
    if (isLoop)
      sizes.push_back(size);
  }
  if (sizes.empty())
    sizes.push_back(e.index(1));
  if (isa<MemRefType>(source.getType()))
    inputs.push_back(source);
  SmallVector<AffineMap> maps(
      inputs.size() + 1,
      AffineMap::get(sizes.size(), 0, position, e.getContext()));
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

Value mp::matchFilledScalar(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumDpsInits() != 1 ||
      !op.getBlock()->without_terminator().empty() ||
      !getResultMap(op).isPermutation())
    return nullptr;
  Value scalar = getYielded(op);
  if (scalar.getParentBlock() == op.getBlock())
    scalar = op.getMatchingOpOperand(cast<BlockArgument>(scalar))->get();
  return scalar.getType().isIntOrIndexOrFloat() ? scalar : nullptr;
}

void mp::makeFillRowProgram(linalg::LinalgOp op) {
  if (Value scalar = matchFilledScalar(op); scalar && op.getNumLoops() > 1)
    replaceByRows(op, scalar, op.getDpsInits().front());
}

SmallVector<Access> mp::getAccesses(RowsOp op) {
  SmallVector<Access> accesses;
  for (unsigned i = 0; i < op.getMaps().size(); ++i)
    accesses.emplace_back(op->getOperand(i), op.getMap(i));
  return accesses;
}

/// The part of `input` that the loops of `op` span. Linalg would take a loop's
/// size from a longer dimension, which a single window leaves behind.
static Value cutToLoops(Emitter &e, RowsOp op, const Access &input) {
  SmallVector<OpFoldResult> sizes;
  for (auto [size, expr] : llvm::zip_equal(e.dims(input.getMemRef()),
                                           input.getMap().getResults())) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    sizes.push_back(loop ? getAsOpFoldResult(op.getSizes()[loop.getPosition()])
                         : size.getFolded());
  }
  SmallVector<OpFoldResult> zeros(sizes.size(), e.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(sizes.size(), e.getIndexAttr(1));
  return memref::SubViewOp::create(e, input.getMemRef(), zeros, sizes, ones);
}

bool mp::leaveToTiles(RowsOp op) {
  SmallVector<Access> accesses = getAccesses(op);
  auto loops = llvm::seq(op.getColumnLoop() + 1);
  auto isTransposed = [&](const Access &input) {
    return input.variesAlong(op.getColumnLoop()) &&
           !input.isDenseAlong(op.getColumnLoop()) &&
           llvm::any_of(loops,
                        [&](unsigned loop) { return input.isInnermost(loop); });
  };
  auto hasEveryLoop = [](const Access &dest) {
    return getUnusedDimsBitVector(dest.getMap()).none();
  };
  size_t numInputs = op.getInputs().size();
  if (!op.getOps<ReduceOp>().empty() || !op.getOps<ReduceRowsOp>().empty() ||
      llvm::none_of(ArrayRef(accesses).take_front(numInputs), isTransposed) ||
      !llvm::all_of(ArrayRef(accesses).drop_front(numInputs), hasEveryLoop))
    return false;

  Emitter e(op);
  auto cloneBody = [&](ValueRange elements) {
    IRMapping copies;
    copies.map(op.getBody()->getArguments(), elements.take_front(numInputs));
    for (Operation &inner : op.getBody()->without_terminator()) {
      if (auto position = dyn_cast<PositionOp>(inner))
        copies.map(position.getResult(),
                   e.loopIndex(position.getLoopAttr().getInt()));
      else
        e.clone(inner, copies);
    }
    return llvm::map_to_vector(
        op.getBody()->getTerminator()->getOperands(),
        [&](Value result) { return copies.lookupOrDefault(result); });
  };
  auto inputs = llvm::map_to_vector(
      ArrayRef(accesses).take_front(numInputs),
      [&](const Access &input) { return cutToLoops(e, op, input); });
  linalg::GenericOp generic = buildGeneric(
      e, inputs, op.getDests(),
      llvm::to_vector(op.getMaps().getAsValueRange<AffineMapAttr>()),
      SmallVector<utils::IteratorType>(loops.size(),
                                       utils::IteratorType::parallel),
      cloneBody);
  bool isFree = !findDependence(generic);
  (isFree ? op.getOperation() : generic.getOperation())->erase();
  return isFree;
}
