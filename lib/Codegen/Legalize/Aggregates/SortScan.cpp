// Sorts and scans as linalg.

#include "Expansions.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::mp;

static void requireSizes(Expander &e, Value tensor, ArrayRef<Index> sizes) {
  for (auto [own, size] : llvm::zip_equal(e.dims(tensor), sizes))
    e.require(equal(own, size), "the sizes of the operands must agree");
}

namespace {
/// A bitonic network, in the form whose every exchange sorts upward, so that
/// those beyond the end can be left out. Each of its log^2(n) / 2 steps is a
/// parallel op. It sorts positions, which also break ties.
class Sorter {
public:
  Sorter(Expander &e, tm_tensor::SortOp op)
      : e(e), op(op), sizes(e.dims(op.getOutputs()[0])),
        axis(static_cast<int64_t>(op.getDimension())) {}

  SmallVector<Value> run() {
    for (Value output : op.getOutputs().drop_front())
      requireSizes(e, output, sizes);
    Value order = map({}, e.getI64Type(), [&](Value) -> Value {
      return Bits(e.loopIndex(axis), 64);
    });
    Index unused = e.toIndex(math::CountLeadingZerosOp::create(
        e, Bits(max(sizes[axis], 1) - 1, 64)));
    order =
        e.carry(0, e.index(64) - unused, 1, order,
                [&](Index level, Value runs) { return merge(runs, level); });

    return llvm::map_to_vector(op.getOutputs(), [&](Value output) {
      return e.castTo(output.getType(),
                      map(order, getElementTypeOrSelf(output), [&](Value from) {
                        return loadAt(output, e.toIndex(from));
                      }));
    });
  }

private:
  Value map(ValueRange input, Type element, function_ref<Value(Value)> body) {
    SmallVector<AffineMap> maps(input.size() + 1,
                                e.getMultiDimIdentityMap(sizes.size()));
    return buildGeneric(e, input, e.empty(sizes, element), maps,
                        [&](ValueRange x) { return body(x[0]); })
        .getResult(0);
  }

  Value loadAt(Value tensor, Index position) {
    SmallVector<Index> at;
    for (int64_t dim = 0; dim < std::ssize(sizes); ++dim)
      at.push_back(dim == axis ? position : e.loopIndex(dim));
    return e.loadInBounds(tensor, at);
  }

  /// Merges pairs of sorted runs of `2^level` elements. The first step mirrors
  /// the second run.
  Value merge(Value runs, Index level) {
    return e.carry(0, level + 1, 1, runs, [&](Index step, Value order) {
      Index distance = e.index(1) << (level - step);
      return exchange(order,
                      e.select(equal(step, 0), distance * 2 - 1, distance));
    });
  }

  /// Orders each position `i` and `i ^ mask`.
  Value exchange(Value order, Index mask) {
    return map(order, e.getI64Type(), [&](Value own) {
      Index i = e.loopIndex(axis), partner = i ^ mask;
      partner = e.select(partner < sizes[axis], partner, i);
      Value other = loadAt(order, partner);
      // `precedes` is antisymmetric, so the two agree on whether to exchange.
      Value stays = e.compare(arith::CmpIPredicate::eq, i < partner,
                              precedes(e.toIndex(own), e.toIndex(other)));
      return e.where(stays, own, other);
    });
  }

  Value precedes(Index a, Index b) {
    SmallVector<Value> forward, backward;
    for (Value output : op.getOutputs()) {
      Value first = loadAt(output, a), second = loadAt(output, b);
      forward.append({first, second});
      backward.append({second, first});
    }
    Value mayLead = e.apply(*op.getBody(), forward);
    Value mayFollow = e.apply(*op.getBody(), backward);
    Value isTie = e.compare(arith::CmpIPredicate::eq, mayLead, mayFollow);
    return e.where(isTie, a < b, mayLead);
  }

  Expander &e;
  tm_tensor::SortOp op;
  SmallVector<Index> sizes;
  int64_t axis;
};
} // namespace

SmallVector<Value> mp::expand(Expander &e, tm_tensor::SortOp op) {
  return Sorter(e, op).run();
}

/// A reduction that also writes each of its steps.
SmallVector<Value> mp::expand(Expander &e, tm_tensor::ScanOp op) {
  Value x = op.getInputs()[0], initial = op.getOutputs()[1];
  auto axis = static_cast<int64_t>(op.getDimension());
  SmallVector<Index> sizes = e.dims(x);
  Index length = sizes[axis];
  AffineMap all = e.getMultiDimIdentityMap(sizes.size());
  SmallVector<utils::IteratorType> iterators(sizes.size(),
                                             utils::IteratorType::parallel);
  iterators[axis] = utils::IteratorType::reduction;
  requireSizes(e, op.getOutputs()[0], sizes);
  sizes.erase(sizes.begin() + axis);
  requireSizes(e, initial, sizes);

  auto step = [&](ValueRange elements) -> SmallVector<Value> {
    Value term = elements[0], total = elements[2];
    Value next = e.apply(*op.getBody(), {total, term});
    if (!op.getInclusive())
      return {total, e.where(e.loopIndex(axis) + 1 < length, next, total)};
    next = e.where(equal(e.loopIndex(axis), 0), term, next);
    return {next, next};
  };
  SmallVector<Value> results =
      buildGeneric(e, x, op.getOutputs(), {all, all, all.dropResult(axis)},
                   iterators, step)
          .getResults();
  if (op.getInclusive() && !op.getResult(1).use_empty())
    results[1] = e.choose(
        length > 1, initial.getType(), [&] { return results[1]; },
        [&] { return initial; });
  return results;
}
