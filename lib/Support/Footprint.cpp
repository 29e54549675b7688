#include "mp/Support/Footprint.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"

using namespace mlir;
using namespace mlir::mp;

bool mp::isState(Value memref) {
  auto argument = dyn_cast<BlockArgument>(memref);
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp());
}

static bool onlyReads(OpOperand &use) {
  if (auto linalg = dyn_cast<linalg::LinalgOp>(use.getOwner()))
    return linalg.isDpsInput(&use);
  return isa<memref::LoadOp, memref::PrefetchOp, bufferization::ToTensorOp>(
      use.getOwner());
}

Footprint::Footprint(Operation *root) {
  root->walk([&](Operation *op) {
    hasGuard |= isa<cf::AssertOp>(op);
    if (isa<ViewLikeOpInterface, memref::DimOp>(op))
      return;
    for (OpOperand &use : op->getOpOperands())
      if (isa<BaseMemRefType>(use.get().getType()))
        add(use.get(), onlyReads(use));
  });
}

void Footprint::add(Value memref, bool isRead) {
  memref = memref::skipViewLikeOps(cast<MemrefValue>(memref));
  auto ofTensor = memref.getDefiningOp<bufferization::ToBufferOp>();
  if (ofTensor && ofTensor.getReadOnly())
    return;
  // The arguments of a kernel overlap nothing, and neither do allocations.
  auto function = memref.getParentRegion()->getParentOfType<func::FuncOp>();
  isUnknown |= !(isState(memref) && function.isPublic()) &&
               !memref.getDefiningOp<memref::AllocOp>();
  touched.insert(memref);
  if (!isRead)
    written.insert(memref);
}

void Footprint::add(const Footprint &other) {
  touched.insert_range(other.touched);
  written.insert_range(other.written);
  isUnknown |= other.isUnknown;
}

bool Footprint::disturbs(const Footprint &other) const {
  if (written.empty() || other.touched.empty())
    return false;
  return isUnknown || other.isUnknown ||
         llvm::any_of(written, [&](Value memref) {
           return other.touched.contains(memref);
         });
}

/// Whether no result of the op that has `use` can be a view of that operand.
static bool consumes(OpOperand &use) {
  auto op = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
  return op ? op.isDpsInput(&use)
            : isa<MPDialect>(use.getOwner()->getDialect());
}

/// The last op in the block of `read` that needs its result or a view of that.
/// Null if one may outlive the block, other than as a result of a kernel.
static Operation *findLastUse(Operation *read) {
  Block *block = read->getBlock();
  Operation *last = read;
  SetVector<Value> views;
  views.insert(read->getResult(0));
  for (size_t i = 0; i < views.size(); ++i) {
    for (OpOperand &use : views[i].getUses()) {
      Operation *user = use.getOwner();
      if (isa<ShapedDimOpInterface>(user))
        continue;
      Operation *top = block->findAncestorOpInBlock(*user);
      auto function = dyn_cast<func::FuncOp>(user->getParentOp());
      if (!top || (top == &block->back() && !(function && function.isPublic())))
        return nullptr;
      if (last->isBeforeInBlock(top))
        last = top;
      if (consumes(use))
        continue;
      bool leavesRegion =
          user->hasTrait<OpTrait::IsTerminator>() || user->getNumRegions() > 0;
      for (Value result : (leavesRegion ? top : user)->getResults())
        if (isa<ShapedType>(result.getType()))
          views.insert(result);
    }
  }
  return last;
}

void mp::copyIfOverwritten(Value tensor) {
  Operation *read = tensor.getDefiningOp();
  Footprint own(read);
  Operation *last = findLastUse(read);
  bool isSafe = last != nullptr;
  for (Operation *op = read; isSafe && op != last;) {
    op = op->getNextNode();
    isSafe = !Footprint(op).disturbs(own);
  }
  if (isSafe)
    return;
  OpBuilder builder(read->getNextNode());
  auto copy = bufferization::AllocTensorOp::create(
      builder, read->getLoc(), cast<RankedTensorType>(tensor.getType()),
      ValueRange(), tensor);
  tensor.replaceAllUsesExcept(copy, copy);
}
