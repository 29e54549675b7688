// The mp-offload-nvvm-scalars pass. It first wraps scalar code in launches,
// which leaves values that are used outside their launch. `connectLaunches`
// then routes those through memory.

#include "mp/Codegen/NVVM/Passes.h"

#include "../Utils/Dialects.h"
#include "../Utils/Launch.h"
#include "DeferredReports.h"
#include "HostValues.h"
#include "StatusBuffer.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::mp {
#define GEN_PASS_DEF_OFFLOADNVVMSCALARSPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

namespace {

/// Where an op, with all that is in it, has to run.
struct Needs {
  bool host = false, device = false;
};

class Offloader {
public:
  explicit Offloader(func::FuncOp kernel) : kernel(kernel) {}

  LogicalResult offload(Block &block) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      Needs needs = getNeeds(op);
      bool follows = !group.empty() && usesGroup(op);
      bool hasScalars = llvm::all_of(op->getResultTypes(), fitsStatusBuffer);
      if (!needs.host && hasScalars && (needs.device || follows)) {
        group.insert(op);
      } else if (!needs.device && !follows && !group.empty() &&
                 (!needs.host || isa<memref::AllocOp>(op))) {
        op->moveBefore(group.front());
      } else {
        launchGroup();
        if (needs.device && failed(offloadInside(op)))
          return failure();
      }
    }
    return success();
  }

private:
  /// Scalar results, like scalar arguments, are in the host's memory.
  bool isScalarResult(Value memref) {
    auto argument = dyn_cast<BlockArgument>(memref);
    FunctionType type = getKernelType(kernel);
    if (!argument || argument.getOwner() != &kernel.front())
      return false;
    unsigned result = argument.getArgNumber() - type.getNumInputs();
    return result < type.getNumResults() &&
           !isa<ShapedType>(type.getResult(result));
  }

  Needs getNeeds(Operation *root) {
    Needs needs = {.host = root->hasTrait<OpTrait::IsTerminator>()};
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<gpu::LaunchOp, memref::AllocOp, WarnOp, NumThreadsOp,
              gpu::MemcpyOp>(op) ||
          touchesHost(op) || llvm::any_of(op->getOperands(), [&](Value x) {
            return isScalarResult(x);
          })) {
        needs.host = true;
        return WalkResult::skip();
      }
      needs.device |=
          !isMemoryEffectFree(op) &&
          llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>);
      return WalkResult::advance();
    });
    return needs;
  }

  bool usesGroup(Operation *op) {
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    return llvm::any_of(
        used, [&](Value x) { return group.contains(x.getDefiningOp()); });
  }

  void launchGroup() {
    if (group.empty())
      return;
    Emitter e(group.front());
    launch(e, {"scalars", 1, 1}, [&](const Thread &) {
      for (Operation *op : group)
        op->moveBefore(e.getBlock(), e.getInsertionPoint());
    });
    group.clear();
  }

  /// A loop or a branch that the host runs.
  LogicalResult offloadInside(Operation *op) {
    for (Type type : op->getResultTypes())
      if (isa<FloatType>(type) && !fitsStatusBuffer(type))
        return emitError(op->getLoc()) << "NVVM has no " << type;
    if (!isa<RegionBranchOpInterface>(op))
      return emitError(op->getLoc())
             << "cannot compile '" << op->getName() << "' for this target";
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (failed(offload(block)))
          return failure();
    return success();
  }

  func::FuncOp kernel;
  /// The ops of the next launch.
  SetVector<Operation *> group;
};

struct OffloadNVVMScalarsPass
    : Launching<mp::impl::OffloadNVVMScalarsPassBase<OffloadNVVMScalarsPass>> {
  void runOnOperation() override {
    for (auto kernel : getOperation().getOps<func::FuncOp>()) {
      if (!getKernelType(kernel))
        continue;
      if (failed(Offloader(kernel).offload(kernel.front())))
        return signalPassFailure();
      kernel.walk([](WarnOp warning) {
        if (isa<gpu::LaunchOp>(
                warning.getCount().getParentBlock()->getParentOp()))
          deferWarning(warning);
      });
      connectLaunches(kernel);
    }
  }
};

} // namespace
