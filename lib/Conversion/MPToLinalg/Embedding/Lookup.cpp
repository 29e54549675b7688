// A bag's sum is a loop inside the linalg body, so each column has its own
// accumulator and a back end can keep them all in registers:
//
//   scf.parallel over bags
//     linalg.generic over the columns d of the bag's piece of the result
//       sum = scf.for over the positions p: sum + tables[row(p) * width + d]
//       yield narrow(sum)
//
// In the blocked order, a bag longer than a block gets an outer loop over
// blocks. A bag longer than a group gets one linalg op for each group, and the
// groups' accumulators are merged as a tree in scratch memory.

#include "Lookup.h"

#include "BlockedSums.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// A bag of some twenty rows that come from memory.
constexpr int64_t kBagCost = 8192;
/// Rows are prefetched this many positions ahead, across the ends of bags.
constexpr int64_t kLookahead = 16;
/// The trees' scratch has one row for each `kPositionsPerSlot` positions, which
/// leaves a long bag a row for each of its groups. Such a bag sums
/// `kTileColumns` columns at a time, so that the scratch is no larger than the
/// indices.
constexpr int64_t kPositionsPerSlot = kGroupTerms / 2, kTileColumns = 256;

namespace {
/// Reads the table of one feature.
class TableReader {
public:
  TableReader(const Bags &bags, const Feature &feature)
      : bags(bags), e(bags.e), feature(feature),
        pitch(bags.getPitch(feature.width)) {}

  /// Where in the buffer the row of `position` starts.
  Index locate(Index position) const {
    return feature.start + bags.getRow(feature, position) * pitch;
  }

  /// A column of the row of `position`, in `acc`.
  Float read(Index position, Index column) const {
    prefetchAfter(position, column);
    Index row = locate(position);
    Value x = e.load(bags.tables, row + getOffset(column));
    return Float(e, bags.format ? dequantize(x, row, column) : x).to(bags.acc);
  }

  /// A later index may be bad, or of another table. That only wastes the hint.
  /// Each step over the columns hints at its own part of the row: a loop over
  /// the whole row in the first step measured a fifth slower.
  void prefetchAfter(Index position, Index column) const {
    Index later = min(position + kLookahead, bags.numIndices - 1);
    Index row = feature.start + loadIndex(e, bags.indices, later) * pitch;
    prefetch(e, bags.tables, row + getOffset(column));
    // The scale and the bias.
    if (bags.format)
      prefetch(e, bags.tables, row + (pitch - 1));
  }

private:
  Index getOffset(Index column) const {
    return bags.format == RowFormat::U4 ? column / 2 : column;
  }

  /// The float of `type` whose bytes, which need not be aligned, start at `at`.
  Float readFloat(FloatType type, Index at) const {
    unsigned width = type.getWidth();
    Bits bits(e, e.intConstant(e.getIntegerType(width), 0));
    for (unsigned byte = 0; byte < width / 8; ++byte)
      bits = bits | Bits(e, e.load(bags.tables, at + byte)).zeroExtend(width)
                        << 8 * byte;
    return Float(e, bits.as(type)).to(e.getF32Type());
  }

  Value dequantize(Value byte, Index row, Index column) const {
    bool isNibbles = bags.format == RowFormat::U4;
    FloatType type = isNibbles ? e.getF16Type() : e.getF32Type();
    int64_t bytes = type.getWidth() / 8;
    Index last = row + (pitch - 2 * bytes);
    Float scale = readFloat(type, last), bias = readFloat(type, last + bytes);
    Bits q = Bits(e, byte).zeroExtend(32);
    if (isNibbles)
      q = q >> (Bits(column % 2, 32) << 2) & 15;
    Value x = arith::SIToFPOp::create(e, e.getF32Type(), q);
    // An f16 times 4 bits is exact in f32, so that needs no fused instruction.
    if (isNibbles)
      return scale * x + bias;
    return math::FmaOp::create(e, scale, x, bias);
  }

  const Bags &bags;
  Emitter &e;
  const Feature &feature;
  Index pitch;
};
} // namespace

/// `otherwise` if `position` is pruned, and else what `emit` gives.
static Value unlessPruned(const Bags &bags, Index position, Value otherwise,
                          function_ref<Value()> emit) {
  return bags.e.choose(
      bags.isPruned(position), otherwise.getType(), [&] { return otherwise; },
      emit);
}

namespace {
/// Writes one bag's piece of the result.
class Pool {
public:
  Pool(const Bags &bags, const Bag &bag, Value result)
      : bags(bags), e(bags.e), bag(bag), table(bags, bag.feature),
        result(result), length(bag.end - bag.begin) {}

  /// `trees` is the scratch, or null if every sum is one chain.
  void emit(Value trees) const {
    if (!trees)
      return emitWhole(sumChain);
    // Short bags skip the loop over blocks, which slows bags of one index by
    // 10%.
    e.when(
        length <= kBlockTerms, [&] { emitWhole(sumChain); },
        [&] {
          e.when(
              length <= kGroupTerms, [&] { emitWhole(sumBlocks); },
              [&] { emitGroups(trees); });
        });
  }

private:
  using Order = Float (*)(Emitter &, Type, Index, Index, AddItem);

  Float sumColumn(Order order, Index begin, Index end, Index column) const {
    return order(e, bags.acc, begin, end, [&](Float sum, Index p) {
      return unlessPruned(bags, p, sum, [&] {
        Float x = table.read(p, column);
        if (bags.weights)
          x = Float(e, e.load(bags.weights, p)).to(bags.acc) * x;
        return sum + x;
      });
    });
  }

  /// Writes `width` columns from `first` on, given their sums.
  void write(Index first, Index width,
             function_ref<Float(Index)> getSum) const {
    Value row = buildRow(e, result,
                         {bag.sample, bag.feature.firstColumn + first}, width);
    fillRow(e, row, [&](Index d) {
      Float sum = getSum(d);
      if (Type wide = bags.getWideType(); bags.pooling == Pooling::Mean)
        sum = sum.to(wide) / Float::fromIndex(wide, max(length, 1));
      return sum.to(getElementTypeOrSelf(result));
    });
  }

  void emitWhole(Order order) const {
    write(e.index(0), bag.feature.width, [&](Index d) {
      // Consecutive bags write far apart, which no hardware prefetcher follows.
      prefetch(e, result, {bag.sample + 2, bag.feature.firstColumn + d},
               /*forWrite=*/true);
      return sumColumn(order, bag.begin, bag.end, d);
    });
  }

  void emitGroups(Value trees) const {
    GroupTree tree = {
        {ceilDiv(length, kGroupTerms)}, trees, bag.begin / kPositionsPerSlot};
    e.loop(0, bag.feature.width, kTileColumns, [&](Index first) {
      Index width = min(bag.feature.width - first, kTileColumns);
      tree.addGroups(tree.leaves, width, [&](Index group, Index d) {
        Index begin = bag.begin + group * kGroupTerms;
        return sumColumn(sumBlocks, begin, min(begin + kGroupTerms, bag.end),
                         first + d);
      });
      write(first, width, [&](Index d) {
        return Float(e, e.load(trees, {tree.firstRow, d}));
      });
    });
  }

  const Bags &bags;
  Emitter &e;
  const Bag &bag;
  TableReader table;
  Value result;
  Index length;
};
} // namespace

static void emitUnpooled(const Bags &bags, const Bag &bag, Value result) {
  Emitter &e = bags.e;
  TableReader table(bags, bag.feature);
  Type type = getElementTypeOrSelf(result);
  e.loop(bag.begin, bag.end, 1, [&](Index p) {
    Value row = buildRow(e, result, {p, e.index(0)}, bag.feature.width);
    fillRow(e, row, [&](Index d) {
      return unlessPruned(bags, p, e.floatConstant(type, 0),
                          [&] { return table.read(p, d).to(type); });
    });
  });
}

void mp::emitLookup(const Bags &bags, Value result) {
  Emitter &e = bags.e;
  bool pools = bags.pooling != Pooling::None;
  // A GPU runs a parallel loop without telling the host its length.
  if (!pools)
    parallelLoop(e, bags.getFirstPosition(), /*cost=*/512, [&](Index p) {
      Value zero = e.floatConstant(getElementTypeOrSelf(result), 0);
      fillRow(e, buildRow(e, result, {p, e.index(0)}, bags.maxWidth),
              [&](Index) { return zero; });
    });
  Value trees;
  if (pools && sumsInBlocks(bags.acc))
    trees = e.allocate(
        bags.acc, {bags.numIndices / kPositionsPerSlot, e.index(kTileColumns)});
  bags.forEachBag(kBagCost, [&](const Bag &bag) {
    if (pools)
      Pool(bags, bag, result).emit(trees);
    else
      emitUnpooled(bags, bag, result);
  });
}

void mp::emitWeightsGradient(const Bags &bags, Value result) {
  Emitter &e = bags.e;
  Type type = getElementTypeOrSelf(result);
  Value zero = e.floatConstant(type, 0);
  parallelLoop(e, bags.getFirstPosition(), /*cost=*/1,
               [&](Index p) { storeElement(e, zero, result, p); });
  bags.forEachBag(kBagCost, [&](const Bag &bag) {
    TableReader table(bags, bag.feature);
    Index width = bag.feature.width;
    Value grad =
        buildRow(e, bags.grad, {bag.sample, bag.feature.firstColumn}, width);
    e.loop(bag.begin, bag.end, 1, [&](Index p) {
      Value dot = unlessPruned(bags, p, zero, [&] {
        Value row = buildRow(e, bags.tables, table.locate(p), width);
        Value sum =
            sumRow(e, bags.acc, {grad, row}, [&](Index d, ValueRange x) {
              table.prefetchAfter(p, d);
              return bags.clampGradient(x[0]) * Float(e, x[1]).to(bags.acc);
            });
        return Float(e, sum).to(type);
      });
      storeElement(e, dot, result, p);
    });
  });
}
