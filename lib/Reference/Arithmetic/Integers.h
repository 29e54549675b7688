// What the quantized ops share.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_INTEGERS_H
#define MP_LIB_REFERENCE_ARITHMETIC_INTEGERS_H

#include "../Frame.h"
#include "Rounding.h"

#include "llvm/ADT/APSInt.h"

namespace mlir::mp::reference {

/// Holds any sum times any multiplier.
inline constexpr unsigned kWideBits = 128;

inline APInt toWide(int64_t value) {
  return APInt(kWideBits, value, /*isSigned=*/true);
}

/// An integer type, with its sign.
struct Integers {
  Integers(Type type, bool isUnsigned)
      : bits(type.getIntOrFloatBitWidth()), isUnsigned(isUnsigned),
        least(APSInt::getMinValue(bits, isUnsigned).getExtValue()),
        greatest(APSInt::getMaxValue(bits, isUnsigned).getExtValue()) {}

  int64_t read(const Tensor &tensor, int64_t position) const {
    return APSInt(tensor.getBits(position), isUnsigned).getExtValue();
  }
  APInt clamp(const APInt &wide) const {
    using namespace llvm::APIntOps;
    return smin(smax(wide, toWide(least)), toWide(greatest)).trunc(bits);
  }

  unsigned bits;
  bool isUnsigned;
  int64_t least, greatest;
};

/// A zero point, a scale or the like. Its elements repeat, so that one of lower
/// rank serves every position of the dimensions that it lacks.
class Parameter {
public:
  Parameter(Operation *op, Frame &frame, StringRef name, Value value)
      : op(op), frame(frame), name(name), tensor(frame.find(value)) {}

  explicit operator bool() const { return tensor; }
  int64_t size() const { return tensor ? tensor->getNumElements() : 1; }

  /// An absent integer is 0.
  int64_t getInteger(int64_t position) const {
    return tensor ? APSInt(tensor->getBits(position % size()), isUnsigned)
                        .getExtValue()
                  : 0;
  }
  APFloat getFloat(int64_t position, const llvm::fltSemantics &real) const {
    return tensor ? roundTo(real, tensor->getFloat(position % size()))
                  : APFloat::getOne(real);
  }
  bool isInDoubt(int64_t position) const {
    return tensor && tensor->getAllowance(position % size()) > 0;
  }

  /// Its shape must end `full`.
  LogicalResult checkShape(ArrayRef<int64_t> full) const {
    return tensor ? frame.checkShape(op, name, *tensor,
                                     full.take_back(tensor->getRank()))
                  : success();
  }

  LogicalResult checkRange(int64_t least, int64_t greatest) const {
    for (int64_t position = 0; position < size(); ++position)
      if (int64_t x = getInteger(position); x < least || x > greatest)
        return frame.fail(op) << name << " must be from " << least << " to "
                              << greatest << ", but has the value " << x;
    return success();
  }

  /// Also settles whether it is unsigned.
  LogicalResult checkZeroPoint(const Integers &of) {
    isUnsigned =
        of.isUnsigned && tensor && tensor->getElementType().isInteger(of.bits);
    return checkRange(of.least, of.greatest);
  }

  LogicalResult checkScale(const llvm::fltSemantics &real, bool divides) const {
    for (int64_t position = 0; position < size(); ++position)
      if (APFloat x = getFloat(position, real);
          !x.isFinite() || (divides && x.isZero()))
        return frame.fail(op)
               << name << " must be finite" << (divides ? " and not 0" : "")
               << ", but has the value " << tensor->formatElement(position);
    return success();
  }

  /// The largest `|x - z|` for x from `least` to `greatest` and z in this, or
  /// the least that there can be if this is empty.
  APInt getReach(int64_t least, int64_t greatest) const {
    APInt reach = toWide((greatest - least + 1) / 2);
    for (int64_t position = 0; position < size(); ++position)
      for (int64_t x : {least, greatest})
        reach = llvm::APIntOps::smax(
            reach, (toWide(x) - toWide(getInteger(position))).abs());
    return reach;
  }

private:
  Operation *op;
  Frame &frame;
  StringRef name;
  const Tensor *tensor;
  bool isUnsigned = false;
};

inline const llvm::fltSemantics &getReal(Type floats) {
  return floats.isF64() ? APFloat::IEEEdouble() : APFloat::IEEEsingle();
}

inline APFloat toFloat(const llvm::fltSemantics &real, int64_t integer) {
  APFloat x(real);
  x.convertFromAPInt(toWide(integer), /*IsSigned=*/true,
                     APFloat::rmNearestTiesToEven);
  return x;
}

/// Saturates at a magnitude beyond any result. NaN counts as the least value.
inline APInt roundToWide(const APFloat &x) {
  APSInt rounded(64, /*isUnsigned=*/false);
  bool isExact = false;
  x.convertToInteger(rounded, APFloat::rmNearestTiesToEven, &isExact);
  return toWide(x.isNaN() ? INT64_MIN : rounded.getExtValue());
}

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_INTEGERS_H
