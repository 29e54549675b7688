// Loads, stores, atomics and asynchronous copies.

#include "Instructions/Decoder.h"
#include "Machine/Request.h"

#include <algorithm>
#include <cstring>

namespace ptxsim {

static Space takeSpace(Decoder &decoder) {
  if (decoder.takeOneOf({"global", "const"}) >= 0)
    return Space::Global;
  if (decoder.takeOneOf({"shared", "shared::cta"}) >= 0)
    return Space::Shared;
  if (decoder.takeOneOf({"param", "param::entry"}) >= 0)
    return Space::Parameter;
  return decoder.take("local") ? Space::Local : Space::Generic;
}

static void dropCacheHints(Decoder &decoder) {
  decoder.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.takeOneOf({"L1::evict_normal", "L1::evict_first", "L1::evict_last",
                     "L1::evict_unchanged", "L1::no_allocate"});
  decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

/// Drops the scope, and says whether the access orders others as a fence does.
static bool takeOrdering(Decoder &decoder) {
  decoder.takeOneOf({"cta", "cluster", "gpu", "sys"});
  decoder.takeOneOf({"weak", "relaxed", "volatile"});
  return decoder.takeOneOf({"acquire", "release", "acq_rel", "sc"}) >= 0;
}

static size_t takeVectorSize(Decoder &decoder) {
  return decoder.take("v4") ? 4 : decoder.take("v2") ? 2 : 1;
}

static uint64_t readBytes(const std::byte *bytes, size_t size) {
  uint64_t value = 0;
  // A constant size spares the most common case a call.
  if (size == 4)
    std::memcpy(&value, bytes, 4);
  else
    std::memcpy(&value, bytes, size);
  return value;
}

static Action decodeLoad(Decoder &decoder) {
  Space space = takeSpace(decoder);
  Access access = decoder.take("nc") ? Access::CachedLoad : Access::Load;
  dropCacheHints(decoder);
  bool fences = takeOrdering(decoder);
  size_t count = takeVectorSize(decoder);
  Type type = decoder.takeType();
  std::vector<Register> results = decoder.results();
  Address address = decoder.address();
  size_t size = type.getBytes(), width = size * count;
  if (results.size() != count || width == 0 || width > 16)
    decoder.refuse();
  return [=](Warp &warp, Mask mask) {
    warp.launch.clock.fenced |= fences;
    Request request(warp, space, access, width);
    forEachLane(mask, [&](int lane) {
      std::byte *bytes = request.touch(lane, address.get(warp, lane), width);
      for (size_t i = 0; i < count; ++i) {
        uint64_t value = readBytes(bytes + i * size, size);
        warp[results[i]][lane] = type.isSigned() ? type.extend(value) : value;
      }
    });
    request.count();
  };
}

/// The registers of a store's `source` that have more bits than it takes.
static std::vector<Register> findTruncated(const Operand *source, Type type) {
  std::vector<Register> registers;
  if (source)
    for (const Operand &part :
         source->parts.empty() ? std::vector{*source} : source->parts)
      if (part.kind == Operand::InRegister &&
          part.type.getBytes() > type.getBytes())
        registers.push_back(part.reg);
  return registers;
}

static Action decodeStore(Decoder &decoder) {
  Space space = takeSpace(decoder);
  dropCacheHints(decoder);
  bool fences = takeOrdering(decoder);
  size_t count = takeVectorSize(decoder);
  Type type = decoder.takeType();
  Address address = decoder.address();
  std::vector<Register> truncated = findTruncated(decoder.peek(), type);
  std::vector<Register> sources = decoder.sources(type);
  size_t size = type.getBytes(), width = size * count;
  if (sources.size() != count || width == 0 || width > 16)
    decoder.refuse();
  return [=, &floats = decoder.kernel.floatResults](Warp &warp, Mask mask) {
    for (Register source : truncated)
      if (floats.contains(source))
        fail(Status::LaunchFailed, "ptxas 13.0 would convert this float to an "
                                   "integer, and not store its low bits");
    warp.launch.clock.fenced |= fences;
    Request request(warp, space, Access::Store, width);
    forEachLane(mask, [&](int lane) {
      std::byte bytes[24];
      for (size_t i = 0; i < count; ++i)
        std::memcpy(bytes + i * size, &warp[sources[i]][lane], 8);
      std::memcpy(request.touch(lane, address.get(warp, lane), width, bytes),
                  bytes, width);
    });
    request.count();
  };
}

/// Integers only: the result of a float atomic depends on the order of threads.
static Action decodeAtomic(Decoder &decoder) {
  enum Operation { Add, And, Or, Xor, Min, Max, Inc, Dec, Exchange, Swap };
  auto operation = Operation(decoder.requireOneOf(
      {"add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"}));
  Space space = takeSpace(decoder);
  bool fences = takeOrdering(decoder);
  Type type = decoder.takeType();
  if (type.isFloat() || type.bits < 16)
    decoder.refuse();
  Register result = decoder.name == "atom" ? decoder.result()
                                           : decoder.kernel.registerCount++;
  Address address = decoder.address();
  Register b = decoder.source(type);
  Register c = operation == Swap ? decoder.source(type) : b;
  size_t size = type.getBytes();
  return [=](Warp &warp, Mask mask) {
    warp.launch.clock.fenced |= fences;
    Request request(warp, space, Access::Atomic, size);
    auto update = [&](int lane) {
      std::byte *bytes = request.touch(lane, address.get(warp, lane), size);
      uint64_t old = type.extend(readBytes(bytes, size));
      uint64_t given = type.extend(warp[b][lane]);
      bool less = type.isSigned() ? int64_t(old) < int64_t(given) : old < given;
      const uint64_t updated[] = {old + given,
                                  old & given,
                                  old | given,
                                  old ^ given,
                                  less ? old : given,
                                  less ? given : old,
                                  less ? old + 1 : 0,
                                  old == 0 || old > given ? given : old - 1,
                                  given,
                                  old == given ? warp[c][lane] : old};
      std::memcpy(bytes, &updated[operation], size);
      warp[result][lane] = old;
    };
    for (int i = 0; i < 32; ++i)
      if (int lane = warp.launch.reversed ? 31 - i : i; mask >> lane & 1)
        update(lane);
    request.count();
  };
}

/// The bytes are copied at once, but any access to them fails until the wait.
static Action decodeCopy(Decoder &decoder) {
  bool cachesGlobally = decoder.requireOneOf({"ca", "cg"});
  decoder.requireOneOf({"shared", "shared::cta"});
  decoder.requireOneOf({"global"});
  dropCacheHints(decoder);
  Address to = decoder.address(), from = decoder.address();
  uint32_t width = decoder.literal();
  if (width != 16 && (cachesGlobally || (width != 4 && width != 8)))
    decoder.refuse();
  // The last operand is how many bytes to read, or whether to read none.
  bool isFlag = decoder.peek() && decoder.peek()->type == kPredicate;
  Register amount =
      decoder.peek() ? decoder.source(kU32) : decoder.kernel.getConstant(width);
  return [=](Warp &warp, Mask mask) {
    Request read(warp, Space::Global, Access::Load, width);
    Request write(warp, Space::Shared, Access::AsyncStore, width);
    forEachLane(mask, [&](int lane) {
      uint32_t size = warp[amount][lane];
      size = !isFlag ? size : size & 1 ? 0 : width;
      warp.lane = lane;
      if (size > width)
        fail(Status::LaunchFailed, "cp.async reads ", size,
             " bytes for a copy of ", width);
      uint64_t source = from.get(warp, lane);
      std::byte bytes[16] = {};
      if (size)
        std::memcpy(bytes, read.touch(lane, source, size), size);
      else
        read.checkAlignment(source);
      uint64_t offset = to.get(warp, lane);
      std::memcpy(write.touch(lane, offset, width, bytes), bytes, width);
      warp.copies[lane].push_back(
          {uint32_t(offset), width, warp.committedGroups[lane]});
    });
    read.count();
    write.count();
  };
}

static Action decodeAsync(Decoder &decoder) {
  decoder.requireOneOf({"async"});
  if (decoder.take("commit_group"))
    return [](Warp &warp, Mask mask) {
      forEachLane(mask, [&](int lane) { ++warp.committedGroups[lane]; });
    };
  bool all = decoder.take("wait_all");
  if (!all && !decoder.take("wait_group"))
    return decodeCopy(decoder);
  uint64_t spared = all ? 0 : decoder.literal();
  return [=](Warp &warp, Mask mask) {
    forEachLane(mask, [&](int lane) {
      uint32_t committed = warp.committedGroups[lane] += all;
      std::erase_if(warp.copies[lane], [&](const Warp::Copy &copy) {
        if (copy.group + spared >= committed)
          return false;
        warp.shared.land(copy.offset, copy.size, warp.getThread(lane),
                         warp.launch.clock);
        return true;
      });
    });
  };
}

static Action decodeAddressCast(Decoder &decoder) {
  uint64_t window = getWindow(takeSpace(decoder));
  uint64_t offset = decoder.take("to") ? -window : window;
  return decodeLanewise(
      decoder, [=](uint64_t address) { return address + offset; },
      decoder.takeType());
}

Action decodeAccess(Decoder &decoder) {
  std::string_view name = decoder.name;
  if (name == "ld" || name == "ldu")
    return decodeLoad(decoder);
  if (name == "st")
    return decodeStore(decoder);
  if (name == "atom" || name == "red")
    return decodeAtomic(decoder);
  if (name == "cp")
    return decodeAsync(decoder);
  if (name == "cvta")
    return decodeAddressCast(decoder);
  if (name == "prefetch") {
    takeSpace(decoder);
    decoder.requireOneOf({"L1", "L2"});
    decoder.address();
    return [](Warp &, Mask) {};
  }
  if (name != "fence" && name != "membar")
    return nullptr;
  decoder.take("gl");
  takeOrdering(decoder);
  return [](Warp &warp, Mask) { warp.launch.clock.fenced = true; };
}

} // namespace ptxsim
