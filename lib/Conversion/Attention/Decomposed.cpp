// Attention and its gradient as whole products, with a softmax between them.

#include "Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

class Decomposition {
public:
  Decomposition(Emitter &e, const AttentionOperands &a)
      : e(e), a(a), scale(AttentionSteps::buildScale(e, a)),
        steps(e, a, scale, getExtents()), key(repeatHeads(a.key)),
        value(repeatHeads(a.value)) {
    Value queries, keys, limit;
    if (a.causal) {
      queries = count(a.query);
      keys = count(a.key);
      limit =
          e.convertInteger(AttentionSteps::buildOffset(e, a), e.getI64Type());
    }
    Value scores = steps.buildScores(multiply(a.query, key, Transposed::Rhs),
                                     queries, keys, limit);
    greatest = steps.buildMax(scores);
    weights = steps.buildExp(scores, greatest);
    total = steps.buildSum(weights);
  }

  SmallVector<Value> build(AttentionOp op) {
    Value sums = multiply(weights, value, Transposed::Neither);
    SmallVector<Value> results = {steps.buildQuotient(
        sums, total, buildLike(sums, getElementTypeOrSelf(op.getResult())))};
    if (op.getLogsumexp())
      results.push_back(steps.buildLogSumExp(greatest, total));
    return results;
  }

  SmallVector<Value> build(AttentionGradOp op) {
    Value p = steps.buildQuotient(weights, total, buildLike(weights, a.acc));
    Value dP = multiply(op.getDy(), value, Transposed::Rhs);
    Value dS = steps.map({p, dP, steps.buildSum(p, dP)}, [&](ValueRange x) {
      Value centered = arith::SubFOp::create(e, x[1], x[2]);
      return arith::MulFOp::create(e, arith::MulFOp::create(e, x[0], centered),
                                   scale);
    });
    return {
        narrow(multiply(dS, key, Transposed::Neither), op.getDquery()),
        narrow(sumHeads(multiply(dS, a.query, Transposed::Lhs)), op.getDkey()),
        narrow(sumHeads(multiply(p, op.getDy(), Transposed::Lhs)),
               op.getDvalue())};
  }

private:
  enum class Transposed : uint8_t { Neither, Lhs, Rhs };

  Value buildLike(Value tensor, Type elementType) {
    return buildEmpty(e, elementType, e.dims(tensor));
  }

  SmallVector<Extent> getExtents() {
    SmallVector<Extent> extents;
    for (Index size : e.dims(a.query))
      extents.push_back({e.index(0), size});
    extents.back().size = e.dim(a.key, a.getLengthDim());
    return extents;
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

  Value multiply(Value lhs, Value rhs, Transposed transposed) {
    bool swapsLhs = transposed == Transposed::Lhs;
    bool swapsRhs = transposed == Transposed::Rhs;
    SmallVector<int64_t> shape(getSizes(lhs));
    shape[a.getLengthDim()] = shape.end()[swapsLhs ? -1 : -2];
    shape.back() = getSizes(rhs).end()[swapsRhs ? -2 : -1];
    return MatmulOp::create(e, RankedTensorType::get(shape, a.acc), lhs, rhs,
                            /*bias=*/nullptr, swapsLhs, swapsRhs, a.acc);
  }

  Value narrow(Value sums, Value result) {
    Type type = getElementTypeOrSelf(result);
    return buildLoops(e, a.rank, readInPlace(sums), buildLike(sums, type),
                      [&](ValueRange x) { return e.convertFloat(x[0], type); })
        .getResult(0);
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

  Value repeatHeads(Value tensor) {
    if (!mayShareHeads())
      return tensor;
    Value init =
        buildEmpty(e, getElementTypeOrSelf(tensor), getGroupedShape(tensor));
    AffineMap identity = e.getMultiDimIdentityMap(a.rank + 1);
    linalg::GenericOp repeated = buildGeneric(
        e, tensor, init, {identity.dropResult(a.getHeadDim() + 1), identity},
        [](ValueRange x) { return x[0]; });
    return tensor::CollapseShapeOp::create(e, repeated.getResult(0),
                                           getGroups());
  }

  Value sumHeads(Value gradient) {
    if (!mayShareHeads())
      return gradient;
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
                        [&](ValueRange x) -> Value {
                          return arith::AddFOp::create(e, x[1], x[0]);
                        })
        .getResult(0);
  }

  Emitter &e;
  const AttentionOperands &a;
  Value scale;
  AttentionSteps steps;
  /// With a head for each of the query's.
  Value key, value;
  /// The `max(s)`, `p` and `sum(p)` of the formula.
  Value greatest, weights, total;
};

} // namespace

SmallVector<Value> mp::buildDecomposed(Emitter &e, AttentionOp op) {
  return Decomposition(e, AttentionOperands(op)).build(op);
}

SmallVector<Value> mp::buildDecomposed(Emitter &e, AttentionGradOp op) {
  return Decomposition(e, AttentionOperands(op)).build(op);
}
