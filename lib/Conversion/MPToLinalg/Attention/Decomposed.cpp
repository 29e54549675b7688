// Attention and its gradient as whole products, with a softmax between them.

#include "Hidden.h"
#include "Steps.h"
#include "Transposes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Whether `scalar` follows from sizes and a kernel's scalar arguments alone.
static bool needsNoData(Value scalar) {
  SetVector<Value> sources;
  sources.insert(scalar);
  for (size_t i = 0; i < sources.size(); ++i) {
    Value source = sources[i];
    Operation *op = source.getDefiningOp();
    if (!op) {
      auto function =
          dyn_cast<func::FuncOp>(source.getParentBlock()->getParentOp());
      if (!function || !function.isPublic())
        return false;
    } else if (isa_and_present<arith::ArithDialect>(op->getDialect())) {
      sources.insert_range(op->getOperands());
    } else if (!isa<ShapedDimOpInterface>(op)) {
      return false;
    }
  }
  return true;
}

/// All of `tensor`, but for `dim`, of which it has the first `size` positions.
static SmallVector<Extent> getExtents(Emitter &e, Value tensor, int64_t dim,
                                      Index size) {
  SmallVector<Extent> extents;
  for (Index whole : e.dims(tensor))
    extents.push_back({e.index(0), whole});
  extents[dim].size = size;
  return extents;
}

/// Cuts off the keys and values that `causal` hides from every query, such as
/// the unused end of a KV cache. Returns whether none of those is left.
static bool dropUnseenKeys(Emitter &e, AttentionOperands &a) {
  // A GPU would wait for a size that comes from data. A product reads through
  // a linalg op that only moves elements, but not through a slice of it.
  if (!a.causal || (a.offset && !needsNoData(a.offset)) ||
      a.key.getDefiningOp<linalg::LinalgOp>() ||
      a.value.getDefiningOp<linalg::LinalgOp>() ||
      llvm::any_of(a.op->getOperands(), isStaticallyEmpty))
    return false;
  Index keys = e.dim(a.key, a.getLengthDim());
  Index offset = AttentionSteps::buildOffset(e, a);
  Index end = min(e.dim(a.query, a.getLengthDim()) + offset, keys);
  if (end.getConstant() && end.getConstant() == keys.getConstant())
    return true;
  for (Value *tensor : {&a.key, &a.value}) {
    *tensor =
        buildSlice(e, *tensor, getExtents(e, *tensor, a.getLengthDim(), end));
    markInBounds(tensor->getDefiningOp());
  }
  return true;
}

namespace {

class Decomposition {
public:
  Decomposition(Emitter &e, const AttentionOperands &a, bool mayBranch,
                Value hidesAny)
      : e(e), a(a), mayBranch(mayBranch), hidesAny(hidesAny),
        scale(AttentionSteps::buildScale(e, a)),
        steps(e, a, scale,
              getExtents(e, a.query, a.getWidthDim(),
                         e.dim(a.key, a.getLengthDim()))),
        key(repeatHeads(a.key)) {
    if (a.causal)
      positions = {
          count(a.query), count(a.key),
          e.convertInteger(AttentionSteps::buildOffset(e, a), e.getI64Type())};
    Value scores =
        steps.buildScores(multiply(a.query, key, Transposed::Rhs), positions);
    greatest = steps.buildMax(scores);
    weights = steps.buildExp(scores, greatest);
    total = steps.buildSum(weights);
  }

  SmallVector<Value> build(AttentionOp op) {
    Type type = getElementTypeOrSelf(op.getResult());
    SmallVector<Value> results = {sumOverPairs(
        weights, a.value, /*repeated=*/nullptr, Transposed::Neither, type,
        total, [&](ValueRange x) { return steps.divide(x[0], x[1], type); })};
    if (op.getLogsumexp())
      results.push_back(steps.buildLogSumExp(greatest, total));
    return results;
  }

  SmallVector<Value> build(AttentionGradOp op) {
    auto seen = [&](Value x) { return steps.buildSeen(x, positions); };
    // A hidden weight is zero already, unless its whole row is not finite. That
    // sets off `redoIfNotFinite`, which reads no hidden weight.
    auto asWeights = [&](Value x) { return mayBranch ? x : seen(x); };
    Value p = asWeights(
        steps.buildQuotient(weights, total, buildLike(weights, a.acc)));
    Value dP =
        seen(multiply(op.getDy(), repeatHeads(a.value), Transposed::Rhs));
    Value dS = steps.map({p, dP, steps.buildSum(p, dP)}, [&](ValueRange x) {
      return Float(e, x[0]) * (Float(e, x[1]) - x[2]) * scale;
    });
    dS = asWeights(dS);

    Type type = getElementTypeOrSelf(op.getDquery());
    return {
        sumOverPairs(dS, a.key, key, Transposed::Neither, type, {},
                     [&](ValueRange x) { return e.convertFloat(x[0], type); }),
        sumOverQueries(dS, a.query, op.getDkey()),
        sumOverQueries(p, op.getDy(), op.getDvalue())};
  }

private:
  enum class Transposed : uint8_t { Neither, Lhs, Rhs };

  Value buildLike(Value tensor, Type elementType) {
    return buildEmpty(e, elementType, e.dims(tensor));
  }

  /// 0, 1, ... for each row of a head of `tensor`.
  Value count(Value tensor) {
    auto type = RankedTensorType::get(getSizes(tensor)[a.getLengthDim()],
                                      e.getI64Type());
    return buildGenerated(e, type, e.dim(tensor, a.getLengthDim()),
                          [&](ArrayRef<Index> position) {
                            return e.convertInteger(position[0],
                                                    e.getI64Type());
                          });
  }

  /// `finish` of the product of `pairs` and `rhs` without the hidden pairs.
  /// `repeated`, if given, is `rhs` with its heads repeated to match `pairs`.
  Value sumOverPairs(Value pairs, Value rhs, Value repeated,
                     Transposed transposed, Type type, ArrayRef<Value> extras,
                     AttentionSteps::Body finish) {
    // A hidden term may turn a sum that has underflowed from -0 into +0.
    auto finishSum = [&](ValueRange x) {
      SmallVector<Value> elements(x);
      if (steps.mayHide())
        elements[0] = arith::AddFOp::create(e, x[0], e.floatConstant(a.acc, 0));
      return finish(elements);
    };
    bool sumsQueries = transposed == Transposed::Lhs;
    bool sharesHeads = !sumsQueries && mayShareHeads();
    auto describe = [&] {
      return PairProduct{
          .steps = steps,
          .weights = read(pairs, sumsQueries ? a.rank : a.getLengthDim(),
                          sumsQueries ? a.getLengthDim() : a.rank),
          .rhs = read(rhs, a.rank, a.getWidthDim()),
          .group = sharesHeads
                       ? max(getGroupedShape(rhs)[a.getHeadDim() + 1], 1)
                       : e.index(1),
          .sumsQueries = sumsQueries,
          .extras = SmallVector<Value>(extras),
          .finish = finishSum};
    };

    if (steps.mayHide() && !mayBranch) {
      Value finite =
          buildFinite(e, steps, sharesHeads ? groupHeads(rhs) : rhs, hidesAny);
      Value accumulators = multiply(
          pairs, sharesHeads ? mergeHeads(finite) : finite, transposed);
      return restoreNonFinite(e, describe(), hidesAny, accumulators,
                              buildLike(accumulators, type));
    }

    SmallVector<Value> inputs = {
        multiply(pairs, repeated ? repeated : repeatHeads(rhs), transposed)};
    inputs.append(extras.begin(), extras.end());
    Value result = steps.update(buildLike(inputs[0], type), inputs, finishSum);
    return steps.mayHide() ? redoIfNotFinite(e, describe(), result, result)
                           : result;
  }

  /// The gradient `result` of the key or the value.
  Value sumOverQueries(Value pairs, Value rhs, Value result) {
    Type type = getElementTypeOrSelf(result);
    auto narrow = [&](ValueRange x) { return e.convertFloat(x[0], type); };
    if (!mayShareHeads())
      return sumOverPairs(pairs, rhs, rhs, Transposed::Lhs, type, {}, narrow);
    Value sums = sumHeads(sumOverPairs(pairs, rhs, rhs, Transposed::Lhs, a.acc,
                                       {}, [](ValueRange x) { return x[0]; }));
    return steps.update(buildLike(sums, type), sums, narrow);
  }

  /// A tensor whose rows and columns are these loops of a product.
  Operand read(Value tensor, int64_t rowLoop, int64_t columnLoop) {
    SmallVector<AffineExpr> position = readInPlace(tensor).position;
    position[a.getLengthDim()] = e.getAffineDimExpr(rowLoop);
    position[a.getWidthDim()] = e.getAffineDimExpr(columnLoop);
    auto [source, map] = lookThroughTransposes(e, tensor);
    return {source, permute(map, position)};
  }

  Value multiply(Value lhs, Value rhs, Transposed transposed) {
    bool swapsLhs = transposed == Transposed::Lhs;
    bool swapsRhs = transposed == Transposed::Rhs;
    SmallVector<int64_t> shape(getSizes(lhs));
    shape[a.getLengthDim()] = shape.end()[swapsLhs ? -1 : -2];
    shape.back() = getSizes(rhs).end()[swapsRhs ? -2 : -1];
    return MatmulOp::create(e, RankedTensorType::get(shape, a.acc), lhs, rhs,
                            /*bias=*/nullptr, swapsLhs, swapsRhs, a.acc);
  }

  bool mayShareHeads() const {
    if (!a.hasHeads())
      return false;
    int64_t heads = getSizes(a.query)[a.getHeadDim()];
    return ShapedType::isDynamic(heads) ||
           heads != getSizes(a.key)[a.getHeadDim()];
  }

  /// How `[..., Hk, H / Hk, S, D]` collapses to `[..., H, S, D]`.
  SmallVector<ReassociationIndices> getGroups() const {
    SmallVector<ReassociationIndices> groups(a.rank);
    for (int64_t dim = 0; dim <= a.rank; ++dim)
      groups[dim > a.getHeadDim() ? dim - 1 : dim].push_back(dim);
    return groups;
  }

  /// The shape of `tensor`, with Hk and H / Hk in place of its heads.
  SmallVector<Index> getGroupedShape(Value tensor) {
    SmallVector<Index> shape = e.dims(tensor);
    Index shared = e.dim(a.key, a.getHeadDim());
    Index heads = e.dim(a.query, a.getHeadDim());
    // Upstream cannot collapse a static 0 with a dynamic size.
    shape[a.getHeadDim()] =
        shared.getConstant() == 0 ? shared : heads / max(shared, 1);
    shape.insert(shape.begin() + a.getHeadDim(), shared);
    return shape;
  }

  /// Repeats each head of a key or a value, as `[..., Hk, H / Hk, S, D]`.
  Value groupHeads(Value tensor) {
    Value init =
        buildEmpty(e, getElementTypeOrSelf(tensor), getGroupedShape(tensor));
    AffineMap identity = e.getMultiDimIdentityMap(a.rank + 1);
    return buildGeneric(e, tensor, init,
                        {identity.dropResult(a.getHeadDim() + 1), identity},
                        [](ValueRange x) { return x[0]; })
        .getResult(0);
  }

  Value mergeHeads(Value grouped) {
    return tensor::CollapseShapeOp::create(e, grouped, getGroups());
  }

  Value repeatHeads(Value tensor) {
    return mayShareHeads() ? mergeHeads(groupHeads(tensor)) : tensor;
  }

  Value sumHeads(Value gradient) {
    SmallVector<Index> shape = getGroupedShape(gradient);
    auto type = cast<RankedTensorType>(buildEmpty(e, a.acc, shape).getType());
    gradient = e.createOrFold<tensor::CastOp>(
        tensor::CollapseShapeOp::inferCollapsedType(type, getGroups()),
        gradient);
    Value grouped = tensor::ExpandShapeOp::create(
        e, type, gradient, getGroups(),
        getAsOpFoldResult(ValueRange(toValues(shape))));
    shape.erase(shape.begin() + a.getHeadDim() + 1);
    AffineMap identity = e.getMultiDimIdentityMap(a.rank + 1);
    return buildGeneric(e, grouped, steps.fill(shape, 0),
                        {identity, identity.dropResult(a.getHeadDim() + 1)},
                        [&](ValueRange x) { return Float(e, x[1]) + x[0]; })
        .getResult(0);
  }

  Emitter &e;
  const AttentionOperands &a;
  bool mayBranch;
  /// False if the sizes show that no pair is hidden.
  Value hidesAny;
  Value scale;
  AttentionSteps steps;
  /// With a head for each of the query's.
  Value key;
  Positions positions;
  /// The `max(s)`, `p` and `sum(p)` of the formula.
  Value greatest, weights, total;
};

} // namespace

SmallVector<Value> mp::buildDecomposed(Emitter &e, AttentionOp op,
                                       bool mayBranch) {
  AttentionOperands a(op);
  Value hidesAny = e.boolConstant(true);
  if (dropUnseenKeys(e, a)) {
    // A single query sees all the keys that are left.
    Index queries = e.dim(a.query, a.getLengthDim());
    a.causal = queries.getConstant() != 1;
    if (!a.mask || !getElementTypeOrSelf(a.mask).isInteger())
      hidesAny = queries > 1;
  }
  return Decomposition(e, a, mayBranch, hidesAny).build(op);
}

SmallVector<Value> mp::buildDecomposed(Emitter &e, AttentionGradOp op,
                                       bool mayBranch) {
  Value hidesAny = e.boolConstant(true);
  return Decomposition(e, AttentionOperands(op), mayBranch, hidesAny).build(op);
}
