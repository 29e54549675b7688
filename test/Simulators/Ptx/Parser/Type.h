// PTX's types, and conversions between their bits and numbers.

#ifndef PTXSIM_TYPE_H
#define PTXSIM_TYPE_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace ptxsim {

enum class Rounding { NearestEven, TowardZero, Down, Up };

constexpr uint64_t lowBits(uint64_t count) {
  return count >= 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1;
}

struct Type {
  enum Kind { Predicate, Bits, Unsigned, Signed, Float };

  static std::optional<Type> parse(std::string_view name);

  bool operator==(const Type &) const = default;
  bool isFloat() const { return kind == Float; }
  bool isSigned() const { return kind == Signed; }
  int getBytes() const { return bits * count / 8; }
  uint64_t getSignBit() const { return uint64_t(1) << (bits - 1); }

  /// The low bits of a register, extended as this type's sign says.
  uint64_t extend(uint64_t value) const {
    uint64_t sign = uint64_t(isSigned()) << (bits - 1);
    return ((value & (~uint64_t(0) >> (64 - bits))) ^ sign) - sign;
  }
  /// The nearest value of this integer type.
  uint64_t clamp(__int128 value) const;

  double toDouble(uint64_t value) const;
  /// Rounds once. Every NaN becomes the canonical one.
  uint64_t fromDouble(double value,
                      Rounding rounding = Rounding::NearestEven) const;
  /// Rounds `significand * 2^exponent` once.
  uint64_t round(bool negative, uint64_t significand, int exponent,
                 Rounding rounding) const;
  uint64_t getLargestFinite() const;
  uint64_t flushSubnormal(uint64_t value) const;

  Kind kind = Bits;
  /// Of one element.
  int bits = 0;
  /// 2 for packed types such as f16x2.
  int count = 1;
  int fractionBits = 0;
};

constexpr Type kPredicate{Type::Predicate, 1}, kU32{Type::Unsigned, 32},
    kS32{Type::Signed, 32}, kU64{Type::Unsigned, 64},
    kF16{Type::Float, 16, 1, 10}, kBF16{Type::Float, 16, 1, 7},
    kF32{Type::Float, 32, 1, 23}, kF64{Type::Float, 64, 1, 52};

} // namespace ptxsim

#endif // PTXSIM_TYPE_H
