// The mp-fuse-x86-multiply-adds pass.

#include "mp/Codegen/X86/Passes.h"

#include "../Target/PassTarget.h"
#include "mp/Codegen/Utils/FastMath.h"
#include "mp/Codegen/Utils/MultiplyAdds.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {
#define GEN_PASS_DEF_FUSEX86MULTIPLYADDSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using arith::FastMathFlags;

/// Whether `inner` adds to a reduction of `op`, or is a product that it may
/// fuse with such an addition. That is done where the sum gets its order.
static bool isStep(linalg::LinalgOp op, Operation *inner) {
  if (isa<arith::MulFOp>(inner))
    return llvm::any_of(inner->getUsers(), [&](Operation *user) {
      return isa<arith::AddFOp>(user) && isStep(op, user);
    });
  auto sum = dyn_cast<arith::AddFOp>(inner);
  return sum && op.getNumReductionLoops() > 0 &&
         bitEnumContainsAll(sum.getFastmath(), FastMathFlags::contract) &&
         llvm::any_of(op.getRegionOutputArgs(), [&](Value sofar) {
           return llvm::is_contained(sum->getOperands(), sofar);
         });
}

namespace {
struct FuseX86MultiplyAddsPass
    : WithX86Target<
          mp::impl::FuseX86MultiplyAddsPassBase<FuseX86MultiplyAddsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    getOperation().walk([&](linalg::GenericOp op) {
      if (!op.hasPureTensorSemantics())
        return;
      op.getBody()->walk([&](arith::AddFOp sum) {
        if (target.hasFma() && !isStep(op, sum))
          fuseMultiplyAdd(sum);
      });
      op.getBody()->walk([&](Operation *inner) {
        if (!isStep(op, inner))
          keepFastMath(inner, ~FastMathFlags::contract);
      });
    });
  }
};
} // namespace
