// The mp-expand-x86-divisions pass.
//
// A quotient a / b that is no integer lies at least 1 / b from one, which is
// 1 / a of itself. So if a float holds a and b exactly, rounding their quotient
// never reaches an integer, and its integer part is right.

#include "mp/Codegen/X86/Passes.h"

#include "PassTarget.h"
#include "mp/Codegen/Utils/Divisions.h"
#include "mp/Codegen/Utils/VectorGuards.h"
#include "mp/Support/Bits.h"

#include "mlir/IR/Matchers.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EXPANDX86DIVISIONSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The result of `op` for `a` and `b`, as signed numbers of 32 bits.
static Bits divideAsFloats(Emitter &e, Operation *op, Bits a, Bits b,
                           Type element) {
  Type integers = Value(a).getType();
  Type floats = withElementType(integers, element);
  Value dividend = arith::SIToFPOp::create(e, floats, a);
  Value quotient =
      arith::DivFOp::create(e, dividend, arith::SIToFPOp::create(e, floats, b));
  if (isa<arith::FloorDivSIOp>(op))
    quotient = math::FloorOp::create(e, quotient);
  if (isa<arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    quotient = math::CeilOp::create(e, quotient);
  Bits whole(e, arith::FPToSIOp::create(e, integers, quotient));
  return isa<arith::RemSIOp, arith::RemUIOp>(op) ? a - whole * b : whole;
}

static void expand(Operation *op) {
  Emitter e(op);
  Type type = op->getResult(0).getType();
  unsigned width = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  bool isUnsigned = isUnsignedDivision(op);
  Bits a(e, op->getOperand(0)), b(e, op->getOperand(1));
  if (width < 32) {
    Bits result = divideAsFloats(
        e, op, a.extend(32, isUnsigned), b.extend(32, isUnsigned),
        width <= 24 ? Type(e.getF32Type()) : e.getF64Type());
    return replaceOp(op, result.truncate(width));
  }
  auto divide = [&]() -> Value {
    return divideAsFloats(e, op, a.truncate(32), b.truncate(32), e.getF64Type())
        .signExtend(width);
  };
  if (width == 32 && !isUnsigned)
    return replaceOp(op, divide());
  // Numbers of 64 bits are mostly small. The least i32 does not count as that,
  // since its quotient by -1 is none.
  uint64_t offset = isUnsigned ? 0 : INT32_MAX;
  auto isSmall = [&](Bits x) {
    return (x + offset).isBelowUnsigned(x.constant(offset + INT32_MAX + 1));
  };
  Value dividendsFit = isSmall(a);
  replaceOp(op, e.choose(buildAllOf(e, e.both(dividendsFit, isSmall(b))), type,
                         divide, [&] { return e.clone(*op)->getResult(0); }));
}

namespace {
struct ExpandX86DivisionsPass
    : WithX86Target<
          mp::impl::ExpandX86DivisionsPassBase<ExpandX86DivisionsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    // Earlier CPUs cannot round a vector to integers.
    if (!target.has("sse4.1"))
      return;
    getOperation().walk([](Operation *op) {
      if (!isDivision(op))
        return;
      auto type = dyn_cast<VectorType>(op->getResult(0).getType());
      Value divisor = op->getOperand(1);
      if (auto same = divisor.getDefiningOp<vector::BroadcastOp>())
        divisor = same.getSource();
      // LLVM multiplies by the reciprocal of a constant.
      if (type && type.getRank() == 1 && type.getElementType().isInteger() &&
          !matchPattern(divisor, m_Constant()))
        expand(op);
    });
  }
};
} // namespace
