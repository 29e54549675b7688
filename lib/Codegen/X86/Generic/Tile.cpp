#include "Tile.h"

#include "Nest.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

void mp::transposeParts(Emitter &e, MutableArrayRef<Value> vectors) {
  int64_t side = std::ssize(vectors), width = countLanes(vectors.front());
  for (int64_t round = 1; round < side; round *= 2) {
    SmallVector<Value> before(vectors);
    for (int64_t i = 0; i < side; ++i)
      vectors[i] = pickLanes(e, before[i / 2], before[i / 2 + side / 2], width,
                             [&](int64_t lane) {
                               return lane / side * side + i % 2 * side / 2 +
                                      lane % side / 2 + lane % 2 * width;
                             });
  }
}

/// x86 interleaves cheaply only inside 128-bit parts. So each part is
/// transposed first, and then the parts are moved whole.
static void transpose(Emitter &e, MutableArrayRef<Value> vectors) {
  Type element = getElementTypeOrSelf(vectors.front());
  int64_t bits = element.getIntOrFloatBitWidth(), width = std::ssize(vectors);
  int64_t side = std::min(width, 128 / bits), parts = width / side;
  if (bits < 32)
    for (Value &vector : vectors)
      vector = Bits(e, vector);
  for (int64_t first = 0; first < width; first += side)
    transposeParts(e, vectors.slice(first, side));
  for (int64_t round = 1; round < parts; round *= 2) {
    SmallVector<Value> before(vectors);
    for (int64_t i = 0; i < width; ++i) {
      int64_t odd = i / (width / 2), pair = i % (width / 2) / side;
      int64_t first = 2 * pair * side + i % side;
      vectors[i] = pickLanes(
          e, before[first], before[first + side], width, [&](int64_t lane) {
            return (2 * (lane / side) + odd) * side + lane % side;
          });
    }
  }
  for (Value &vector : vectors)
    vector = e.bitcast(vector, element);
}

TransposedTile::TransposedTile(Emitter &e, Access access, Point corner,
                               const Lanes &down, const Lanes &across)
    : e(e), access(std::move(access)), corner(std::move(corner)), down(down),
      across(across), buffer(allocateOnStack(e, {down.width, across.width},
                                             this->access.getElementType())) {}

void TransposedTile::fill() const {
  SmallVector<Value> vectors;
  for (int64_t lane = 0; lane < across.width; ++lane) {
    // Spare lanes repeat the last one.
    Index column = across.count ? min(*across.count - 1, lane) : e.index(lane);
    vectors.push_back(
        access.load(e, advance(corner, across.loop, column), down));
  }
  transpose(e, vectors);
  for (int64_t row = 0; row < down.width; ++row)
    storeRow(vectors[row], e.index(row));
}

void TransposedTile::drain() const {
  SmallVector<Value> vectors;
  for (int64_t row = 0; row < down.width; ++row)
    vectors.push_back(loadRow(e.index(row)));
  transpose(e, vectors);
  for (int64_t lane = 0; lane < across.width; ++lane)
    e.when(across.count.value_or(e.index(across.width)) > lane, [&] {
      access.store(e, vectors[lane], advance(corner, across.loop, lane), down);
    });
}

Value TransposedTile::loadRow(Index row) const {
  return loadVector(e, buffer, {row, e.index(0)}, across.width);
}

void TransposedTile::storeRow(Value vector, Index row) const {
  e.store(vector, buffer, {row, e.index(0)});
}
