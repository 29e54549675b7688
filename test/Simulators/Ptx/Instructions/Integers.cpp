// Integer arithmetic and bit manipulation. Operands are extended to 64 bits,
// and a result's upper bits are left for its readers to drop.

#include "Instructions/Decoder.h"

#include <algorithm>

namespace ptxsim {

using Word = uint64_t;

static __int128 widen(Type type, Word value) {
  value = type.extend(value);
  return type.isSigned() ? __int128(int64_t(value)) : __int128(value);
}

/// Applies a function of two exact values to each element.
static Action decodeExact(Decoder &decoder, Type type, auto function) {
  return decodeLanewise(
      decoder,
      [=](Word a, Word b) {
        Word low = function(widen(type, a), widen(type, b));
        if (type.count == 1)
          return low;
        Word high = function(widen(type, a >> 16), widen(type, b >> 16));
        return (low & 0xffff) | high << 16;
      },
      type, type);
}

static Action decodeSum(Decoder &decoder, Type type) {
  bool subtracts = decoder.name.starts_with("sub");
  bool carriesIn = decoder.name.ends_with('c'), carriesOut = decoder.take("cc");
  if (carriesIn || carriesOut) {
    Register d = decoder.result(), a = decoder.source(type),
             b = decoder.source(type);
    Type raw{Type::Unsigned, type.bits};
    return [=](Warp &warp, Mask mask) {
      forEachLane(mask, [&](int lane) {
        __int128 term =
            widen(raw, warp[b][lane]) + (carriesIn && warp.carries[lane]);
        __int128 sum = widen(raw, warp[a][lane]) + (subtracts ? -term : term);
        warp[d][lane] = sum;
        if (carriesOut)
          warp.carries[lane] = sum >> raw.bits != 0;
      });
    };
  }
  if (bool saturates = decoder.take("sat"); saturates || type.count == 2)
    return decodeExact(decoder, type, [=](__int128 a, __int128 b) {
      __int128 sum = subtracts ? a - b : a + b;
      return saturates ? type.clamp(sum) : Word(sum);
    });
  if (subtracts)
    return decodeLanewise(
        decoder, [](Word a, Word b) { return a - b; }, type, type);
  return decodeLanewise(
      decoder, [](Word a, Word b) { return a + b; }, type, type);
}

static Action decodeProduct(Decoder &decoder, Type type) {
  bool high = decoder.requireOneOf({"lo", "wide", "hi"}) == 2;
  auto multiply = [=](Word a, Word b) -> Word {
    if (!high)
      return type.extend(a) * type.extend(b);
    return static_cast<unsigned __int128>(widen(type, a)) * widen(type, b) >>
           type.bits;
  };
  if (decoder.name == "mul")
    return decodeLanewise(decoder, multiply, type, type);
  return decodeLanewise(
      decoder, [=](Word a, Word b, Word c) { return multiply(a, b) + c; }, type,
      type, type);
}

/// dp4a and dp2a.
static Action decodeDot(Decoder &decoder, Type first) {
  int count = decoder.name == "dp4a" ? 4 : 2;
  int start = count == 2 ? 16 * decoder.requireOneOf({"lo", "hi"}) : 0;
  Type left{first.kind, 32 / count}, right{decoder.takeType().kind, 8};
  return decodeLanewise(
      decoder,
      [=](Word a, Word b, Word c) {
        for (int i = 0; i < count; ++i)
          c += left.extend(a >> (i * left.bits)) *
               right.extend(b >> (start + 8 * i));
        return c;
      },
      kU32, kU32, kU32);
}

static Action decodeArithmetic(Decoder &decoder, Type type) {
  std::string_view name = decoder.name;
  if (name == "add" || name == "sub" || name == "addc" || name == "subc")
    return decodeSum(decoder, type);
  if (name == "mul" || name == "mad")
    return decodeProduct(decoder, type);
  if (name == "dp4a" || name == "dp2a")
    return decodeDot(decoder, type);
  // A division by zero gives an unspecified value, and no trap.
  if (name == "div")
    return decodeExact(decoder, type, [](__int128 a, __int128 b) {
      return b ? a / b : kPoison;
    });
  if (name == "rem")
    return decodeExact(decoder, type, [](__int128 a, __int128 b) {
      return b ? a % b : kPoison;
    });
  if (name == "min" || name == "max")
    return decodeExact(decoder, type,
                       [isMin = name == "min",
                        relu = decoder.take("relu")](__int128 a, __int128 b) {
                         __int128 result = (a < b) == isMin ? a : b;
                         return relu && result < 0 ? 0 : result;
                       });
  if (name == "neg")
    return decodeLanewise(decoder, [](Word a) { return -a; }, type);
  if (name == "abs")
    return decodeLanewise(
        decoder, [=](Word a) { return a & type.getSignBit() ? -a : a; }, type);
  return nullptr;
}

static Action decodeLogic(Decoder &decoder, Type type) {
  std::string_view name = decoder.name;
  if (name == "and")
    return decodeLanewise(decoder, std::bit_and<Word>(), type, type);
  if (name == "or")
    return decodeLanewise(decoder, std::bit_or<Word>(), type, type);
  if (name == "xor")
    return decodeLanewise(decoder, std::bit_xor<Word>(), type, type);
  if (name == "not")
    return decodeLanewise(decoder, std::bit_not<Word>(), type);
  if (name == "cnot")
    return decodeLanewise(
        decoder, [=](Word a) { return type.extend(a) == 0; }, type);
  if (name == "lop3")
    return decodeLanewise(
        decoder,
        [](Word a, Word b, Word c, Word table) {
          Word result = 0;
          for (int row = 0; row < 8; ++row)
            if (table >> row & 1)
              result |=
                  (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
          return result;
        },
        type, type, type, kU32);
  return nullptr;
}

static Action decodeShift(Decoder &decoder, Type type) {
  std::string_view name = decoder.name;
  if (name == "shl")
    return decodeLanewise(
        decoder, [](Word a, uint32_t n) { return n < 64 ? a << n : 0; }, type,
        kU32);
  if (name == "shr")
    return decodeLanewise(
        decoder,
        [=](Word a, uint32_t n) { return widen(type, a) >> std::min(n, 64u); },
        type, kU32);
  if (name != "shf")
    return nullptr;
  bool left = decoder.requireOneOf({"r", "l"});
  bool clamps = decoder.requireOneOf({"wrap", "clamp"});
  return decodeLanewise(
      decoder,
      [=](uint32_t low, Word high, uint32_t n) {
        n = clamps ? std::min(n, 32u) : n % 32;
        return (high << 32 | low) >> (left ? 32 - n : n);
      },
      type, type, kU32);
}

static Word extractField(Type type, Word a, int start, int length) {
  int present = std::clamp(type.bits - start, 0, length);
  Word field = present ? a >> start & lowBits(present) : 0;
  bool negative = type.isSigned() && length != 0 &&
                  a >> (std::min(start + length, type.bits) - 1) & 1;
  return negative ? field | ~lowBits(present) : field;
}

static Word permuteBytes(uint32_t a, Word b, Word selectors) {
  Word bytes = b << 32 | a, result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    Word byte = bytes >> (selectors & 7) * 8 & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static Action decodeField(Decoder &decoder, Type type) {
  std::string_view name = decoder.name;
  if (name == "bfe")
    return decodeLanewise(
        decoder,
        [=](Word a, uint8_t start, uint8_t length) {
          return extractField(type, a, start, length);
        },
        type, kU32, kU32);
  if (name == "bfi")
    return decodeLanewise(
        decoder,
        [](Word a, Word b, uint8_t start, uint8_t length) {
          if (start >= 64)
            return b;
          Word field = lowBits(length) << start;
          return (b & ~field) | (a << start & field);
        },
        type, type, kU32, kU32);
  // The four bytes from the one that the low two bits name.
  if (name == "prmt" && decoder.take("f4e"))
    return decodeLanewise(
        decoder,
        [](uint32_t a, Word b, Word first) {
          return (b << 32 | a) >> first % 4 * 8;
        },
        type, type, type);
  if (name == "prmt")
    return decodeLanewise(decoder, permuteBytes, type, type, type);
  if (name != "bmsk" && name != "szext")
    return nullptr;
  auto limit = [clamps = decoder.requireOneOf({"wrap", "clamp"})](uint32_t n) {
    return clamps ? std::min(n, 32u) : n % 32;
  };
  if (name == "bmsk")
    return decodeLanewise(
        decoder,
        [=](Word start, Word size) {
          return lowBits(limit(size)) << limit(start);
        },
        type, type);
  return decodeLanewise(
      decoder,
      [=](Word a, Word size) { return extractField(type, a, 0, limit(size)); },
      type, kU32);
}

static Action decodeBitCount(Decoder &decoder, Type type) {
  std::string_view name = decoder.name;
  if (name == "popc")
    return decodeLanewise(
        decoder, [=](Word a) { return std::popcount(type.extend(a)); }, type);
  if (name == "clz")
    return decodeLanewise(
        decoder,
        [=](Word a) { return type.bits - std::bit_width(type.extend(a)); },
        type);
  if (name == "brev")
    return decodeLanewise(
        decoder,
        [=](Word a) {
          Word reversed = 0;
          for (int bit = 0; bit < type.bits; ++bit)
            reversed = reversed << 1 | (a >> bit & 1);
          return reversed;
        },
        type);
  if (name != "bfind")
    return nullptr;
  return decodeLanewise(
      decoder,
      [=, asShift = decoder.take("shiftamt")](Word a) {
        int top = std::bit_width(type.extend(widen(type, a) < 0 ? ~a : a)) - 1;
        return asShift && top >= 0 ? type.bits - 1 - top : top;
      },
      type);
}

Action decodeInteger(Decoder &decoder) {
  Type type = decoder.takeType();
  for (auto family : {decodeArithmetic, decodeLogic, decodeShift, decodeField,
                      decodeBitCount})
    if (Action action = family(decoder, type))
      return action;
  return nullptr;
}

} // namespace ptxsim
