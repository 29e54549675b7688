#include "Unpacking.h"

#include "mp/Codegen/Utils/Access.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

Unpacker::Unpacker(ContractOp op, const DotInstruction &dot)
    : dot(dot), bits(static_cast<int64_t>(op.getFieldBits().value_or(32))),
      isInteger(op.isInteger()), isUnsigned(op.getRhsUnsigned()) {}

/// Converts with a mask and a subtraction. Flipping an element's sign bit makes
/// it unsigned. Under an exponent that gives its lowest bit the value 1, it is
/// then a float that is too large by a constant. Each half of the i32 first
/// gets all exponent bits set, so that one mask picks the element and its
/// exponent.
Unpacker::Step Unpacker::prepareFloats(Emitter &e, int64_t place) const {
  constexpr int64_t kMantissa = 23, kBias = 127, kExponentBits = 0x7f800000;
  int64_t sign = int64_t{1} << (bits - 1), lowBits = 2 * sign - 1;
  int64_t lowest = place * bits % 16, exponent = kMantissa - lowest;
  VectorType floats = dot.getAccType().clone(e.getF32Type());
  // Hidden, so that each is loaded once for all vectors of the step.
  Bits mask(e, dot.hide(e, e.intConstant(floats.clone(e.getI32Type()),
                                         (exponent + kBias) << kMantissa |
                                             lowBits << lowest)));
  Value excess = dot.hide(
      e, e.floatConstant(floats,
                         static_cast<double>((int64_t{1} << exponent) + sign)));
  return [=, this, &e](Packed &packed) {
    Value &half = packed.halves[place * bits / 16];
    if (!half) {
      Bits whole(e, packed.i32s);
      half = (place * bits < 16 ? whole & 0xffff : whole >> 16) ^
             (kExponentBits | 0xffff / lowBits * sign);
    }
    Value raised = (Bits(e, half) & mask).as(e.getF32Type());
    return dot.widen(e, arith::SubFOp::create(e, raised, excess),
                     ContractOp::kRhs);
  };
}

/// Widens two bytes of each i32 to i16: moves each to the top of a half, and
/// shifts it down.
Value Unpacker::toPairs(Emitter &e, Value packed, int64_t place) const {
  Value bytes = bitcastLanes(e, packed, e.getI8Type());
  bytes = pickLanes(e, bytes, bytes, countLanes(bytes), [&](int64_t byte) {
    return byte / 4 * 4 + 2 * place + byte % 4 / 2;
  });
  Bits halves(e, bitcastLanes(e, bytes, e.getI16Type()));
  return bitcastLanes(e, isUnsigned ? halves >> 8 : halves.shiftSigned(8),
                      e.getI32Type());
}

Unpacker::Step Unpacker::prepareStep(Emitter &e, Index place) const {
  std::optional<int64_t> known = place.getConstant();
  if (!known) {
    Bits shift(place * (32 / getStepsPerI32()), 32);
    Bits shifts(e, broadcast(e, shift, dot.getLanes()));
    return [&e, shifts, first = prepareStep(e, e.index(0))](Packed &packed) {
      Packed shifted = {Bits(e, packed.i32s) >> shifts};
      return first(shifted);
    };
  }
  if (!isInteger)
    return prepareFloats(e, *known);
  return [this, &e, known](Packed &packed) {
    if (dot.getDotK() > 1)
      return toPairs(e, packed.i32s, *known);
    return dot.widen(e, (Bits(e, packed.i32s) >> *known * bits).truncate(bits),
                     ContractOp::kRhs);
  };
}

/// Moves each int8 to the high byte of an i32, which avoids a sign extension.
Unpacker::Step Unpacker::prepareRaisedStep(Emitter &e, int64_t place) const {
  if (getExcess() == 0)
    return prepareStep(e, e.index(place));
  return [this, &e, place](Packed &packed) {
    Value bytes = bitcastLanes(e, packed.i32s, e.getI8Type());
    int64_t count = countLanes(bytes);
    bytes =
        pickLanes(e, bytes, e.zero(bytes.getType()), count, [&](int64_t byte) {
          return byte % 4 == 3 ? byte - 3 + place : count + byte;
        });
    Value raised =
        arith::SIToFPOp::create(e, dot.getAccType().clone(e.getF32Type()),
                                bitcastLanes(e, bytes, e.getI32Type()));
    return dot.widen(e, raised, ContractOp::kRhs);
  };
}
