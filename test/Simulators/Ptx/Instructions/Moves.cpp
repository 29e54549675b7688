// Moves, selections and comparisons, which take every type.

#include "Instructions/Decoder.h"

#include <cmath>

namespace ptxsim {

static Action decodePack(Decoder &decoder, Type type) {
  std::vector<Register> results = decoder.results();
  std::vector<Register> sources = decoder.sources(type);
  int resultBits = type.getBytes() * 8 / results.size();
  int sourceBits = type.getBytes() * 8 / sources.size();
  if (results.size() == 1 && sources.size() == 1)
    return [result = results[0], source = sources[0]](Warp &warp, Mask mask) {
      uint64_t *to = warp[result].data(), *from = warp[source].data();
      forEachLane(mask, [&](int lane) { to[lane] = from[lane]; });
    };
  return [=](Warp &warp, Mask mask) {
    forEachLane(mask, [&](int lane) {
      uint64_t whole = 0;
      for (size_t i = 0; i < sources.size(); ++i)
        whole |= (warp[sources[i]][lane] & lowBits(sourceBits))
                 << (i * sourceBits);
      for (size_t i = 0; i < results.size(); ++i)
        warp[results[i]][lane] = whole >> (i * resultBits);
    });
  };
}

Action decodeMove(Decoder &decoder) {
  if (decoder.name == "mov")
    return decodePack(decoder, decoder.takeType());
  if (decoder.name != "selp")
    return nullptr;
  Type type = decoder.takeType();
  return decodeLanewise(
      decoder, [](uint64_t a, uint64_t b, uint64_t c) { return c & 1 ? a : b; },
      type, type, kPredicate);
}

enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

/// The outcomes for which the comparison holds.
static int takeRelation(Decoder &decoder) {
  // Each stands at the sum of its outcomes, less one.
  if (int position =
          decoder.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                             "ltu", "equ", "leu", "gtu", "neu", "geu"});
      position >= 0)
    return position + 1;
  constexpr int kUnsigned[] = {kLess, kLess | kEqual, kGreater,
                               kGreater | kEqual};
  return kUnsigned[decoder.requireOneOf({"lo", "ls", "hi", "hs"})];
}

static Outcome compare(Type type, bool flush, uint64_t a, uint64_t b) {
  if (!type.isFloat()) {
    // Flipping the sign bit orders signed values as unsigned ones.
    uint64_t flip = uint64_t(type.isSigned()) << 63;
    a = type.extend(a) ^ flip;
    b = type.extend(b) ^ flip;
    return a < b ? kLess : a == b ? kEqual : kGreater;
  }
  double x = type.toDouble(flush ? type.flushSubnormal(a) : a);
  double y = type.toDouble(flush ? type.flushSubnormal(b) : b);
  return x < y ? kLess : x == y ? kEqual : x > y ? kGreater : kUnordered;
}

static Action decodeSetPredicate(Decoder &decoder) {
  int relation = takeRelation(decoder);
  int logic = decoder.takeOneOf({"and", "or", "xor"});
  bool flush = decoder.take("ftz");
  Type type = decoder.takeType();
  auto [p, q] = decoder.resultPair();
  Register a = decoder.source(type), b = decoder.source(type);
  auto [c, negated] = logic < 0 ? std::pair(a, false) : decoder.condition();
  return [=](Warp &warp, Mask mask) {
    forEachLane(mask, [&](int lane) {
      uint64_t x = warp[a][lane], y = warp[b][lane];
      bool first = compare(type, flush, x, y) & relation;
      bool second = type.count == 1
                        ? !first
                        : compare(type, flush, x >> 16, y >> 16) & relation;
      bool other = (warp[c][lane] & 1) != negated;
      auto combine = [&](bool holds) {
        return logic < 0    ? holds
               : logic == 0 ? holds && other
               : logic == 1 ? holds || other
                            : holds != other;
      };
      warp[p][lane] = combine(first);
      warp[q][lane] = combine(second);
    });
  };
}

static Action decodeSet(Decoder &decoder) {
  int relation = takeRelation(decoder);
  bool flush = decoder.take("ftz");
  Type resultType = decoder.takeType(), type = decoder.takeType();
  int bits = type.count == 2 ? 16 : resultType.bits;
  uint64_t yes =
      resultType.isFloat() ? resultType.fromDouble(1) : lowBits(bits);
  return decodeLanewise(
      decoder,
      [=](uint64_t a, uint64_t b) {
        uint64_t result = 0;
        for (int shift = 0; shift < 16 * type.count; shift += 16)
          if (compare(type, flush, a >> shift, b >> shift) & relation)
            result |= yes << shift;
        return result;
      },
      type, type);
}

static Action decodeClassTest(Decoder &decoder) {
  int test = decoder.requireOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  Type type = decoder.takeType();
  return decodeLanewise(
      decoder,
      [=](uint64_t a) {
        double x = type.toDouble(a);
        bool subnormal = type.toDouble(type.flushSubnormal(a)) == 0 && x != 0;
        // PTX counts zeros as normal.
        const bool answers[] = {std::isfinite(x),
                                std::isinf(x),
                                !std::isnan(x),
                                std::isnan(x),
                                std::isfinite(x) && !subnormal,
                                subnormal};
        return answers[test];
      },
      type);
}

Action decodeComparison(Decoder &decoder) {
  if (decoder.name == "setp")
    return decodeSetPredicate(decoder);
  if (decoder.name == "set")
    return decodeSet(decoder);
  return decoder.name == "testp" ? decodeClassTest(decoder) : nullptr;
}

} // namespace ptxsim
