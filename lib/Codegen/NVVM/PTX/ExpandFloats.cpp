// The mp-expand-nvvm-floats pass.

#include "mp/Codegen/NVVM/Passes.h"

#include "mp/Codegen/Utils/MultiplyAdds.h"
#include "mp/Codegen/Utils/NarrowFloats.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EXPANDNVVMFLOATSPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static LogicalResult expand(Operation *op) {
  for (Type result : op->getResultTypes())
    if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(result));
        type && type.getWidth() > 64)
      return emitError(op->getLoc()) << "NVVM has no " << type;
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
    return success();
  FailureOr<FloatConversion> conversion = matchFloatConversion(op, "NVVM");
  if (failed(conversion))
    return failure();
  Emitter e(op);
  replaceOp(op, conversion->emit(e, op->getOperand(0),
                                 getElementTypeOrSelf(op->getResult(0))));
  return success();
}

namespace {
struct ExpandNVVMFloatsPass
    : mp::impl::ExpandNVVMFloatsPassBase<ExpandNVVMFloatsPass> {
  void runOnOperation() override {
    settleMultiplyAdds(getOperation(), /*hasFma=*/true);
    getOperation().walk(widenNarrowArithmetic);
    if (getOperation()
            .walk([](Operation *op) -> WalkResult { return expand(op); })
            .wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
