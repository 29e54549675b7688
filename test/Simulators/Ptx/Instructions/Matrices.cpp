// ldmatrix, stmatrix and mma.sync.
//
// All three spread a tile of 8 rows of 16 bytes over one register of a warp:
// lane 4 * r + w holds word w of row r. In the ISA's terms, r is the groupID
// and w the threadID_in_group.

#include "Instructions/Decoder.h"
#include "Machine/Request.h"

#include <cstring>

namespace ptxsim {

static void requireWholeWarp(Mask mask) {
  if (mask != kAllLanes)
    fail(Status::LaunchFailed, "the instruction needs all 32 lanes");
}

/// Lane 8 * t + r gives the address of row r of tile t.
static Action decodeTransfer(Decoder &decoder) {
  bool loads = decoder.name == "ldmatrix", transposes = decoder.take("trans");
  decoder.requireOneOf({"m8n8"});
  decoder.requireOneOf({"b16"});
  size_t count = 1 << decoder.requireOneOf({"x1", "x2", "x4"});
  Space space = decoder.takeOneOf({"shared", "shared::cta"}) < 0
                    ? Space::Generic
                    : Space::Shared;
  std::vector<Register> tiles;
  if (loads)
    tiles = decoder.results();
  Address address = decoder.address();
  if (!loads)
    tiles = decoder.sources(kU32);
  if (tiles.size() != count)
    decoder.refuse();

  return [=](Warp &warp, Mask mask) {
    requireWholeWarp(mask);
    uint16_t rows[32][8];
    auto element = [&](int tile, int lane, int half) -> uint16_t & {
      int row = lane / 4, column = lane % 4 * 2 + half;
      return transposes ? rows[8 * tile + column][row]
                        : rows[8 * tile + row][column];
    };
    for (size_t tile = 0; tile < count && !loads; ++tile)
      for (int lane = 0; lane < 32; ++lane)
        for (int half : {0, 1})
          element(tile, lane, half) = warp[tiles[tile]][lane] >> 16 * half;

    Request request(warp, space, loads ? Access::WarpLoad : Access::Store, 16);
    for (size_t lane = 0; lane < 8 * count; ++lane) {
      uint64_t at = address.get(warp, lane);
      if (loads)
        std::memcpy(rows[lane], request.touch(lane, at, 16), 16);
      else
        std::memcpy(request.touch(lane, at, 16, rows[lane]), rows[lane], 16);
    }
    request.count();

    for (size_t tile = 0; tile < count && loads; ++tile)
      for (int lane = 0; lane < 32; ++lane)
        warp[tiles[tile]][lane] =
            element(tile, lane, 0) | uint32_t(element(tile, lane, 1)) << 16;
  };
}

static double toNumber(Type type, uint64_t bits) {
  return type.isFloat() ? type.toDouble(bits)
                        : double(int64_t(type.extend(bits)));
}

/// Reads an operand whose tiles run down its rows first, and then along K. The
/// rows of B are the columns of the product.
template <int Rows>
static void readOperand(const Warp &warp, const std::vector<Register> &tiles,
                        Type type, double (&operand)[32][Rows]) {
  int perWord = 32 / type.bits;
  for (size_t tile = 0; tile < tiles.size(); ++tile)
    for (int lane = 0; lane < 32; ++lane) {
      int row = tile % (Rows / 8) * 8 + lane / 4;
      int k = (tile / (Rows / 8) * 4 + lane % 4) * perWord;
      for (int i = 0; i < perWord; ++i)
        operand[k + i][row] =
            toNumber(type, warp[tiles[tile]][lane] >> i * type.bits);
    }
}

/// Sums in double and rounds once. As on tensor cores, f32 is truncated; they
/// also cut the low bits off each term, which is not modelled.
static Action decodeProduct(Decoder &decoder) {
  int shapeK = 8 << decoder.requireOneOf({"m16n8k8", "m16n8k16", "m16n8k32"});
  decoder.requireOneOf({"row"});
  decoder.requireOneOf({"col"});
  bool saturates = decoder.take("satfinite");
  Type dType = decoder.takeType(), aType = decoder.takeType(),
       bType = decoder.takeType(), cType = decoder.takeType();
  std::vector<Register> d = decoder.results(), a = decoder.sources(kU32),
                        b = decoder.sources(kU32), c = decoder.sources(cType);
  bool isInteger = !aType.isFloat() && !bType.isFloat() && aType.bits == 8 &&
                   bType.bits == 8 && cType == kS32;
  bool isHalf = aType == bType && shapeK <= 16 && !saturates &&
                ((aType == kF16 && cType == kF16) ||
                 ((aType == kF16 || aType == kBF16) && cType == kF32));
  size_t tilesAlongK = shapeK * aType.bits / 128, perWord = 32 / cType.bits;
  if (!(isInteger || isHalf) || dType != cType || a.size() != 2 * tilesAlongK ||
      b.size() != tilesAlongK || c.size() != 4 / perWord ||
      d.size() != c.size())
    decoder.refuse();

  Rounding rounding =
      cType == kF32 ? Rounding::TowardZero : Rounding::NearestEven;
  return [=](Warp &warp, Mask mask) {
    requireWholeWarp(mask);
    double left[32][16], right[32][8], products[16][8];
    readOperand(warp, a, aType, left);
    readOperand(warp, b, bType, right);
    for (int row = 0; row < 16; ++row) {
      double accumulators[8] = {};
      for (int k = 0; k < shapeK; ++k)
        for (int column = 0; column < 8; ++column)
          accumulators[column] += left[k][row] * right[k][column];
      std::memcpy(products[row], accumulators, sizeof(accumulators));
    }
    for (int lane = 0; lane < 32; ++lane) {
      uint64_t words[4] = {};
      for (int i = 0; i < 4; ++i) {
        int word = perWord == 2 ? i / 2 : i,
            shift = perWord == 2 ? i % 2 * 16 : 0;
        double sum = toNumber(cType, warp[c[word]][lane] >> shift) +
                     products[i / 2 * 8 + lane / 4][lane % 4 * 2 + i % 2];
        // An overflow gives infinity, in spite of the truncation.
        uint64_t bits =
            isHalf ? dType.fromDouble(sum, sum >= 0x1p128 || sum <= -0x1p128
                                               ? Rounding::NearestEven
                                               : rounding)
            : saturates ? dType.clamp(int64_t(sum))
                        : uint64_t(int64_t(sum));
        words[word] |= bits << shift;
      }
      for (size_t i = 0; i < d.size(); ++i)
        warp[d[i]][lane] = words[i];
    }
  };
}

Action decodeMma(Decoder &decoder) {
  bool multiplies = decoder.name == "mma";
  if (!multiplies && decoder.name != "ldmatrix" && decoder.name != "stmatrix")
    return nullptr;
  decoder.requireOneOf({"sync"});
  decoder.requireOneOf({"aligned"});
  decoder.instruction.members = decoder.kernel.getConstant(kAllLanes);
  return multiplies ? decodeProduct(decoder) : decodeTransfer(decoder);
}

} // namespace ptxsim
