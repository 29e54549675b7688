#include "Aliases.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;

static bool isAlias(Operation *op) {
  if (!isa_and_present<tensor::CastOp, tensor::ExpandShapeOp,
                       tensor::CollapseShapeOp>(op) ||
      !isa<RankedTensorType>(op->getOperand(0).getType()) ||
      !isa<RankedTensorType>(op->getResult(0).getType()))
    return false;
  auto isWide = [](int64_t size) { return size != 1; };
  auto from = getSizes(op->getOperand(0)), to = getSizes(op->getResult(0));
  if (isa<tensor::CastOp>(op))
    return llvm::equal(llvm::map_range(from, isWide),
                       llvm::map_range(to, isWide));
  // No group of the reshape may join two dimensions that are not 1.
  auto expand = dyn_cast<tensor::ExpandShapeOp>(op);
  auto groups =
      expand ? expand.getReassociationIndices()
             : cast<tensor::CollapseShapeOp>(op).getReassociationIndices();
  return llvm::count_if(from, isWide) == llvm::count_if(to, isWide) &&
         llvm::all_of(groups, [&](const ReassociationIndices &group) {
           return llvm::count_if(group, [&](int64_t dim) {
                    return isWide((expand ? to : from)[dim]);
                  }) <= 1;
         });
}

Value mp::stripAliases(Value tensor) {
  while (isAlias(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

static void collectUsers(Value tensor, SmallVectorImpl<Operation *> &users) {
  for (Operation *user : tensor.getUsers()) {
    if (users.size() == kMaxUsers)
      return;
    if (isAlias(user))
      collectUsers(user->getResult(0), users);
    else
      users.push_back(user);
  }
}

SmallVector<Operation *> mp::getUsers(Value tensor) {
  SmallVector<Operation *> users;
  collectUsers(tensor, users);
  return users;
}
