// The epsilon of a norm and the scale of attention.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_NUMBER_H
#define MP_LIB_REFERENCE_ARITHMETIC_NUMBER_H

#include "../Frame.h"

namespace mlir::mp::reference {

/// Reads an f64 attribute or an f64 value.
inline APFloat readNumber(const Frame &frame, OpFoldResult number) {
  if (auto value = dyn_cast<Value>(number))
    return {APFloat::IEEEdouble(), frame.get(value)->getBits(0)};
  return cast<FloatAttr>(cast<Attribute>(number)).getValue();
}

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_NUMBER_H
