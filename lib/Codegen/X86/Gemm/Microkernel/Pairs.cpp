#include "Pairs.h"

#include "../../Target/Opaque.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

Value mp::interleaveHalves(Emitter &e, Value low, Value high) {
  Value both = vector::InterleaveOp::create(e, Bits(e, low), Bits(e, high));
  return bitcastLanes(e, both, e.getI32Type());
}

// As a shuffle, LLVM would first pack each half that it has just rounded.
Value mp::joinPairs(Emitter &e, Value halves) {
  int64_t count = countLanes(halves) / 2;
  Value packed = Bits(e, halves).zeroExtend(32);
  Bits even(e, slice(e, packed, 0, count)),
      odd(e, slice(e, packed, count, count));
  return bitcastLanes(e, even | odd << 16, e.getBF16Type());
}

Value mp::matchQuietRounding(Value value) {
  auto rounding = value.getDefiningOp<arith::TruncFOp>();
  if (!rounding || !value.getType().isBF16() ||
      !rounding.getIn().getType().isF32() ||
      rounding.getRoundingmode().value_or(
          arith::RoundingMode::to_nearest_even) !=
          arith::RoundingMode::to_nearest_even)
    return nullptr;
  return isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                         arith::DivFOp, math::FmaOp>(
             rounding.getIn().getDefiningOp())
             ? rounding.getIn()
             : nullptr;
}

Value mp::roundPairs(Emitter &e, Value floats) {
  int64_t lanes = countLanes(floats);
  Bits even(e, slice(e, floats, 0, lanes / 2));
  Bits odd(e, slice(e, floats, lanes / 2, lanes / 2));
  // LLVM would merge a shift and a blend into three shuffles.
  auto blend = [&](Value lowHalves, Value highHalves) {
    Value first = bitcastLanes(e, lowHalves, e.getI16Type());
    Value second = bitcastLanes(e, highHalves, e.getI16Type());
    return Bits(e, pickLanes(e, first, second, lanes,
                             [&](int64_t i) { return i % 2 * lanes + i; }));
  };
  Bits low = blend(even, hideValue(e, odd << 16));
  Bits high = blend(hideValue(e, even >> 16), odd);
  // A tie stays below one half if the kept bits are even.
  Bits isEven = (high ^ -1) & 1;
  Bits carry = Bits(e, LLVM::USubSat::create(e, low, isEven)) >> 15;
  // Only a NaN of all ones could carry out: the saturation stops a negative
  // one, and the maximum a positive one.
  return Bits(e, LLVM::UAddSat::create(e, high, carry))
      .max(high)
      .as(e.getBF16Type());
}
