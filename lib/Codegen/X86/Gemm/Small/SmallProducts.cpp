// The mp-lower-x86-small-products pass.

#include "mp/Codegen/X86/Passes.h"

#include "../../Target/PassTarget.h"
#include "SmallProducts.h"
#include "mp/Analysis/Numerics/Summation.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERX86SMALLPRODUCTSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static bool isLinear(AffineMap map) {
  bool divides = false;
  map.walkExprs([&](AffineExpr expr) {
    divides |= isa<AffineBinaryOpExpr>(expr) &&
               expr.getKind() != AffineExprKind::Add &&
               expr.getKind() != AffineExprKind::Mul;
  });
  return !divides;
}

// AMX has an order of its own.
static bool mayBeSmall(ContractOp op, const X86Target &target) {
  return sumsInBlocks(op.getAccType()) &&
         isLinear(op.getMap(ContractOp::kLhs)) &&
         isLinear(op.getMap(ContractOp::kRhs)) && !op.getFieldBits() &&
         !op.hasPrologue() && maySpecialize(op, target.getCpu()) &&
         !(fitsAmx(op) && target.hasAmx(/*ofBytes=*/false));
}

namespace {
struct LowerX86SmallProductsPass
    : WithX86Target<
          mp::impl::LowerX86SmallProductsPassBase<LowerX86SmallProductsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    // Four lanes would not repay the time to compile these kernels.
    if (target.getVectorBits() < 256)
      return;
    getOperation().walk([&](ContractOp op) {
      if (!mayBeSmall(op, target))
        return;
      Emitter e(op);
      Schedule schedule;
      schedule.lanes =
          target.getVectorBits() / op.getAccType().getIntOrFloatBitWidth();
      schedule.dotK = 1;
      DotInstruction dot(op, schedule, target);
      Problem problem(e, op, dot);
      if (problem.rows.loops.size() > 1)
        return;
      emitLaneProducts(
          problem, [&] { emitShortProducts(problem, [&] { e.clone(*op); }); });
      op.erase();
    });
    // Sizes and strides are emitted before it is known which the kernels use.
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace
