#include "Parser/Type.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ptxsim {

std::optional<Type> Type::parse(std::string_view name) {
  if (name == "pred")
    return kPredicate;
  int count = name.ends_with("x2") ? 2 : 1;
  name.remove_suffix(count == 2 ? 2 : 0);
  constexpr std::pair<std::string_view, Type> kFloats[] = {
      {"f16", kF16},
      {"bf16", kBF16},
      {"f32", kF32},
      {"f64", kF64},
      {"e4m3", {Float, 8, 1, 3}},
      {"e5m2", {Float, 8, 1, 2}}};
  for (auto [spelling, type] : kFloats)
    if (name == spelling && type.bits * count <= std::max(type.bits, 32))
      return Type{Float, type.bits, count, type.fractionBits};

  constexpr std::pair<char, Kind> kKinds[] = {
      {'b', Bits}, {'u', Unsigned}, {'s', Signed}};
  constexpr std::pair<std::string_view, int> kWidths[] = {
      {"8", 8}, {"16", 16}, {"32", 32}, {"64", 64}};
  for (auto [letter, kind] : kKinds)
    for (auto [digits, bits] : kWidths)
      if (name.starts_with(letter) && name.substr(1) == digits &&
          (count == 1 || bits == 16))
        return Type{kind, bits, count};
  return std::nullopt;
}

uint64_t Type::clamp(__int128 value) const {
  __int128 highest = lowBits(bits - isSigned());
  return std::clamp(value, isSigned() ? -highest - 1 : 0, highest);
}

/// e4m3 spends its top binade on finite values, and has one NaN.
static bool hasInfinity(const Type &type) { return type.fractionBits != 3; }

static int getBias(const Type &type) {
  return lowBits(type.bits - type.fractionBits - 2);
}

uint64_t Type::getLargestFinite() const {
  return lowBits(bits - 1) - (hasInfinity(*this) ? 1ull << fractionBits : 1);
}

uint64_t Type::flushSubnormal(uint64_t value) const {
  return (value & lowBits(bits - 1)) >> fractionBits ? value
                                                     : value & getSignBit();
}

double Type::toDouble(uint64_t value) const {
  if (bits == 64)
    return std::bit_cast<double>(value);
  if (bits == 32)
    return std::bit_cast<float>(uint32_t(value));
  uint64_t magnitude = value & lowBits(bits - 1), largest = getLargestFinite();
  double result;
  if (magnitude > largest)
    result = hasInfinity(*this) && magnitude == largest + 1 ? INFINITY : NAN;
  else if (magnitude >> fractionBits)
    result = std::bit_cast<double>((magnitude << (52 - fractionBits)) +
                                   (uint64_t(1023 - getBias(*this)) << 52));
  else
    result = std::ldexp(magnitude, 1 - getBias(*this) - fractionBits);
  return value & getSignBit() ? -result : result;
}

uint64_t Type::round(bool negative, uint64_t significand, int exponent,
                     Rounding rounding) const {
  uint64_t sign = negative ? getSignBit() : 0;
  if (significand == 0)
    return sign;
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  bool nearest = rounding == Rounding::NearestEven;

  int bias = getBias(*this);
  int binade =
      std::max(exponent + int(std::bit_width(significand)) - 1, 1 - bias);
  int dropped = std::min(binade - fractionBits - exponent, 100);
  uint64_t kept;
  if (dropped <= 0) {
    kept = significand << -dropped;
  } else {
    unsigned __int128 unit = static_cast<unsigned __int128>(1) << dropped;
    unsigned __int128 rest = significand & (unit - 1);
    kept = dropped < 64 ? significand >> dropped : 0;
    kept += nearest ? 2 * rest + (kept & 1) > unit : outward && rest != 0;
  }
  // The hidden bit of `kept` adds one to the exponent field.
  uint64_t magnitude = (uint64_t(binade + bias - 1) << fractionBits) + kept;
  if (magnitude > getLargestFinite())
    magnitude = getLargestFinite() + (nearest || outward);
  return sign | magnitude;
}

uint64_t Type::fromDouble(double value, Rounding rounding) const {
  if (std::isnan(value))
    return lowBits(bits - 1);
  auto raw = std::bit_cast<uint64_t>(value);
  if (bits == 64)
    return raw;
  bool negative = std::signbit(value);
  if (std::isinf(value))
    return (negative ? getSignBit() : 0) | (getLargestFinite() + 1);
  int field = int(raw >> 52) & 0x7ff;
  return round(negative, (raw & lowBits(52)) | uint64_t(field != 0) << 52,
               std::max(field, 1) - 1075, rounding);
}

} // namespace ptxsim
