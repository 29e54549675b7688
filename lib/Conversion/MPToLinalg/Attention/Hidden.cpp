#include "Hidden.h"

#include "Transposes.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/SumTree.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// What redoing a row costs, for `kCostAttr`.
constexpr int64_t kRowCost = 1 << 16;

static Value isFinite(Emitter &e, Value x) {
  x = e.convertFloat(x, getRealType(x.getType()));
  Value magnitude = math::AbsFOp::create(e, x);
  return e.compare(arith::CmpFPredicate::OLT, magnitude,
                   e.floatConstant(x.getType(), INFINITY));
}

/// The position of element `flat` in a tensor of `sizes`.
static SmallVector<Index> locate(Index flat, ArrayRef<Index> sizes) {
  SmallVector<Index> position(sizes);
  for (Index &part : llvm::reverse(position)) {
    Index size = max(part, 1);
    part = flat % size;
    flat = flat / size;
  }
  return position;
}

static Index countElements(Emitter &e, ArrayRef<Index> sizes) {
  Index count = e.index(1);
  for (Index size : sizes)
    count = count * size;
  return count;
}

static SmallVector<Index> with(ArrayRef<Index> leading, Index last) {
  SmallVector<Index> all(leading);
  all.push_back(last);
  return all;
}

namespace {

/// The scalar terms of one row of a product.
class RowTerms {
public:
  RowTerms(Emitter &e, const PairProduct &product, ArrayRef<Index> row)
      : e(e), product(product), row(row), rhsRow(row) {
    if (row.size() > 1)
      rhsRow.end()[-2] = row.end()[-2] / product.group;
  }

  Index getK() const {
    return product.steps.getScoreSizes().end()[product.sumsQueries ? -2 : -1];
  }

  Value isSeen(Index k) const {
    SmallVector<Index> pair = with(row, k);
    if (product.sumsQueries)
      std::swap(pair.end()[-2], pair.end()[-1]);
    return product.steps.buildIsSeen(pair);
  }

  Value getWeight(Index k) const {
    return buildElement(e, product.weights, with(with(row, e.index(0)), k));
  }

  /// An element of a tensor that has the heads of `rhs`.
  Value read(const Operand &tensor, Index k, Index column) const {
    return buildElement(e, tensor, with(with(rhsRow, column), k));
  }

  Value finish(Value sum, Index column) const {
    SmallVector<Value> elements = {sum};
    for (Value extra : product.extras)
      elements.push_back(
          buildElement(e, readInPlace(extra), with(row, column)));
    return product.finish(elements);
  }

private:
  Emitter &e;
  const PairProduct &product;
  SmallVector<Index> row, rhsRow;
};

/// Sums the terms that are seen in the blocked order, for all columns at once.
/// The accumulators are the rows of a stack.
class SeenSums {
public:
  SeenSums(Emitter &e, const PairProduct &product, const RowTerms &terms,
           Index columns)
      : e(e), product(product), terms(terms), columns(columns) {}

  /// The sums end up in the first row.
  Value build() {
    SumTree tree{product.isOneGroup ? e.index(1)
                                    : max(ceilDiv(sizeK, kGroupTerms), 1)};
    Value stack = product.steps.fill({tree.countSlots() + 1, columns}, 0);
    auto addGroup = [&](Index group, Value sums) {
      Index top = SumTree::getSlot(group), first = group * kGroupTerms;
      Index blocks = ceilDiv(min(sizeK - first, kGroupTerms), kBlockTerms);
      sums = e.carry(0, blocks, 1, sums, [&](Index block, Value before) {
        return pop(addBlock(before, top + 1, first + block * kBlockTerms),
                   top + 1);
      });
      return e.carry(
          0, tree.countMerges(group), 1, sums,
          [&](Index done, Value before) { return pop(before, top - done); });
    };
    return e.carry(0, tree.leaves, 1, stack, addGroup);
  }

  Value get(Value stack, Index slot, Index column) {
    return e.load(stack, {slot, column});
  }

private:
  Value set(Value stack, Index slot, Index column, Value sum) {
    return tensor::InsertOp::create(e, sum, stack, toValues({slot, column}));
  }

  Value addBlock(Value stack, Index slot, Index first) {
    auto addTerm = [&](Index step, Value accumulators) {
      Index k = first + step;
      Value weight = terms.getWeight(k);
      return e.carry(0, e.select(terms.isSeen(k), columns, 0), 1, accumulators,
                     [&](Index c, Value before) {
                       Value sum = get(before, slot, c);
                       sum = buildMultiplyAdd(e, sum, weight,
                                              terms.read(product.rhs, k, c));
                       return set(before, slot, c, sum);
                     });
    };
    return e.carry(0, min(sizeK - first, kBlockTerms), 1, stack, addTerm);
  }

  /// Adds a slot to the one below, and leaves zeros in it.
  Value pop(Value stack, Index slot) {
    return e.carry(0, columns, 1, stack, [&](Index c, Value before) {
      Value below = get(before, slot - 1, c);
      Value sum = arith::AddFOp::create(e, below, get(before, slot, c));
      Value after = set(before, slot - 1, c, sum);
      return set(after, slot, c, e.floatConstant(sum.getType(), 0));
    });
  }

  Emitter &e;
  const PairProduct &product;
  const RowTerms &terms;
  Index columns, sizeK = terms.getK();
};

} // namespace

/// One row of the result, whose elements have `type`.
static Value redoRow(Emitter &e, const PairProduct &product,
                     ArrayRef<Index> row, Index columns, Type type) {
  RowTerms terms(e, product, row);
  SeenSums sums(e, product, terms, columns);
  Value stack = sums.build();
  return e.carry(0, columns, 1, buildEmpty(e, type, columns),
                 [&](Index c, Value before) -> Value {
                   Value sum = sums.get(stack, e.index(0), c);
                   return tensor::InsertOp::create(e, terms.finish(sum, c),
                                                   before, Value(c));
                 });
}

static Value areFirstRowsFinite(Emitter &e, Value tensor) {
  SmallVector<Index> rows = e.dims(tensor);
  Index columns = rows.pop_back_val();
  if (!rows.empty())
    rows.back() = min(rows.back(), 1);
  // Rows without elements may be of any number.
  Index count = e.select(columns > 0, countElements(e, rows), 0);
  Value yes = e.boolConstant(true);
  Value all = e.carry(0, count, 1, yes, [&](Index flat, Value soFar) {
    SmallVector<Index> row = locate(flat, rows);
    return e.carry(0, columns, 1, soFar, [&](Index c, Value before) {
      Value x = e.load(tensor, with(row, c));
      return e.both(before, isFinite(e, x));
    });
  });
  markInBounds(all.getDefiningOp());
  return all;
}

Value mp::redoIfNotFinite(Emitter &e, const PairProduct &product, Value result,
                          Value probe) {
  if (isStaticallyEmpty(result))
    return result;
  SmallVector<Index> rows = e.dims(result);
  Index columns = rows.pop_back_val();
  Value isSound = areFirstRowsFinite(e, probe);
  Value count = e.select(isSound, 0, countElements(e, rows));
  auto forall = scf::ForallOp::create(e, ArrayRef<OpFoldResult>(count), result,
                                      std::nullopt);
  // Inside a tile, the enclosing loop is already parallel.
  if (!forall->getParentOfType<scf::ForallOp>()) {
    forall->setDiscardableAttr(kCostAttr, e.getI64IntegerAttr(kRowCost));
    markInBounds(forall);
  }

  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPoint(forall.getTerminator());
  SmallVector<Index> row = locate(e.index(forall.getInductionVar(0)), rows);
  Value redone =
      redoRow(e, product, row, columns, getElementTypeOrSelf(result));
  SmallVector<Extent> extents;
  for (Index first : row)
    extents.push_back({first, e.index(1)});
  extents.push_back({e.index(0), columns});
  insertInParallel(e, forall, 0, redone, extents);
  return forall.getResult(0);
}

Value mp::buildFinite(Emitter &e, AttentionSteps &steps, Value rhs,
                      Value isNeeded) {
  Type type = getElementTypeOrSelf(rhs);
  Value keepsAll = e.negate(isNeeded);
  return steps.update(buildEmpty(e, type, e.dims(rhs)), rhs,
                      [&](ValueRange x) -> Value {
                        Value isKept = e.either(isFinite(e, x[0]), keepsAll);
                        return e.where(isKept, x[0], e.floatConstant(type, 0));
                      });
}

/// A row of zeros times `rhs`: NaN for each column that is not all finite.
/// A contraction reads narrow rows faster than a reduction does. Unless
/// `isNeeded`, there are no columns.
static Value probeColumns(Emitter &e, const PairProduct &product,
                          Value isNeeded) {
  Operand rhs = product.rhs;
  size_t rank = rhs.position.size();
  SmallVector<Index> sizes(rank + 1, e.index(1));
  SmallVector<Extent> extents;
  for (auto [dim, expr] : llvm::enumerate(rhs.position)) {
    size_t loop = cast<AffineDimExpr>(expr).getPosition();
    sizes[loop] = e.dim(rhs.value, dim);
    if (loop == rank - 1)
      sizes[loop] = e.select(isNeeded, sizes[loop], 0);
    extents.push_back({e.index(0), sizes[loop]});
  }
  if (!matchPattern(isNeeded, m_One())) {
    rhs.value = buildSlice(e, rhs.value, extents);
    markInBounds(rhs.value.getDefiningOp());
  }
  Operand zeros = {product.steps.fill(sizes.pop_back_val(), 0),
                   {e.getAffineDimExpr(rank)}};
  return product.steps.multiply(zeros, rhs, sizes);
}

Value mp::restoreNonFinite(Emitter &e, const PairProduct &product,
                           Value isNeeded, Value accumulators, Value init) {
  auto rank = std::ssize(getSizes(accumulators));
  // An operand without elements may have any number of columns.
  for (Index size : e.dims(product.rhs.value))
    isNeeded = e.both(isNeeded, size > 0);
  Operand probe;
  if (!matchPattern(isNeeded, m_Zero())) {
    probe = readInPlace(probeColumns(e, product, isNeeded));
    probe.position[rank - 2] = e.getAffineConstantExpr(0);
  }
  auto body = [&](ValueRange x) {
    SmallVector<Index> row;
    for (int64_t loop = 0; loop < rank; ++loop)
      row.push_back(e.loopIndex(loop));
    Index column = row.pop_back_val();
    RowTerms terms(e, product, row);
    auto addTerm = [&](Index k, Value before) -> Value {
      Value weight = terms.getWeight(k);
      Value after = buildMultiplyAdd(e, before, weight,
                                     terms.read(product.rhs, k, column));
      return e.where(terms.isSeen(k), after, before);
    };
    Value zero = e.floatConstant(x[0].getType(), 0);
    auto sumIfSpoiled = [&] {
      Value isSound = isFinite(e, terms.read(probe, e.index(0), column));
      Index sizeK = e.select(isSound, 0, terms.getK());
      return e.carry(0, sizeK, 1, zero, addTerm);
    };
    Value chain = e.computeIf(isNeeded, zero, sumIfSpoiled);
    return terms.finish(e.where(isFinite(e, chain), x[0], chain), column);
  };
  Value result = buildLoops(e, rank, readInPlace(accumulators), init, body);
  markInBounds(result.getDefiningOp());
  return result;
}
