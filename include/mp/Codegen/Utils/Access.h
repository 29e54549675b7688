// Vector reads and writes of a memref through an indexing map.

#ifndef MP_CODEGEN_UTILS_ACCESS_H
#define MP_CODEGEN_UTILS_ACCESS_H

#include "mp/Support/Linalg.h"

namespace mlir::mp {

inline constexpr int64_t kCacheLineBits = 512;

/// Fills a member until the code that emits its value has run.
inline Index unset(Emitter &e) { return e.index(OpFoldResult()); }

/// A value for each loop of a kernel.
using Point = SmallVector<Index>;

/// `point`, `distance` further along `loop`.
Point advance(Point point, unsigned loop, IndexLike distance);

/// Loops that count together as one.
struct LoopGroup {
  /// `getSize` gives the size of each of `loops`.
  LoopGroup(Emitter &e, ArrayRef<unsigned> loops,
            function_ref<Index(unsigned)> getSize);

  /// Sets these loops of `point` to iteration `flat` of the group.
  Point place(Point point, Index flat) const;

  SmallVector<unsigned> loops;
  SmallVector<Index> sizes;
  /// The product of `sizes`.
  Index size;
};

/// Consecutive iterations of one loop, as the lanes of a vector.
struct Lanes {
  unsigned loop;
  int64_t width;
  /// How many lanes exist, at an edge. No other lane touches memory.
  std::optional<Index> count = std::nullopt;
};

class Access {
public:
  Access(Value memref, AffineMap map, ValueRange symbols = {})
      : memref(memref), map(map), symbols(symbols) {}
  /// An operand of a linalg op.
  explicit Access(OpOperand &operand);

  Value getMemRef() const { return memref; }
  AffineMap getMap() const { return map; }
  Type getElementType() const;
  int64_t getElementBits() const;

  bool variesAlong(unsigned loop) const { return map.isFunctionOfDim(loop); }
  /// Whether consecutive iterations of `loop` are neighbours in memory.
  bool isContiguousAlong(unsigned loop) const;
  /// Whether, moreover, `loop` alone indexes the last dimension. This is what
  /// decides a layout or an alignment: a window `x[n + k]` is contiguous along
  /// two loops, and its vectors start anywhere.
  bool isInnermost(unsigned loop) const;
  /// Whether they are so few elements apart, either way, that whole vectors are
  /// loaded and shuffled.
  bool isDenseAlong(unsigned loop) const;

  /// The memory from the element at `point` on, as one dimension.
  Value viewFrom(Emitter &e, const Point &point) const;

  SmallVector<Value> getIndices(Emitter &e, ArrayRef<Index> point) const;

  Value loadScalar(Emitter &e, const Point &point) const;
  void storeScalar(Emitter &e, Value scalar, const Point &point) const;
  /// Any loop may be the lanes, but only one along which the access is
  /// dense or invariant is fast.
  Value load(Emitter &e, const Point &point, const Lanes &lanes) const;
  void store(Emitter &e, Value vector, const Point &point,
             const Lanes &lanes) const;

  /// `point` may be out of bounds.
  void prefetch(Emitter &e, const Point &point, bool forWrite = false) const;

private:
  /// The elements from one iteration of `loop` to the next, if that is static.
  std::optional<int64_t> getStride(unsigned loop) const;
  Value loadDense(Emitter &e, const Point &point, const Lanes &lanes) const;

  Value memref;
  AffineMap map;
  SmallVector<Value> symbols;
};

/// What `expr` grows by with each iteration of `loop`, if that is a constant.
std::optional<int64_t> getCoefficient(AffineExpr expr, unsigned loop);

/// Emits the loads and the body of one iteration, and returns their copies.
IRMapping emitIteration(Emitter &e, linalg::LinalgOp op, const Point &point);
/// The same, without loading the elements that `copies` has already, and for
/// the `wanted` ops alone.
void emitIteration(Emitter &e, linalg::LinalgOp op, const Point &point,
                   IRMapping &copies,
                   function_ref<bool(Operation &)> wanted = nullptr);

/// Emits the scalar `op` on `operands`, which are vectors of `width` lanes.
ResultRange cloneOnVectors(Emitter &e, Operation &op, ValueRange operands,
                           int64_t width);

/// The vector of `width` lanes for `scalar`, which `vectors` remembers. Where
/// `getLeaf` gives null, the op that defines a scalar is emitted on vectors.
Value vectorize(Emitter &e, Value scalar, int64_t width, IRMapping &vectors,
                function_ref<Value(Value)> getLeaf);

/// Emits `body` with a vector of `lanes` in place of each scalar, and returns
/// what it yields.
Value emitOnVectors(Emitter &e, Block &body, ValueRange arguments,
                    int64_t lanes);

/// Adds integers or floats.
Value add(Emitter &e, Value a, Value b);

Value loadVector(Emitter &e, Value memref, ArrayRef<Index> position,
                 int64_t width);

/// A vector of i1 whose first `count` lanes are set.
Value buildMask(Emitter &e, int64_t width, Index count);

int64_t countLanes(Value vector);

/// The same bits, as more or fewer lanes of `element`.
Value bitcastLanes(Emitter &e, Value vector, Type element);

/// A vector whose lane i is lane `getSource(i)` of `a` followed by `b`.
Value pickLanes(Emitter &e, Value a, Value b, int64_t width,
                function_ref<int64_t(int64_t)> getSource);

/// The `width` lanes of `vector` from `first` on.
Value slice(Emitter &e, Value vector, int64_t first, int64_t width);

/// Combines the elements of a vector, in a fixed tree.
Value reduceVector(Emitter &e, Value vector,
                   function_ref<Value(Value, Value)> combine);

/// A vector with `scalar` in each of `width` lanes.
Value broadcast(Emitter &e, Value scalar, int64_t width);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_ACCESS_H
