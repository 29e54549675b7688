// The floats of at most 8 bits that a descriptor can have: one record for each.

#ifndef MP_FORMATS_SMALLFLOATS_H
#define MP_FORMATS_SMALLFLOATS_H

#include "mp-c/Kernel.h"

#include <bit>
#include <cstring>
#include <limits>

namespace mp::runtime {

struct SmallFloat {
  enum class Specials : uint8_t {
    Ieee,
    /// No infinity, and the largest magnitude is NaN.
    LastIsNaN,
    /// No infinity, and NaN in the place of -0.
    NegativeZeroIsNaN,
    None
  };

  /// Each returns null if there is no such type.
  static const SmallFloat *find(MpDataType type);
  static const SmallFloat *find(const char *mlirName);

  constexpr MpDataType getType() const { return {code, bits, 1}; }
  /// A type without a mantissa is a power of two: it has no sign and no zero.
  bool isSigned() const { return mantissaBits > 0; }
  /// The exponent of the smallest normal value.
  int getMinExponent() const { return isSigned() - bias; }

  /// The value of the low `bits` of `word`.
  double decode(uint64_t word) const {
    using Limits = std::numeric_limits<double>;
    uint64_t signBit = uint64_t{1} << (bits - isSigned()),
             magnitude = word & (signBit - 1), one = 1U << mantissaBits,
             exponent = magnitude / one, fraction = magnitude % one;
    double sign = isSigned() && (word & signBit) ? -1 : 1;
    if (specials == Specials::Ieee && magnitude >= signBit - one)
      return fraction ? Limits::quiet_NaN() : sign * Limits::infinity();
    if ((specials == Specials::LastIsNaN && magnitude == signBit - 1) ||
        (specials == Specials::NegativeZeroIsNaN && sign < 0 && !magnitude))
      return Limits::quiet_NaN();
    bool isSubnormal = isSigned() && exponent == 0;
    uint64_t lastPlace = exponent + isSubnormal + (1023 - bias - mantissaBits);
    return sign * static_cast<double>(isSubnormal ? fraction : one + fraction) *
           std::bit_cast<double>(lastPlace << 52);
  }

  uint8_t code, bits;
  /// Its names in MLIR, and in ml_dtypes and PyTorch.
  const char *name, *numpyName;
  int mantissaBits, bias;
  Specials specials;
};

inline constexpr SmallFloat kSmallFloats[] = {
    {MP_TYPE_FLOAT8_E3M4, 8, "f8E3M4", "float8_e3m4", 4, 3,
     SmallFloat::Specials::Ieee},
    {MP_TYPE_FLOAT8_E4M3, 8, "f8E4M3", "float8_e4m3", 3, 7,
     SmallFloat::Specials::Ieee},
    {MP_TYPE_FLOAT8_E4M3B11FNUZ, 8, "f8E4M3B11FNUZ", "float8_e4m3b11fnuz", 3,
     11, SmallFloat::Specials::NegativeZeroIsNaN},
    {MP_TYPE_FLOAT8_E4M3FN, 8, "f8E4M3FN", "float8_e4m3fn", 3, 7,
     SmallFloat::Specials::LastIsNaN},
    {MP_TYPE_FLOAT8_E4M3FNUZ, 8, "f8E4M3FNUZ", "float8_e4m3fnuz", 3, 8,
     SmallFloat::Specials::NegativeZeroIsNaN},
    {MP_TYPE_FLOAT8_E5M2, 8, "f8E5M2", "float8_e5m2", 2, 15,
     SmallFloat::Specials::Ieee},
    {MP_TYPE_FLOAT8_E5M2FNUZ, 8, "f8E5M2FNUZ", "float8_e5m2fnuz", 2, 16,
     SmallFloat::Specials::NegativeZeroIsNaN},
    {MP_TYPE_FLOAT8_E8M0FNU, 8, "f8E8M0FNU", "float8_e8m0fnu", 0, 127,
     SmallFloat::Specials::LastIsNaN},
    {MP_TYPE_FLOAT6_E2M3FN, 6, "f6E2M3FN", "float6_e2m3fn", 3, 1,
     SmallFloat::Specials::None},
    {MP_TYPE_FLOAT6_E3M2FN, 6, "f6E3M2FN", "float6_e3m2fn", 2, 3,
     SmallFloat::Specials::None},
    {MP_TYPE_FLOAT4_E2M1FN, 4, "f4E2M1FN", "float4_e2m1fn", 1, 1,
     SmallFloat::Specials::None}};

inline const SmallFloat *SmallFloat::find(MpDataType type) {
  for (const SmallFloat &known : kSmallFloats)
    if (known.code == type.code && known.bits == type.bits)
      return &known;
  return nullptr;
}

inline const SmallFloat *SmallFloat::find(const char *mlirName) {
  for (const SmallFloat &known : kSmallFloats)
    if (strcmp(known.name, mlirName) == 0)
      return &known;
  return nullptr;
}

} // namespace mp::runtime

#endif // MP_FORMATS_SMALLFLOATS_H
