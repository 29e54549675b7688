// The mp-protect-state-reads pass.

#include "mp/Codegen/Passes.h"

#include "mp/Support/Footprint.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

namespace mlir::mp {
#define GEN_PASS_DEF_PROTECTSTATEREADSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

namespace {
struct ProtectStateReadsPass
    : mp::impl::ProtectStateReadsPassBase<ProtectStateReadsPass> {
  void runOnOperation() override {
    getOperation().walk([](bufferization::ToTensorOp read) {
      // A writable tensor is meant to share its memory.
      if (!read.getWritable() && isa<RankedTensorType>(read.getType()))
        copyIfOverwritten(read.getResult());
    });
  }
};
} // namespace
