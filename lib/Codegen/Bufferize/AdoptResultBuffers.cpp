// The mp-adopt-result-buffers pass.

#include "mp/Codegen/Passes.h"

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

namespace {
struct AdoptResultBuffersPass
    : mp::impl::AdoptResultBuffersPassBase<AdoptResultBuffersPass> {
  void runOnOperation() override {
    for (auto copy : llvm::make_early_inc_range(
             getOperation()
                 .getOps<bufferization::MaterializeInDestinationOp>())) {
      auto tensor = copy.getSource().getDefiningOp<bufferization::ToTensorOp>();
      auto result = dyn_cast<BlockArgument>(copy.getDest());
      // The function's own state is among the first arguments.
      FunctionType type = getKernelType(getOperation());
      if (!tensor || !tensor.getRestrict() || !result || !type ||
          result.getArgNumber() < type.getNumInputs())
        continue;
      auto alloc = tensor.getBuffer().getDefiningOp<memref::AllocOp>();
      if (!alloc || !acceptsAnyLayout(alloc) ||
          alloc.getType().getShape() !=
              cast<MemRefType>(result.getType()).getShape())
        continue;
      replaceBuffer(alloc, result);
      tensor.setWritable(false);
      alloc.erase();
      copy.erase();
    }
  }
};
} // namespace
