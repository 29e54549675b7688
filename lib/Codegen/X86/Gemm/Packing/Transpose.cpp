#include "Transpose.h"

#include "../../Generic/Tile.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

/// Bytes are moved as 16-bit integers. A square of them would be taller than
/// the padding of scratch memory, and take every register.
static int64_t getMovedBits(const GemmOperand &source) {
  return std::max<int64_t>(source.getElementBits(), 16);
}

/// x86 interleaves cheaply only inside each 128-bit part of a register.
static int64_t getPartLanes(const GemmOperand &source) {
  return 128 / getMovedBits(source);
}

static Value concatenate(Emitter &e, ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors.front();
  Value low = concatenate(e, vectors.take_front(vectors.size() / 2));
  Value high = concatenate(e, vectors.drop_front(vectors.size() / 2));
  return vector::ShuffleOp::create(
      e, low, high, llvm::to_vector(llvm::seq(2 * countLanes(low))));
}

/// Of the parts of `side` lanes in all `vectors`, every other from `first` on.
static Value takeAlternateParts(Emitter &e, ArrayRef<Value> vectors,
                                int64_t side, int64_t first) {
  size_t half = llvm::divideCeil(vectors.size(), 2);
  Value low = concatenate(e, vectors.take_front(half));
  Value high = concatenate(e, vectors.take_back(half));
  int64_t width = std::ssize(vectors) * countLanes(vectors[0]) / 2;
  return pickLanes(e, low, high, width, [&](int64_t i) {
    return (2 * (i / side) + first) * side + i % side;
  });
}

int64_t TransposedColumns::getHeight(const GemmOperand &source) {
  return 2 * getPartLanes(source);
}

int64_t TransposedColumns::getWidth(const GemmOperand &source, int64_t lanes) {
  return std::max(getPartLanes(source), lanes);
}

TransposedColumns::TransposedColumns(Emitter &e, const GemmOperand &source,
                                     unsigned down, unsigned across,
                                     int64_t lanes, const Point &origin,
                                     Index first, std::optional<Index> limit)
    : e(e), source(source), down(down), lanes(lanes) {
  for (int64_t i = 0; i < getWidth(source, lanes); ++i)
    starts.push_back(advance(origin, across,
                             limit ? min(first + i, *limit - 1) : first + i));
}

void TransposedColumns::load(
    Index row, std::optional<Index> count,
    function_ref<void(int64_t, int64_t, Value)> use) const {
  int64_t side = getPartLanes(source);
  int64_t height = getHeight(source), width = std::ssize(starts);
  Type element = source.getElementType();
  int64_t bits = source.getElementBits();
  auto toMoved = [&](Value vector) -> Value {
    return bits > 16 ? vector : Value(Bits(e, vector).signExtend(16));
  };
  auto toElements = [&](Value vector) {
    return bits > 16 ? vector : Bits(e, vector).truncate(bits).as(element);
  };

  SmallVector<Value> vectors;
  for (const Point &start : starts)
    vectors.push_back(toMoved(
        source.load(e, advance(start, down, row), {down, height, count})));
  // A register of 512 bits takes two squares' rows, the second straight from
  // memory, which halves the shuffles.
  if (width > side &&
      lanes * source.getDot().getAccType().getElementTypeBitWidth() >= 512) {
    SmallVector<Value> joined;
    for (int64_t i = 0; i < width; ++i)
      if (i / side % 2 == 0)
        joined.push_back(concatenate(e, {vectors[i], vectors[i + side]}));
    vectors = joined;
  }
  for (int64_t first = 0; first < std::ssize(vectors); first += side)
    transposeParts(e, MutableArrayRef(vectors).slice(first, side));
  // One register may hold two whole rows. LLVM would spend three shuffles on
  // taking them apart.
  bool holdsRows = std::ssize(vectors) == side && width > side;
  if (holdsRows)
    for (Value &vector : vectors)
      vector = source.getDot().hide(
          e, concatenate(e, {takeAlternateParts(e, vector, side, 0),
                             takeAlternateParts(e, vector, side, 1)}));
  for (int64_t i = 0; i < height; ++i) {
    SmallVector<Value> registers;
    for (int64_t first = 0; first < std::ssize(vectors); first += side)
      registers.push_back(vectors[first + i % side]);
    Value whole = holdsRows ? slice(e, registers[0], i / side * width, width)
                            : takeAlternateParts(e, registers, side, i / side);
    for (int64_t first = 0; first < width; first += lanes)
      use(i, first, toElements(slice(e, whole, first, lanes)));
  }
}
