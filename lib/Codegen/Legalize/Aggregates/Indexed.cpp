// Gathers and scatters, whose positions are data.
//
// A gather is a linalg op that reads with `tensor.extract`. A scatter is a loop
// over its updates in row-major order, so that indices which repeat have one
// meaning; the elements of one update are a linalg op.

#include "Expansions.h"

#include "../RankReducingSlices.h"

using namespace mlir;
using namespace mlir::mp;

static int64_t getRank(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getRank();
}

/// For each dimension of `whole`, the dimension of `slices` that runs along it,
/// or -1 if it is `indexed`. `slices` may keep those with a size of 1.
static SmallVector<int64_t> matchSliceDims(Value whole, Value slices,
                                           Value indices,
                                           ArrayRef<int64_t> indexed) {
  int64_t next = getRank(indices) - 1;
  bool keepsAll = getRank(slices) == next + getRank(whole);
  SmallVector<int64_t> dims;
  for (int64_t dim = 0; dim < getRank(whole); ++dim) {
    bool isIndexed = llvm::is_contained(indexed, dim);
    dims.push_back(isIndexed ? -1 : next);
    next += !isIndexed || keepsAll;
  }
  return dims;
}

static void requireIndex(Expander &e, Value isInBounds, int64_t dim) {
  e.require(isInBounds, "an index is out of bounds in dimension " + Twine(dim));
}

Value mp::expand(Expander &e, tensor::GatherOp op) {
  Value source = op.getSource(), indices = op.getIndices();
  int64_t rank = op.getType().getRank(), batchRank = getRank(indices) - 1;
  SmallVector<int64_t> along =
      matchSliceDims(source, op, indices, op.getGatherDims());
  SmallVector<Index> limits = e.dims(source), sizes(rank, e.index(1));
  for (int64_t dim = 0; dim < batchRank; ++dim)
    sizes[dim] = e.dim(indices, dim);
  for (auto [dim, limit] : llvm::zip_equal(along, limits))
    if (dim >= 0)
      sizes[dim] = limit;

  // Each coordinate is an input.
  AffineMap all = e.getMultiDimIdentityMap(rank);
  SmallVector<Value> inputs(op.getGatherDims().size(), indices);
  SmallVector<AffineMap> maps;
  for (int64_t k = 0; k < std::ssize(inputs); ++k)
    maps.push_back(all.getSliceMap(0, batchRank)
                       .insertResult(e.getAffineConstantExpr(k), batchRank));
  maps.push_back(all);
  auto read = [&](ValueRange coordinates) {
    auto at = llvm::map_to_vector(along, [&](int64_t loop) {
      return loop < 0 ? e.index(0) : e.loopIndex(loop);
    });
    for (auto [dim, coordinate] : llvm::zip(op.getGatherDims(), coordinates)) {
      at[dim] = e.toIndex(coordinate);
      requireIndex(e, isBelowUnsigned(at[dim], limits[dim]), dim);
    }
    return e.loadInBounds(source, at);
  };
  Value empty = e.empty(sizes, op.getType().getElementType());
  return e.castTo(op.getType(),
                  buildGeneric(e, inputs, empty, maps, read).getResult(0));
}

namespace {
class Scatter {
public:
  /// Coordinate `k` of an index is where an update starts in dimension
  /// `indexed[k]` of the destination. `along` gives, for each of those
  /// dimensions, the one of `updates` that runs along it, or -1. Without a
  /// `combiner`, an update replaces the old elements.
  Scatter(Expander &e, Value updates, Value indices, ArrayRef<int64_t> indexed,
          ArrayRef<int64_t> along, Block *combiner)
      : e(e), updates(updates), indices(indices), indexed(indexed),
        along(along), combiner(combiner) {}

  Value into(Value dest) {
    limits = e.dims(dest);
    for (int64_t dim = 0; dim < getRank(indices) - 1; ++dim)
      e.require(equal(e.dim(updates, dim), e.dim(indices, dim)),
                "there must be as many updates as indices");
    for (auto [dim, limit] : llvm::zip_equal(along, limits)) {
      window.push_back(dim < 0 ? e.index(1) : e.dim(updates, dim));
      if (dim >= 0)
        e.require(window.back() <= limit,
                  "an update must be no larger than the destination");
    }
    if (isOneElement() && getRank(indices) > 1)
      emitRemark(e.getLoc(),
                 "this scatter runs as plain loops on one thread: its updates "
                 "are single elements, and take effect in order");
    return loop(dest, {});
  }

private:
  bool isOneElement() const {
    return llvm::all_of(window,
                        [](Index size) { return size.getConstant() == 1; });
  }

  Value loop(Value dest, SmallVector<Index> batch) {
    if (std::ssize(batch) == getRank(indices) - 1)
      return update(dest, batch);
    batch.push_back(e.dim(indices, std::ssize(batch)));
    return e.carry(0, batch.back(), 1, dest, [&](Index i, Value carried) {
      batch.back() = i;
      return loop(carried, batch);
    });
  }

  Value update(Value dest, ArrayRef<Index> batch) {
    SmallVector<Index> to(limits.size(), e.index(0)), from(batch);
    for (auto [k, dim] : llvm::enumerate(indexed)) {
      SmallVector<Index> at(batch);
      at.push_back(e.index(static_cast<int64_t>(k)));
      to[dim] = e.toIndex(e.loadInBounds(indices, at));
      requireIndex(e, isBelowUnsigned(to[dim], limits[dim] - window[dim] + 1),
                   dim);
    }
    from.resize(getRank(updates), e.index(0));
    return isOneElement() ? updateElement(dest, from, to)
                          : updateSlice(dest, from, to);
  }

  Value updateElement(Value dest, ArrayRef<Index> from, ArrayRef<Index> to) {
    Value element = e.loadInBounds(updates, from);
    if (combiner)
      element = e.apply(*combiner, {element, e.loadInBounds(dest, to)});
    return tensor::InsertOp::create(e, element, dest, toValues(to));
  }

  Value updateSlice(Value dest, ArrayRef<Index> from, ArrayRef<Index> to) {
    SmallVector<Index> kept, sizes(from.size(), e.index(1));
    for (auto [dim, size] : llvm::zip_equal(along, window))
      if (dim >= 0)
        kept.push_back(sizes[dim] = size);
    auto type = RankedTensorType::get(
        decomposeMixedValues(toFolded(kept)).first, getElementTypeOrSelf(dest));
    auto ones = [&](size_t count) {
      return SmallVector<OpFoldResult>(count, e.getIndexAttr(1));
    };
    SmallVector<Operation *> slices;
    auto extract = [&](Value whole, ArrayRef<Index> at,
                       ArrayRef<Index> extent) -> Value {
      slices.push_back(tensor::ExtractSliceOp::create(
          e, type, whole, toFolded(at), toFolded(extent), ones(at.size())));
      return slices.back()->getResult(0);
    };

    Value part = extract(updates, from, sizes);
    if (combiner) {
      AffineMap same = e.getMultiDimIdentityMap(kept.size());
      part = buildGeneric(e, part, extract(dest, to, window), {same, same},
                          [&](ValueRange x) { return e.apply(*combiner, x); })
                 .getResult(0);
    }
    slices.push_back(tensor::InsertSliceOp::create(
        e, part, dest, toFolded(to), toFolded(window), ones(to.size())));
    llvm::for_each(slices, splitRankReduction);
    return slices.back()->getResult(0);
  }

  Expander &e;
  Value updates, indices;
  ArrayRef<int64_t> indexed, along;
  Block *combiner;
  /// The sizes of the destination, and of an update in it.
  SmallVector<Index> limits, window;
};
} // namespace

Value mp::expand(Expander &e, tensor::ScatterOp op) {
  SmallVector<int64_t> along = matchSliceDims(
      op.getDest(), op.getSource(), op.getIndices(), op.getScatterDims());
  for (auto [dim, own] : llvm::enumerate(along))
    if (own >= 0)
      e.require(equal(e.dim(op.getSource(), own), e.dim(op.getDest(), dim)),
                "an update must have the destination's size in dimension " +
                    Twine(dim));
  return e.castTo(op.getType(), Scatter(e, op.getSource(), op.getIndices(),
                                        op.getScatterDims(), along, nullptr)
                                    .into(op.getDest()));
}

Value mp::expand(Expander &e, tm_tensor::ScatterOp op) {
  Value dest = op.getOutputs()[0];
  int64_t windowRank = getRank(op.getUpdates()) - 1;
  SmallVector<int64_t> along(getRank(dest) - windowRank, -1);
  llvm::append_range(along, llvm::seq<int64_t>(1, windowRank + 1));
  return Scatter(e, op.getUpdates(), op.getIndices(), op.getDimensionMap(),
                 along, op.getBody())
      .into(dest);
}
