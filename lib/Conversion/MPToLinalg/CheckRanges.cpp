// The mp-check-ranges pass.

#include "mp/Conversion/Passes.h"

#include "Lowering.h"
#include "Reduced.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/DeclaredRange.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::mp {
#define GEN_PASS_DEF_CHECKRANGESPASS
#include "mp/Conversion/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static std::string spell(TypedAttr end, bool isUnsigned) {
  if (auto real = dyn_cast<FloatAttr>(end))
    return llvm::formatv("{0}", llvm::format("%g", real.getValueAsDouble()));
  return llvm::toString(cast<IntegerAttr>(end).getValue(), 10, !isUnsigned);
}

/// Whether `a <= b`, which no NaN is.
static Value buildIsOrdered(Emitter &e, Value a, Value b, bool isUnsigned) {
  if (!isa<FloatType>(a.getType()))
    return e.compare(isUnsigned ? arith::CmpIPredicate::ule
                                : arith::CmpIPredicate::sle,
                     a, b);
  return e.compare(arith::CmpFPredicate::OLE, a, b);
}

static void check(Emitter &e, BlockArgument argument,
                  const DeclaredRange &range) {
  Value values = argument;
  if (auto packed = dyn_cast<PackedType>(values.getType()))
    values = UnpackWeightsOp::create(e, packed.getUnpackedType(), values);
  if (auto memref = dyn_cast<MemRefType>(values.getType()))
    values = bufferization::ToTensorOp::create(
        e, RankedTensorType::get(memref.getShape(), memref.getElementType()),
        values, /*restrict=*/true, /*writeable=*/false);

  Type i32 = e.getI32Type();
  auto isInside = [&](Value x) -> Value {
    Value low = arith::ConstantOp::create(e, range.low);
    Value high = arith::ConstantOp::create(e, range.high);
    // Nothing is computed in the narrowest floats.
    if (auto real = dyn_cast<FloatType>(x.getType());
        real && real.getWidth() < 32)
      for (Value *value : {&x, &low, &high})
        *value = e.convertFloat(*value, e.getF32Type());
    Value isAbove = buildIsOrdered(e, low, x, range.isUnsigned);
    return arith::ExtUIOp::create(
        e, i32, e.both(isAbove, buildIsOrdered(e, x, high, range.isUnsigned)));
  };
  Index all = buildReduced<arith::MinSIOp>(e, values, i32, 1, isInside);
  auto guard = cf::AssertOp::create(
      e, all > 0,
      e.getStringAttr(*describeArgument(argument) +
                      " must be within its declared range, from " +
                      spell(range.low, range.isUnsigned) + " to " +
                      spell(range.high, range.isUnsigned)));
  guard->setDiscardableAttr(kRangeCheckAttr, e.getUnitAttr());
}

namespace {
struct CheckRangesPass : mp::impl::CheckRangesPassBase<CheckRangesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    Emitter e(&function.front().front());
    for (BlockArgument argument : function.getArguments()) {
      e.setLoc(argument.getLoc());
      if (std::optional<DeclaredRange> range = getDeclaredRange(argument))
        check(e, argument, *range);
    }
  }
};
} // namespace
