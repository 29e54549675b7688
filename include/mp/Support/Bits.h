// Integer arithmetic on IR values that reads like C.

#ifndef MP_SUPPORT_BITS_H
#define MP_SUPPORT_BITS_H

#include "mp/Support/Emitter.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {

/// An integer, or a vector of them. Operators emit at the emitter's insertion
/// point, and take another `Bits` or a number. They wrap, `>>` shifts zeros in,
/// and `<`, `min` and `max` are signed, which is the cheap kind on x86.
class Bits {
public:
  /// A float gives its bits.
  Bits(Emitter &e, Value value)
      : e(&e),
        value(e.bitcast(
            value, e.getIntegerType(
                       getElementTypeOrSelf(value).getIntOrFloatBitWidth()))) {}

  /// The low `width` bits of `index`.
  Bits(Index index, unsigned width)
      : e(&index.getEmitter()),
        value(e->convertInteger(index, e->getIntegerType(width))) {}

  operator Value() const { return value; }
  Value as(Type floatType) const { return e->bitcast(value, floatType); }

  /// A constant of the same type.
  Bits constant(uint64_t number) const {
    return {*e, e->intConstant(value.getType(), static_cast<int64_t>(number))};
  }

  Bits zeroExtend(unsigned width) const {
    return resize<arith::ExtUIOp>(width);
  }
  Bits signExtend(unsigned width) const {
    return resize<arith::ExtSIOp>(width);
  }
  Bits extend(unsigned width, bool isUnsigned) const {
    return isUnsigned ? zeroExtend(width) : signExtend(width);
  }
  Bits truncate(unsigned width) const { return resize<arith::TruncIOp>(width); }

  Bits operator+(auto other) const { return apply<arith::AddIOp>(other); }
  Bits operator-(auto other) const { return apply<arith::SubIOp>(other); }
  Bits operator*(auto other) const { return apply<arith::MulIOp>(other); }
  Bits operator&(auto other) const { return apply<arith::AndIOp>(other); }
  Bits operator|(auto other) const { return apply<arith::OrIOp>(other); }
  Bits operator^(auto other) const { return apply<arith::XOrIOp>(other); }
  Bits operator<<(auto other) const { return apply<arith::ShLIOp>(other); }
  Bits operator>>(auto other) const { return apply<arith::ShRUIOp>(other); }
  Bits shiftSigned(auto other) const { return apply<arith::ShRSIOp>(other); }
  Bits min(auto other) const { return apply<arith::MinSIOp>(other); }
  Bits max(auto other) const { return apply<arith::MaxSIOp>(other); }
  Value operator<(auto other) const {
    return apply<arith::CmpIOp>(other, arith::CmpIPredicate::slt);
  }
  Value isBelowUnsigned(Bits other) const {
    return apply<arith::CmpIOp>(other, arith::CmpIPredicate::ult);
  }

  /// `condition ? *this : other`.
  Bits where(Value condition, auto other) const {
    return apply<arith::SelectOp>(other, condition);
  }

private:
  static Value resolve(Bits other) { return other; }
  Value resolve(uint64_t number) const { return constant(number); }

  template <typename Op>
  Bits apply(auto other, auto... leading) const {
    return {*e, Op::create(*e, leading..., value, resolve(other))};
  }

  template <typename Op>
  Bits resize(unsigned width) const {
    Type type = withElementType(value.getType(), e->getIntegerType(width));
    return type == value.getType() ? *this
                                   : Bits(*e, Op::create(*e, type, value));
  }

  Emitter *e;
  Value value;
};

} // namespace mlir::mp

#endif // MP_SUPPORT_BITS_H
