// The mp-verify-plans pass. The planner follows each allocation forward to its
// uses. This goes backward from each use, and shares no code with it.

#include "mp/Codegen/Passes.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {
#define GEN_PASS_DEF_VERIFYPLANSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The values from which `value` may have its address.
static SmallVector<Value> getSources(Value value) {
  Type type = value.getType();
  Operation *op = value.getDefiningOp();
  if (op && op->getNumRegions() == 0) {
    bool isAddress = isa<BaseMemRefType, LLVM::LLVMPointerType>(type);
    bool isArithmetic =
        (type.isIndex() || type.isInteger(64)) && isMemoryEffectFree(op) &&
        !isa<memref::DimOp, memref::ExtractStridedMetadataOp>(op);
    return isAddress || isArithmetic ? SmallVector<Value>(op->getOperands())
                                     : SmallVector<Value>();
  }
  Operation *owner = op ? op : value.getParentBlock()->getParentOp();
  if (isa<func::FuncOp>(owner))
    return {};
  SmallVector<Value> sources(owner->getOperands());
  for (Region &region : owner->getRegions())
    for (Block &block : region)
      llvm::append_range(sources, block.back().getOperands());
  llvm::erase_if(sources, [&](Value other) { return other.getType() != type; });
  return sources;
}

/// The temporaries that `root`, or an op in it, may read or write. Each is a
/// view of a scratch buffer.
static SetVector<memref::ViewOp> findAccessed(Operation *root,
                                              ValueRange buffers) {
  SetVector<Value> addresses;
  root->walk([&](Operation *op) {
    if (op->getNumRegions() == 0 && !isMemoryEffectFree(op))
      for (Value operand : op->getOperands())
        if (isa<BaseMemRefType, LLVM::LLVMPointerType>(operand.getType()))
          addresses.insert(operand);
  });
  SetVector<memref::ViewOp> temporaries;
  for (size_t i = 0; i < addresses.size(); ++i) {
    auto view = addresses[i].getDefiningOp<memref::ViewOp>();
    if (view && llvm::is_contained(buffers, view.getSource()))
      temporaries.insert(view);
    else
      addresses.insert_range(getSources(addresses[i]));
  }
  return temporaries;
}

static LogicalResult verifyPlan(func::FuncOp kernel) {
  FunctionType type = getKernelType(kernel);
  ValueRange buffers = kernel.getArguments().drop_front(type.getNumInputs() +
                                                        type.getNumResults());
  // For each buffer, the temporary that was last accessed, and by which op.
  DenseMap<Value, std::pair<memref::ViewOp, Operation *>> tenants;
  DenseSet<Operation *> overwritten;
  for (Operation &op : kernel.front()) {
    for (memref::ViewOp temporary : findAccessed(&op, buffers)) {
      auto &[tenant, user] = tenants[temporary.getSource()];
      if (tenant && tenant != temporary) {
        if (user == &op || overwritten.contains(temporary)) {
          InFlightDiagnostic error =
              emitError(temporary.getLoc(),
                        "the plan gives the same memory to two temporaries "
                        "that are live together");
          error.attachNote(tenant.getLoc()) << "this is the other one";
          return error;
        }
        overwritten.insert(tenant);
      }
      tenant = temporary;
      user = &op;
    }
  }
  return success();
}

namespace {
struct VerifyPlansPass : mp::impl::VerifyPlansPassBase<VerifyPlansPass> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (getKernelType(kernel) && kernel->hasAttr(kPlanAttr) &&
        failed(verifyPlan(kernel)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
