// Flash attention: a loop nest with an online softmax, which never holds more
// than a tile of scores.
//
//   forall batch, heads that share their keys, block of queries
//     for each tile of keys that some of those queries see
//       s = scale * q k^T + mask                     a contraction
//       m' = max(m, s); p = exp(s - m')              a row program
//       l = l * exp(m - m') + sum(p)
//       y = y * exp(m - m') + p v                    a contraction
//       if y is not finite, redo p v without the hidden keys
//     result = y / l
//
// Tiles of keys start at multiples of one size, and hidden keys add zeros. So
// the result of a query does not depend on the queries beside it.

#include "Hidden.h"
#include "Steps.h"
#include "Transposes.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// The largest tile, in queries and keys. More queries amortize the packing of
/// the keys, but the scores should stay in L2.
constexpr int64_t kTileRows = 96, kTileKeys = 512;
/// A multiple of the height of any microkernel.
constexpr int64_t kRowMultiple = 12;
/// The most heads in a tile. More would leave threads idle when decoding.
constexpr int64_t kTileHeads = 8;
/// What a block of queries costs, for `kCostAttr`: worth a thread by itself.
constexpr int64_t kBlockCost = 1 << 18;

namespace {

class TiledAttention {
public:
  TiledAttention(Emitter &e, AttentionOp op)
      : e(e), op(op), a(op), query(lookThroughTransposes(e, a.query)),
        key(lookThroughTransposes(e, a.key)),
        value(lookThroughTransposes(e, a.value)) {
    for (int64_t dim = 0; dim < a.rank; ++dim) {
      loops.push_back(e.getAffineDimExpr(dim));
      sizes.push_back(e.dim(dim == a.getWidthDim() ? a.value : a.query, dim));
    }
    if (a.causal)
      positions = arith::ConstantOp::create(
          e, e.getI32TensorAttr(llvm::to_vector(
                 llvm::seq<int32_t>(std::max(kTileRows, kTileKeys)))));
  }

  SmallVector<Value> build() {
    AffineMap layout = chooseLayout(op.getResult());
    SmallVector<Value> results = {buildEmpty(
        e, getElementTypeOrSelf(op.getResult()), permute(layout, sizes))};
    if (op.getLogsumexp())
      results.push_back(buildEmpty(e, a.acc, ArrayRef(sizes).drop_back()));

    Index count = numBlocks * numChunks * sharedHeads;
    for (Index size : ArrayRef(sizes).take_front(a.getNumBatchDims()))
      count = count * size;
    // An empty result may have any number of rows.
    if (!op.getLogsumexp())
      count = e.select(sizes.back() > 0, count, 0);
    auto forall = scf::ForallOp::create(e, ArrayRef<OpFoldResult>(Value(count)),
                                        results, std::nullopt);
    forall->setDiscardableAttr(kCostAttr, e.getI64IntegerAttr(kBlockCost));
    markInBounds(forall);
    e.setInsertionPoint(forall.getTerminator());
    buildBlock(forall, layout);
    e.setInsertionPointAfter(forall);

    results = forall.getResults();
    results.front() = restoreLayout(e, results.front(), layout, op.getResult());
    return results;
  }

private:
  /// The rows that a task covers in the query, and its head in the key.
  struct Block {
    SmallVector<Extent> rows, head;
  };

  Block locate(Index task) {
    auto take = [&](Index size) {
      Index part = task % max(size, 1);
      task = task / max(size, 1);
      return part;
    };
    Index one = e.index(1);
    // The last block of a causal head is the longest, so it starts first.
    Index first = (numBlocks - 1 - take(numBlocks)) * blockQueries;
    Block block;
    block.rows.push_back({first, clip(numQueries, first, blockQueries)});
    if (a.hasHeads()) {
      Index member = take(numChunks) * chunkHeads;
      block.head.push_back({take(sharedHeads), one});
      block.rows.push_back({block.head.back().first * group + member,
                            clip(group, member, chunkHeads)});
    }
    for (int64_t dim = a.getNumBatchDims() - 1; dim >= 0; --dim) {
      block.rows.push_back({take(sizes[dim]), one});
      block.head.push_back(block.rows.back());
    }
    std::ranges::reverse(block.rows);
    std::ranges::reverse(block.head);
    return block;
  }

  Index chooseBlockQueries() {
    Index rows = e.index(kTileRows);
    // A causal block wastes a triangle of scores, and with fewer keys that is a
    // larger share of its work.
    if (a.causal)
      rows = min(roundUp(numKeys / 16 + 2 * kRowMultiple, kRowMultiple), rows);
    // Provably above zero, so that dividing by it needs no guard.
    Index most = max(rows / chunkHeads, 1);
    Index even = ceilDiv(numQueries, max(ceilDiv(numQueries, most), 1));
    return max(min(min(roundUp(even, kRowMultiple), most), numQueries), 1);
  }

  /// The size of the piece at `first`, a multiple of `step`, of `size`. It is a
  /// number if every piece is whole.
  static Index clip(Index size, Index first, Index step) {
    std::optional<int64_t> known = step.getConstant();
    if (known && size.getConstant() && *size.getConstant() % *known == 0)
      return step;
    return min(size - first, step);
  }

  static SmallVector<Extent> with(ArrayRef<Extent> leading,
                                  ArrayRef<Extent> trailing) {
    return llvm::to_vector(llvm::concat<const Extent>(leading, trailing));
  }

  /// A head of the key or the value, whose rows and columns are these loops.
  Operand readHead(const Transposed &source, const Block &block, Extent keys,
                   Index width, AffineExpr row, AffineExpr column) {
    SmallVector<AffineExpr> position(a.rank, e.getAffineConstantExpr(0));
    position[a.getLengthDim()] = row;
    position[a.getWidthDim()] = column;
    return source.read(e, with(block.head, {keys, {e.index(0), width}}),
                       position);
  }

  Value buildScores(AttentionSteps &steps, const Block &block, Extent keys) {
    Extent queries = block.rows.back();
    Operand own =
        query.read(e, with(block.rows, {{e.index(0), headDim}}), summedLoops());
    Value products = steps.multiply(
        own, readHead(key, block, keys, headDim, loops.back(), summed),
        steps.getScoreSizes());
    if (!a.causal)
      return steps.buildScores(products, {});
    auto count = [&](Index size) {
      return buildSlice(e, positions, {{e.index(0), size}});
    };
    // Counted from the tile's corner, positions are small.
    Index limit = min(queries.first + offset - keys.first, kTileKeys);
    return steps.buildScores(products,
                             {count(queries.size), count(keys.size),
                              e.convertInteger(limit, e.getI32Type())});
  }

  /// Updates the running maximum and the two accumulators with one more tile.
  SmallVector<Value> buildTile(const Block &block, Extent keys,
                               ValueRange before) {
    AttentionSteps steps(e, a, scale, with(block.rows, keys));
    Value scores = buildScores(steps, block, keys);
    Value own = steps.buildMax(scores);
    auto getGreater = [&](ValueRange x) {
      return arith::MaxNumFOp::create(e, x[0], x[1]);
    };
    Value greatest = steps.map({own, before[0]}, getGreater);
    Value weights = steps.buildExp(scores, greatest);
    Value shrink = steps.buildExp(before[0], greatest);
    auto accumulate = [&](ValueRange x) {
      return Float(e, x[2]) * x[1] + x[0];
    };
    Value total =
        steps.update(before[1], {steps.buildSum(weights), shrink}, accumulate);
    // Stock bufferization wants all that a loop carries updated in place, and
    // only now is the old maximum no longer needed.
    greatest = steps.update(before[0], own, getGreater);
    Operand values =
        readHead(value, block, keys, sizes.back(), summed, loops.back());
    PairProduct product = {.steps = steps,
                           .weights = {weights, summedLoops()},
                           .rhs = values,
                           .group = e.index(1),
                           .sumsQueries = false,
                           .extras = {shrink, before[2]},
                           .finish = accumulate,
                           .isOneGroup = kTileKeys <= kGroupTerms};
    return {greatest, total, addValues(product, block, keys)};
  }

  /// `y * shrink + p v`, in the place of `y`.
  Value addValues(const PairProduct &product, const Block &block, Extent keys) {
    AttentionSteps &steps = product.steps;
    Value shrink = product.extras[0], y = product.extras[1];
    SmallVector<Index> shape(steps.getRowSizes());
    shape.push_back(sizes.back());
    Value mixed = steps.multiply(product.weights, product.rhs, shape);
    if (!steps.mayHide())
      return steps.update(y, {mixed, shrink}, product.finish);
    Value accumulators = steps.update(buildEmpty(e, a.acc, e.dims(y)),
                                      {mixed, shrink, y}, product.finish);

    // All rows of a tile read the same values, so checking the first is enough.
    SmallVector<Extent> row(a.rank, {e.index(0), e.index(1)});
    // Below the diagonal, only a mask hides keys.
    Index lastSeen = block.rows.back().first + offset;
    row.back().size =
        steps.hasBooleanMask()
            ? sizes.back()
            : e.select(keys.first + keys.size - 1 > lastSeen, sizes.back(), 0);
    Value first = buildSlice(e, accumulators, row);
    Value zero = steps.fill(SmallVector<Index>(a.rank - 1, e.index(1)), 0);
    Value probe = steps.reduce(
        first, zero, [&](ValueRange x) { return Float(e, x[1]) + x[0]; });
    return bufferization::MaterializeInDestinationOp::create(
               e, redoIfNotFinite(e, product, accumulators, probe), y)
        .getResult();
  }

  void buildBlock(scf::ForallOp forall, AffineMap layout) {
    Block block = locate(e.index(forall.getInductionVar(0)));
    Extent queries = block.rows.back();
    Index end = a.causal ? min(queries.first + queries.size + offset, numKeys)
                         : numKeys;
    SmallVector<Extent> own = with(block.rows, {{e.index(0), sizes.back()}});
    auto shape = llvm::map_to_vector(own, std::mem_fn(&Extent::size));
    AttentionSteps steps(e, a, scale, own);
    SmallVector<Value> state = {steps.buildLeast(),
                                steps.fill(steps.getRowSizes(), 0),
                                steps.fill(shape, 0)};
    state = e.loop(0, end, kTileKeys, state, [&](Index j, ValueRange before) {
      return buildTile(block, {j, clip(end, j, e.index(kTileKeys))}, before);
    });

    Value init = buildEmpty(e, getElementTypeOrSelf(op.getResult()),
                            permute(layout, shape));
    insertInParallel(e, forall, 0,
                     steps.buildQuotient(state[2], state[1], init, layout),
                     permute(layout, own));
    if (op.getLogsumexp())
      insertInParallel(e, forall, 1, steps.buildLogSumExp(state[0], state[1]),
                       block.rows);
  }

  /// Where a product reads its left operand.
  SmallVector<AffineExpr> summedLoops() const {
    SmallVector<AffineExpr> position = loops;
    position.back() = summed;
    return position;
  }

  Emitter &e;
  AttentionOp op;
  AttentionOperands a;
  Transposed query, key, value;
  /// One for each dimension of the result.
  SmallVector<AffineExpr> loops;
  SmallVector<Index> sizes;
  AffineExpr summed = e.getAffineDimExpr(a.rank);
  /// 0, 1, ... as far as a tile reaches.
  Value positions;

  Value scale = AttentionSteps::buildScale(e, a);
  Index offset = AttentionSteps::buildOffset(e, a);
  Index headDim = e.dim(a.query, a.getWidthDim());
  Index numQueries = e.dim(a.query, a.getLengthDim());
  Index numKeys = e.dim(a.key, a.getLengthDim());
  Index sharedHeads = a.hasHeads() ? e.dim(a.key, a.getHeadDim()) : e.index(1);
  /// For GQA: the query heads that share one head of the key. They are rows of
  /// one tile, so that a single query reads each key once.
  Index group = a.hasHeads()
                    ? e.dim(a.query, a.getHeadDim()) / max(sharedHeads, 1)
                    : e.index(1);
  Index chunkHeads = max(min(group, kTileHeads), 1);
  Index numChunks = ceilDiv(group, chunkHeads);
  Index blockQueries = chooseBlockQueries();
  Index numBlocks = ceilDiv(numQueries, blockQueries);
};

} // namespace

SmallVector<Value> mp::buildTiled(Emitter &e, AttentionOp op) {
  return TiledAttention(e, op).build();
}
