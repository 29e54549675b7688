// The mp-split-nvvm-host-code pass. A loop that checks a host argument and
// fills a buffer from it becomes two:
//
//   scf.for { load %layout; cf.assert }        on the host, with the results
//   scf.for { load %copy; store to %buffer }   on the device, with no guards

#include "mp/Codegen/NVVM/Passes.h"

#include "../Utils/Dialects.h"
#include "HostValues.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/Emitter.h"
#include "mp/Support/Walk.h"

#include "mlir/IR/Iterators.h"

namespace mlir::mp {
#define GEN_PASS_DEF_SPLITNVVMHOSTCODEPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// Erases the unwanted ops inside `root`, and those that only they used.
static void strip(Operation *root, function_ref<bool(Operation *)> unwanted) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && (unwanted(op) || isOpTriviallyDead(op)))
      op->erase();
  });
}

static bool isDeviceStore(Operation *op) {
  return isa<memref::StoreOp>(op) && !touchesHost(op);
}

static bool suitsHost(Operation *op) {
  if (isa<memref::LoadOp, memref::StoreOp>(op))
    return touchesHost(op);
  return isa<scf::ForOp, scf::IfOp, cf::AssertOp>(op) ||
         (op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

/// Returns the host's part of `op`, or null if that needs the device's memory.
static Operation *split(Operation *op) {
  Operation *twin = OpBuilder(op).clone(*op);
  strip(twin, isDeviceStore);
  if (contains(twin, std::not_fn(suitsHost))) {
    twin->erase();
    return nullptr;
  }
  op->replaceAllUsesWith(twin);
  strip(op, [](Operation *inner) {
    return isa<cf::AssertOp>(inner) ||
           (isa<memref::StoreOp>(inner) && touchesHost(inner));
  });
  if (!contains(op, isDeviceStore))
    op->erase();
  return twin;
}

/// Copies all from the first element to the last, so that strides stay.
static Value upload(Emitter &e, Value argument) {
  auto type = cast<MemRefType>(argument.getType());
  auto parts = memref::ExtractStridedMetadataOp::create(e, argument);
  SmallVector<OpFoldResult> sizes = parts.getConstifiedMixedSizes();
  SmallVector<OpFoldResult> strides = parts.getConstifiedMixedStrides();
  Index span = e.index(1), least = e.index(1);
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    span = span + (e.index(size) - 1) * e.index(stride);
    least = min(least, e.index(size));
  }
  Value count = e.select(least > 0, span, 0);

  OpFoldResult one = e.getIndexAttr(1);
  Value source = memref::ReinterpretCastOp::create(
      e, parts.getBaseBuffer(), parts.getConstifiedMixedOffset(),
      ArrayRef<OpFoldResult>{count}, one);
  Value copy = e.allocate(type.getElementType(), e.index(count));
  gpu::MemcpyOp::create(e, Type(), ValueRange(), copy, source);
  Value view = memref::ReinterpretCastOp::create(e, copy, e.getIndexAttr(0),
                                                 sizes, strides);
  return e.createOrFold<memref::CastOp>(type, view);
}

static bool mayWrite(Operation *user) {
  if (isa<ViewLikeOpInterface>(user))
    return llvm::any_of(user->getUsers(), mayWrite);
  return !isMemoryEffectFree(user) && !isa<memref::LoadOp>(user);
}

namespace {
struct SplitNVVMHostCodePass
    : Launching<mp::impl::SplitNVVMHostCodePassBase<SplitNVVMHostCodePass>> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    FunctionType type = getKernelType(kernel);
    if (!type)
      return;
    Block &body = kernel.front();
    DenseSet<Operation *> onHost;
    for (Operation &op : llvm::make_early_inc_range(body))
      if (contains(&op, touchesHost))
        onHost.insert(split(&op));

    auto isOnDevice = [&](OpOperand &use) {
      return !isa<memref::DimOp>(use.getOwner()) &&
             !onHost.contains(body.findAncestorOpInBlock(*use.getOwner()));
    };
    for (BlockArgument argument : body.getArguments()) {
      if (!isHostArgument(argument))
        continue;
      SmallVector<OpOperand *> uses;
      for (OpOperand &use : argument.getUses())
        if (isOnDevice(use))
          uses.push_back(&use);
      if (uses.empty())
        continue;
      if (isa<MemRefType>(type.getInput(argument.getArgNumber())) &&
          llvm::any_of(argument.getUsers(), mayWrite)) {
        emitError(uses.front()->getOwner()->getLoc())
            << "state that says '" << kHostAttr
            << "' can be used only by scalar code that needs no other tensor";
        return signalPassFailure();
      }
      Emitter e(&body.front());
      Value copy = upload(e, argument);
      for (OpOperand *use : uses)
        use->set(copy);
    }
  }
};
} // namespace
