#include "AmxSim.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>

using namespace amxsim;

namespace {
enum Prefix : uint8_t { kNone, k66, kF3, kF2 };

/// An instruction of the map 0F38, behind a VEX prefix of three bytes.
struct Instruction {
  explicit Instruction(const greg_t *registers);

  Prefix prefix;
  uint8_t opcode;
  unsigned reg, rm, vvvv;
  bool hasMemory;
  /// The base plus the displacement, and the scaled index.
  uint8_t *base = nullptr;
  int64_t index = 0;
  const uint8_t *end;
};

struct Tile {
  int rows = 0, bytes = 0;
  std::array<std::array<uint32_t, 16>, 16> words = {};
};
} // namespace

static thread_local std::array<Tile, 8> tiles;
static const std::string_view fault =
    std::getenv("AMXSIM_FAULT") ? std::getenv("AMXSIM_FAULT") : "";

Instruction::Instruction(const greg_t *registers) {
  constexpr int kOrder[] = {
      REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  const auto *code = std::bit_cast<const uint8_t *>(registers[REG_RIP]);
  auto extend = [&](unsigned number, int bit) {
    return (number & 7) | (~code[1] >> bit & 1) << 3;
  };
  prefix = static_cast<Prefix>(code[2] & 3);
  vvvv = ~code[2] >> 3 & 15;
  opcode = code[3];
  unsigned mode = code[4] >> 6;
  reg = extend(code[4] >> 3, 7);
  rm = extend(code[4], 5);
  hasMemory = mode != 3;
  end = code + 5;
  if (!hasMemory)
    return;

  unsigned from = rm;
  bool hasIndex = rm % 8 == 4;
  if (hasIndex) {
    if (unsigned scaled = extend(*end >> 3, 6); scaled != 4)
      index = registers[kOrder[scaled]] << (*end >> 6);
    from = extend(*end++, 5);
  }
  bool hasBase = mode != 0 || from % 8 != 5;
  int32_t displacement = 0;
  if (mode == 1) {
    displacement = (*end++ ^ 0x80) - 0x80;
  } else if (mode == 2 || !hasBase) {
    std::memcpy(&displacement, end, sizeof(displacement));
    end += sizeof(displacement);
  }
  greg_t start = hasIndex ? 0 : std::bit_cast<greg_t>(end);
  base = std::bit_cast<uint8_t *>((hasBase ? registers[kOrder[from]] : start) +
                                  displacement);
}

/// Null unless the register is configured.
static Tile *findTile(unsigned number) {
  return number < tiles.size() && tiles[number].rows > 0 ? &tiles[number]
                                                         : nullptr;
}

static bool configure(const uint8_t *memory) {
  std::array<uint8_t, 64> rest;
  std::memcpy(rest.data(), memory, rest.size());
  if (std::exchange(rest[0], 0) != 1)
    return false;
  for (size_t i = 0; i < tiles.size(); ++i) {
    Tile &tile = tiles[i] = {.rows = std::exchange(rest[48 + i], 0),
                             .bytes = std::exchange(rest[16 + 2 * i], 0)};
    if (tile.rows > 16 || tile.bytes > 64 || tile.bytes % 4 != 0 ||
        (tile.rows == 0) != (tile.bytes == 0))
      return false;
  }
  ++amxsimCounts.configurations;
  return std::ranges::all_of(rest, std::logical_not());
}

static bool move(const Instruction &op) {
  Tile *tile = findTile(op.reg);
  if (!tile || !op.hasMemory || op.prefix == kNone)
    return false;
  for (int row = 0; row < tile->rows; ++row) {
    uint8_t *memory = op.base + row * op.index;
    if (op.prefix == kF3)
      std::memcpy(memory, tile->words[row].data(), tile->bytes);
    else
      std::memcpy(tile->words[row].data(), memory, tile->bytes);
  }
  return true;
}

static float flush(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
}

static uint32_t addFloats(uint32_t sum, const Tile &a, const Tile &b, int m,
                          int n) {
  auto get = [](uint32_t word, int half) {
    return flush(std::bit_cast<float>(word >> 16 * half << 16));
  };
  std::array<float, 2> chains = {};
  for (int k = 0; k < b.rows; ++k)
    for (int half : {0, 1})
      chains[half] = flush(std::fma(get(a.words[m][k], half),
                                    get(b.words[k][n], half), chains[half]));
  return std::bit_cast<uint32_t>(
      flush(flush(std::bit_cast<float>(sum)) + flush(chains[0] + chains[1])));
}

static uint32_t addBytes(uint32_t sum, const Tile &a, const Tile &b, int m,
                         int n, Prefix prefix) {
  auto get = [](uint32_t word, int byte, bool isSigned) {
    uint32_t sign = isSigned ? 0x80 : 0;
    return ((word >> 8 * byte & 0xFF) ^ sign) - sign;
  };
  for (int k = 0; k < b.rows; ++k)
    for (int byte = 0; byte < 4; ++byte)
      sum += get(a.words[m][k], byte, prefix == kF2 || prefix == kF3) *
             get(b.words[k][n], byte, prefix == kF2 || prefix == k66);
  return sum;
}

static bool multiply(const Instruction &op, bool isFloat) {
  Tile *c = findTile(op.reg);
  const Tile *a = findTile(op.rm), *b = findTile(op.vvvv);
  if (op.hasMemory || !a || !b || !c || a == b || a == c || b == c ||
      a->rows != c->rows || b->bytes != c->bytes || a->bytes != 4 * b->rows)
    return false;
  for (int m = 0; m < c->rows; ++m) {
    for (int n = 0; n < c->bytes / 4; ++n) {
      uint32_t &sum = c->words[m][n];
      sum = isFloat ? addFloats(sum, *a, *b, m, n)
                    : addBytes(sum, *a, *b, m, n, op.prefix);
    }
  }
  if (fault == (isFloat ? "bf16" : "int8"))
    c->words[11][3] += 1 << 22;
  ++amxsimCounts.products;
  return true;
}

static bool control(const Instruction &op) {
  if (op.prefix == kNone && op.hasMemory)
    return configure(op.base + op.index);
  if (op.prefix == kNone) {
    tiles = {};
    ++amxsimCounts.releases;
    return true;
  }
  Tile *zeroed = op.prefix == kF2 ? findTile(op.reg) : nullptr;
  if (zeroed)
    zeroed->words = {};
  return zeroed != nullptr;
}

bool amxsim::execute(greg_t *registers, bool isPermitted) {
  constexpr uint8_t kControl = 0x49, kMove = 0x4B, kFloats = 0x5C,
                    kBytes = 0x5E;
  const auto *code = std::bit_cast<const uint8_t *>(registers[REG_RIP]);
  if (!isPermitted || code[0] != 0xC4 || (code[1] & 0x1F) != 2)
    return false;
  Instruction op(registers);
  bool isDone = (op.opcode == kControl && control(op)) ||
                (op.opcode == kMove && move(op)) ||
                (op.opcode == kFloats && op.prefix == kF3 &&
                 multiply(op, /*isFloat=*/true)) ||
                (op.opcode == kBytes && multiply(op, /*isFloat=*/false));
  if (isDone)
    registers[REG_RIP] = std::bit_cast<greg_t>(op.end);
  return isDone;
}
