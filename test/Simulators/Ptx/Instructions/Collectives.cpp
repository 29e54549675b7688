// Barriers, and the instructions by which the lanes of a warp share values.

#include "Instructions/Decoder.h"

namespace ptxsim {

/// Decodes the member mask, and sets each lane's result to a function of the
/// lane and of the members that take part.
static Action decodeForMembers(Decoder &decoder, Register result,
                               auto function) {
  Register members = decoder.source(kU32);
  decoder.instruction.members = members;
  return [=](Warp &warp, Mask mask) {
    Lanes results = warp[result];
    forEachLane(mask, [&](int lane) {
      Mask named = warp[members][lane];
      warp.lane = lane;
      if (!(named >> lane & 1))
        fail(Status::LaunchFailed, "the lane is not in its member mask");
      if (named & warp.alive & ~mask)
        fail(Status::LaunchFailed,
             "a lane of the member mask skips the instruction");
      results[lane] = function(warp, lane, named & mask);
    });
    warp[result] = results;
  };
}

static Action decodeShuffle(Decoder &decoder) {
  enum Mode { Up, Down, Butterfly, Index };
  auto mode = Mode(decoder.requireOneOf({"up", "down", "bfly", "idx"}));
  Type type = decoder.takeType();
  auto [result, inRange] = decoder.resultPair();
  Register a = decoder.source(type), b = decoder.source(kU32),
           c = decoder.source(kU32);
  return decodeForMembers(decoder, result, [=](Warp &warp, int lane, Mask in) {
    int distance = warp[b][lane] & 31, segment = warp[c][lane] >> 8 & 31;
    int first = lane & segment;
    int bound = first | (int(warp[c][lane]) & 31 & ~segment);
    int source = mode == Up          ? lane - distance
                 : mode == Down      ? lane + distance
                 : mode == Butterfly ? lane ^ distance
                                     : first | (distance & ~segment);
    bool valid = mode == Up ? source >= bound : source <= bound;
    warp[inRange][lane] = valid;
    source = valid ? source : lane;
    return in >> source & 1 ? warp[a][source] : kPoison;
  });
}

static Action decodeVote(Decoder &decoder) {
  int mode = decoder.requireOneOf({"all", "any", "uni", "ballot"});
  decoder.takeType();
  Register result = decoder.result();
  auto [condition, negated] = decoder.condition();
  return decodeForMembers(decoder, result, [=](Warp &warp, int, Mask in) {
    Mask ballot = 0;
    forEachLane(in, [&](int other) {
      ballot |= Mask((warp[condition][other] & 1) != negated) << other;
    });
    const Mask answers[] = {ballot == in, ballot != 0,
                            ballot == in || ballot == 0, ballot};
    return answers[mode];
  });
}

static Action decodeMatch(Decoder &decoder) {
  bool all = decoder.requireOneOf({"any", "all"});
  Type type = decoder.takeType();
  auto [result, allEqual] = decoder.resultPair();
  Register a = decoder.source(type);
  return decodeForMembers(decoder, result, [=](Warp &warp, int lane, Mask in) {
    Mask equal = 0;
    forEachLane(in, [&](int other) {
      equal |= Mask(type.extend(warp[a][other] ^ warp[a][lane]) == 0) << other;
    });
    warp[allEqual][lane] = equal == in;
    return all && equal != in ? 0 : equal;
  });
}

static Action decodeReduction(Decoder &decoder) {
  int operation =
      decoder.requireOneOf({"add", "min", "max", "and", "or", "xor"});
  Type type = decoder.takeType();
  if (type.isFloat())
    decoder.refuse();
  Register result = decoder.result(), a = decoder.source(type);
  return decodeForMembers(decoder, result, [=](Warp &warp, int lane, Mask in) {
    int64_t x = type.extend(warp[a][lane]);
    forEachLane(in & ~(1u << lane), [&](int other) {
      int64_t y = type.extend(warp[a][other]);
      const int64_t results[] = {x + y, std::min(x, y), std::max(x, y),
                                 x & y, x | y,          x ^ y};
      x = results[operation];
    });
    return x;
  });
}

static Action decodeBarrier(Decoder &decoder) {
  if (decoder.take("warp"))
    return decodeForMembers(decoder, decoder.kernel.registerCount++,
                            [](Warp &warp, int lane, Mask in) {
                              if (lane == std::countr_zero(in))
                                warp.launch.clock.synchronizeWarp(warp.index,
                                                                  in);
                              return 0;
                            });
  decoder.take("cta");
  decoder.take("aligned");
  decoder.instruction.flow = Instruction::Barrier;
  decoder.instruction.selector = decoder.source(kU32);
  decoder.instruction.members = decoder.kernel.getConstant(kAllLanes);
  return [](Warp &, Mask) {};
}

Action decodeCollective(Decoder &decoder) {
  if (decoder.name == "activemask") {
    decoder.takeType();
    return [result = decoder.result()](Warp &warp, Mask mask) {
      forEachLane(mask, [&](int lane) { warp[result][lane] = mask; });
    };
  }
  constexpr std::pair<std::string_view, Action (*)(Decoder &)> kFamilies[] = {
      {"shfl", decodeShuffle}, {"vote", decodeVote},
      {"match", decodeMatch},  {"redux", decodeReduction},
      {"bar", decodeBarrier},  {"barrier", decodeBarrier}};
  for (auto [name, family] : kFamilies)
    if (decoder.name == name) {
      decoder.requireOneOf({"sync"});
      return family(decoder);
    }
  return nullptr;
}

} // namespace ptxsim
