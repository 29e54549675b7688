// Floating-point arithmetic and conversions.

#include "Instructions/Decoder.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace ptxsim {

using Word = uint64_t;

namespace {
/// The modifiers that act on an instruction's inputs and on its result.
struct Mode {
  Mode(Decoder &decoder, Type type)
      : type(type), flushes(decoder.take("ftz")),
        saturates(decoder.take("sat")), relu(decoder.take("relu")),
        staysFinite(decoder.take("satfinite")),
        rounding(decoder.takeRounding().value_or(Rounding::NearestEven)) {}

  double read(Word value) const {
    return type.toDouble(flushes ? type.flushSubnormal(value) : value);
  }

  Word write(double value) const {
    if (saturates)
      value = value > 0 ? std::min(value, 1.0) : 0;
    if (relu && value <= 0)
      value = 0;
    if (staysFinite) {
      double largest = type.toDouble(type.getLargestFinite());
      value = std::clamp(value, -largest, largest);
    }
    Word result = type.fromDouble(value, rounding);
    return flushes ? type.flushSubnormal(result) : result;
  }

  bool isPlain() const {
    return !flushes && !saturates && !relu && !staysFinite &&
           rounding == Rounding::NearestEven;
  }

  Type type;
  bool flushes, saturates, relu, staysFinite;
  Rounding rounding;
};
} // namespace

template <size_t>
using Each = Type;

/// Applies a function of doubles to each element, and rounds its result.
template <size_t... Is>
static Action decodeElements(Decoder &decoder, Mode mode, auto function,
                             std::index_sequence<Is...>) {
  return decodeLanewise(
      decoder,
      [=](auto... operands) {
        Word result = mode.write(function(mode.read(operands)...));
        if (mode.type.count == 2)
          result |= mode.write(function(mode.read(operands >> 16)...)) << 16;
        return result;
      },
      Each<Is>(mode.type)...);
}

/// Computes in double under a rounding mode of the host. For a narrower type
/// the result is rounded to odd, which a second rounding cannot spoil.
[[gnu::noinline]] static double computeRounded(const Mode &mode, auto function,
                                               auto... operands) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                            FE_UPWARD};
  auto computeIn = [&](int hostMode) {
    std::fesetround(hostMode);
    volatile double one = 1, result = function(operands * one...);
    std::fesetround(FE_TONEAREST);
    return double(result);
  };
  if (mode.type == kF64)
    return computeIn(kModes[int(mode.rounding)]);
  double low = computeIn(FE_DOWNWARD), high = computeIn(FE_UPWARD);
  if (low == high) // They differ at most in the sign of a zero.
    return mode.rounding == Rounding::Down ? low : high;
  return std::bit_cast<Word>(low) & 1 ? low : high;
}

/// An operation that IEEE 754 defines, given for float and double alike.
template <size_t Arity>
static Action decodeExact(Decoder &decoder, Mode mode, auto function) {
  auto indices = std::make_index_sequence<Arity>();
  if (mode.type == kF32 && mode.isPlain())
    return [&]<size_t... Is>(std::index_sequence<Is...>) {
      return decodeLanewise(
          decoder,
          [=](auto... operands) {
            float result =
                function(std::bit_cast<float>(uint32_t(operands))...);
            return std::isnan(result) ? 0x7fffffff
                                      : std::bit_cast<uint32_t>(result);
          },
          Each<Is>(kF32)...);
    }(indices);
  // Rounding to nearest twice is harmless when the first has over twice the
  // bits, except in a fused multiply-add.
  bool isDirect = mode.rounding == Rounding::NearestEven &&
                  (Arity < 3 || mode.type == kF64);
  return decodeElements(
      decoder, mode,
      [=](auto... operands) {
        return isDirect ? function(operands...)
                        : computeRounded(mode, function, operands...);
      },
      indices);
}

static Action decodeExtremum(Decoder &decoder, Mode mode) {
  return decodeElements(
      decoder, mode,
      [isMin = decoder.name == "min",
       keepsNaN = decoder.take("NaN")](double a, double b) {
        if (std::isnan(a) || std::isnan(b))
          return keepsNaN ? double(NAN) : std::isnan(a) ? b : a;
        bool less = a < b || (a == b && std::signbit(a));
        return less == isMin ? a : b;
      },
      std::make_index_sequence<2>());
}

/// The hardware's approximations are taken to be correctly rounded.
static Action decodeApproximation(Decoder &decoder, Mode mode) {
  constexpr std::pair<std::string_view, double (*)(double)> kFunctions[] = {
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"ex2", [](double x) { return std::exp2(x); }},
      {"lg2", [](double x) { return std::log2(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"tanh", [](double x) { return std::tanh(x); }}};
  for (auto [name, function] : kFunctions)
    if (decoder.name == name && decoder.take("approx"))
      return decodeElements(decoder, mode, function,
                            std::make_index_sequence<1>());
  return nullptr;
}

Action decodeFloat(Decoder &decoder) {
  std::string_view name = decoder.name;
  Type type = decoder.takeType();
  Mode mode(decoder, type);
  if (name == "div" || name == "rcp" || name == "sqrt")
    decoder.takeOneOf({"approx", "full"});
  if (name == "add")
    return decodeExact<2>(decoder, mode, std::plus());
  if (name == "sub")
    return decodeExact<2>(decoder, mode, std::minus());
  if (name == "mul")
    return decodeExact<2>(decoder, mode, std::multiplies());
  if (name == "div")
    return decodeExact<2>(decoder, mode, std::divides());
  if (name == "fma" || name == "mad")
    return decodeExact<3>(decoder, mode, [](auto a, auto b, auto c) {
      return std::fma(a, b, c);
    });
  if (name == "rcp")
    return decodeExact<1>(decoder, mode, [](auto a) { return 1 / a; });
  if (name == "sqrt")
    return decodeExact<1>(decoder, mode, [](auto a) { return std::sqrt(a); });
  if (name == "min" || name == "max")
    return decodeExtremum(decoder, mode);
  if (name == "neg" || name == "abs")
    return decodeElements(
        decoder, mode,
        [negates = name == "neg"](double a) {
          return negates ? -a : std::abs(a);
        },
        std::make_index_sequence<1>());
  if (name == "copysign")
    return decodeLanewise(
        decoder,
        [sign = type.getSignBit()](Word a, Word b) {
          return (a & sign) | (b & ~sign);
        },
        type, type);
  return decodeApproximation(decoder, mode);
}

static double roundToIntegral(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::NearestEven:
    return std::nearbyint(value);
  case Rounding::TowardZero:
    return std::trunc(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  }
  return value;
}

static Action decodeFromInteger(Decoder &decoder, Mode mode, Type from) {
  Type to = mode.type;
  if (to.isFloat() && mode.saturates)
    decoder.refuse();
  return decodeLanewise(
      decoder,
      [=](Word a) {
        a = from.extend(a);
        bool negative = from.isSigned() && int64_t(a) < 0;
        if (to.isFloat())
          return to.round(negative, negative ? -a : a, 0, mode.rounding);
        if (mode.saturates)
          return to.clamp(negative ? __int128(int64_t(a)) : __int128(a));
        return to.extend(a);
      },
      from);
}

Action decodeConversion(Decoder &decoder) {
  if (decoder.name != "cvt")
    return nullptr;
  Type to = decoder.takeType(), from = decoder.takeType();
  Mode mode(decoder, to);
  if (!from.isFloat())
    return decodeFromInteger(decoder, mode, from);

  // Here .ftz concerns f32 alone.
  bool flushesInput = mode.flushes && from == kF32;
  mode.flushes &= to == kF32;
  int integral = decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  auto read = [=](Word a) {
    double value = from.toDouble(flushesInput ? from.flushSubnormal(a) : a);
    return integral < 0 ? value : roundToIntegral(value, Rounding(integral));
  };
  if (!to.isFloat())
    return decodeLanewise(
        decoder,
        [=](Word a) {
          double value = read(a);
          if (std::isnan(value))
            return from == kF64 || to.bits == 64 ? to.extend(to.getSignBit())
                                                 : 0;
          return to.clamp(__int128(std::clamp(value, -0x1p65, 0x1p65)));
        },
        from);
  if (to.count > from.count)
    return decodeLanewise(
        decoder,
        [=](Word high, Word low) {
          return mode.write(read(high)) << to.bits | mode.write(read(low));
        },
        from, from);
  return decodeLanewise(
      decoder,
      [=](Word a) {
        Word low = mode.write(read(a));
        return to.count == 1
                   ? low
                   : mode.write(read(a >> from.bits)) << to.bits | low;
      },
      from);
}

} // namespace ptxsim
