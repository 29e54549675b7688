#include "Lifetime.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;

static bool canHoldAddress(Type type) {
  return isa<BaseMemRefType, LLVM::LLVMPointerType, LLVM::LLVMStructType,
             IndexType>(type) ||
         type.isInteger(64);
}

/// Whether the user reads or writes at the address, and does not keep it.
static bool isAccess(OpOperand &use) {
  Operation *user = use.getOwner();
  // Only back ends have pointers, which they give to single instructions.
  if (isa<LLVM::LLVMPointerType>(use.get().getType()))
    return !isa<LLVM::StoreOp>(user) || use.getOperandNumber() == 1;
  auto effects = dyn_cast<MemoryEffectOpInterface>(user);
  if (!effects ||
      llvm::any_of(user->getResultTypes(), llvm::IsaPred<BaseMemRefType>))
    return false;
  SmallVector<MemoryEffects::EffectInstance> onAddress;
  effects.getEffectsOnValue(use.get(), onAddress);
  return !onAddress.empty();
}

namespace {
class AddressFlow {
public:
  AddressFlow(memref::AllocOp alloc, Block &body)
      : alloc(alloc), body(body),
        lifetime{body.getTerminator(), &body.front()} {}

  Lifetime run() {
    holders.insert(alloc);
    // The set grows on the way.
    for (size_t done = 0; done < holders.size();) {
      for (OpOperand &use : holders[done++].getUses()) {
        // A use inside a callee counts at the call.
        if (Operation *top = body.findAncestorOpInBlock(*use.getOwner()))
          extendTo(top);
        if (!follow(use))
          extendTo(body.getTerminator());
      }
    }
    return lifetime;
  }

private:
  void extendTo(Operation *op) {
    if (op->isBeforeInBlock(lifetime.first))
      lifetime.first = op;
    if (lifetime.last->isBeforeInBlock(op))
      lifetime.last = op;
  }

  void addHolders(ValueRange values) {
    for (Value value : values)
      if (canHoldAddress(value.getType()))
        holders.insert(value);
  }

  /// Any argument or result of `op` that has the type of the address may get
  /// it.
  void enterRegions(Operation *op, Type type) {
    auto add = [&](ValueRange values) {
      for (Value value : values)
        if (value.getType() == type)
          holders.insert(value);
    };
    add(op->getResults());
    for (Region &region : op->getRegions())
      add(region.getArguments());
  }

  /// Adds the values to which `use` passes the address. False if they are not
  /// known.
  bool follow(OpOperand &use) {
    Operation *user = use.getOwner();
    Type type = use.get().getType();
    if (isa<memref::DimOp, memref::DeallocOp>(user))
      return true;
    if (auto metadata = dyn_cast<memref::ExtractStridedMetadataOp>(user)) {
      holders.insert(metadata.getBaseBuffer());
      return true;
    }
    if (auto call = dyn_cast<func::CallOp>(user)) {
      auto callee = cast<func::FuncOp>(call.resolveCallable());
      if (!callee.isExternal())
        holders.insert(callee.getArgument(use.getOperandNumber()));
      return !callee.isExternal();
    }
    if (isa<scf::ForOp, scf::WhileOp>(user)) {
      enterRegions(user, type);
      return true;
    }
    if (isa<scf::YieldOp, scf::ConditionOp>(user)) {
      Operation *parent = user->getParentOp();
      lifetime.crossesIterations |= isa<BaseMemRefType>(type) &&
                                    isa<LoopLikeOpInterface>(parent) &&
                                    parent->isAncestor(alloc);
      enterRegions(parent, type);
      return true;
    }
    if (user->getNumRegions() > 0 || user->hasTrait<OpTrait::IsTerminator>())
      return false;
    if (!isMemoryEffectFree(user))
      return isAccess(use);
    addHolders(user->getResults());
    return true;
  }

  memref::AllocOp alloc;
  Block &body;
  Lifetime lifetime;
  /// The values that may hold the address, or one inside the allocation.
  SetVector<Value> holders;
};
} // namespace

Lifetime mp::findLifetime(memref::AllocOp alloc, Block &body) {
  return AddressFlow(alloc, body).run();
}
