// The mp-adopt-result-buffers pass.

#include "mp/Codegen/Passes.h"

#include "DenseArguments.h"
#include "LateGuards.h"
#include "mp/Codegen/Utils/ReplaceBuffer.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {
#define GEN_PASS_DEF_ADOPTRESULTBUFFERSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The function's own state is among the first arguments.
static bool isResult(Value memref) {
  auto argument = dyn_cast<BlockArgument>(memref);
  FunctionType type =
      argument ? getKernelType(argument.getOwner()->getParentOp()) : nullptr;
  return type && argument.getArgNumber() >= type.getNumInputs();
}

static bool canReplace(memref::AllocOp alloc, Value result) {
  return acceptsAnyLayout(alloc) &&
         alloc.getType().getShape() ==
             cast<MemRefType>(result.getType()).getShape();
}

/// Whether every access of `memref` or a view of it comes after `guard`.
static bool isUsedAfter(Value memref, Operation *guard) {
  return llvm::all_of(memref.getUsers(), [&](Operation *user) {
    if (auto view = dyn_cast<ViewLikeOpInterface>(user))
      return isUsedAfter(view->getResult(0), guard);
    return isa<memref::DimOp>(user) ||
           guard->isBeforeInBlock(
               guard->getBlock()->findAncestorOpInBlock(*user));
  });
}

/// After bufferization: a temporary that `copy` moves to a result, perhaps
/// reshaped. A reshaped one can be the result only in calls where that is
/// dense.
static void adoptCopied(memref::CopyOp copy, Operation *lateGuard) {
  Value source = copy.getSource(), result = copy.getTarget();
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  auto alloc = source.getDefiningOp<memref::AllocOp>();
  if (!alloc || alloc->getBlock() != copy->getBlock() || !isResult(result) ||
      !alloc.getType().getLayout().isIdentity() ||
      llvm::any_of(alloc->getUsers(), llvm::IsaPred<memref::DeallocOp>) ||
      (lateGuard && !isUsedAfter(alloc, lateGuard)))
    return;
  if (source == copy.getSource() && canReplace(alloc, result)) {
    copy.erase();
    replaceBuffer(alloc, result);
    return alloc.erase();
  }
  Emitter e(alloc);
  Value dense = isDense(e, result);
  SmallVector<Index> sizes = e.indices(alloc.getMixedSizes());
  replaceOp(alloc,
            e.choose(
                dense, alloc.getType(),
                [&] { return viewDense(e, result, alloc.getType(), sizes); },
                [&] { return e.clone(*alloc)->getResult(0); }));
  e.setInsertionPoint(copy);
  e.when(e.negate(dense), [&] { e.clone(*copy); });
  copy.erase();
}

namespace {
struct AdoptResultBuffersPass
    : mp::impl::AdoptResultBuffersPassBase<AdoptResultBuffersPass> {
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    Operation *lateGuard = findLastLateGuard(getOperation().front());
    for (auto copy : llvm::to_vector(getOperation().getOps<memref::CopyOp>()))
      adoptCopied(copy, lateGuard);
    for (auto copy : llvm::make_early_inc_range(
             getOperation()
                 .getOps<bufferization::MaterializeInDestinationOp>())) {
      auto tensor = copy.getSource().getDefiningOp<bufferization::ToTensorOp>();
      Value result = copy.getDest();
      if (!tensor || !tensor.getRestrict() || !isResult(result))
        continue;
      auto alloc = tensor.getBuffer().getDefiningOp<memref::AllocOp>();
      if (!alloc || !canReplace(alloc, result))
        continue;
      replaceBuffer(alloc, result);
      tensor.setWritable(false);
      alloc.erase();
      copy.erase();
    }
  }
};
} // namespace
