// The mp-isolate-contractions pass. It brings a sum of products into the form
// that mp-form-contractions takes: what the body computes for an operand moves
// to an op of its own, and the reduction loops are joined into one K.
//
//   %c = linalg.generic ins(%a, %b)   c[m, n] += exp(a[m, i, j]) * b[i, j, n]
//
// becomes
//
//   %e = linalg.generic ins(%a)       e[m, i, j] = exp(a[m, i, j])
//   %x = tensor.collapse_shape %e [[0], [1, 2]]
//   %y = tensor.collapse_shape %b [[0, 1], [2]]
//   %c = linalg.generic ins(%x, %y)   c[m, n] += x[m, k] * y[k, n]
//
// A convolution keeps its loops and its window.

#include "mp/Codegen/Passes.h"

#include "BodySlice.h"
#include "ContractionForm.h"
#include "Operands/Windows.h"
#include "PlainSums.h"
#include "mp/Codegen/Utils/Fusion.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::mp {
#define GEN_PASS_DEF_ISOLATECONTRACTIONSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// `value` before the extensions that a contraction does as it reads.
static Value stripExtensions(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(op) ||
      !isVectorizable(op->getOperand(0).getType()))
    return value;
  return isa<arith::ExtFOp>(op) ? stripExtensions(op->getOperand(0))
                                : op->getOperand(0);
}

/// The two operands of `op`, and then any zero points. Empty unless `op` is a
/// sum of products for which a contraction kernel is the better choice.
static SmallVector<BodySlice> matchOperands(LinalgOp op, bool fixedOrders) {
  std::optional<SumOfProducts> sum = matchUnroundedSum(op);
  if (!sum || !hasPlainMaps(op))
    return {};
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  // A fixed order must not depend on whether a size of 1 is static.
  bool countsUnitLoops = fixedOrders && !getYielded(op).getType().isInteger();
  if (!countsUnitLoops)
    llvm::erase_if(reduced, [&](unsigned loop) { return sizes[loop] == 1; });
  auto countLoops = [](const BodySlice &slice, ArrayRef<unsigned> loops) {
    return llvm::count_if(
        loops, [&](unsigned loop) { return slice.variesWith(loop); });
  };

  SmallVector<BodySlice> operands, zeroPoints;
  for (Value operand : sum->operands) {
    if (auto difference = operand.getDefiningOp<arith::SubIOp>()) {
      BodySlice zeroPoint(op, difference.getRhs());
      if (countLoops(zeroPoint, reduced) == 0 && zeroPoint.isMovable()) {
        zeroPoints.push_back(zeroPoint);
        operand = difference.getLhs();
      }
    }
    // The operand becomes a tensor, which must be no larger than an input.
    const BodySlice &slice =
        operands.emplace_back(op, stripExtensions(operand), countsUnitLoops);
    if (!slice.isMovable() ||
        countLoops(slice, reduced) != std::ssize(reduced) ||
        !(slice.isGather() || slice.getLargestInput()))
      return {};
  }

  // A row program is faster for dot products, which reuse no operand, and as
  // fast for a GEMV, which reuses one. But it sums in the row order.
  linalg::ContractionDimensions dims = sum->inferDims(
      [&](unsigned i, unsigned loop) { return operands[i].variesWith(loop); });
  int numReused = !dims.m.empty() + !dims.n.empty();
  bool gathers = operands[0].isGather() || operands[1].isGather();
  // The square of a computed value, as in a variance, is no dot product at any
  // size.
  auto [lhs, rhs] = sum->operands;
  if (auto negation = lhs.getDefiningOp<arith::NegFOp>())
    lhs = negation.getOperand();
  bool isSquare = lhs == rhs && !getInputOf(op, stripExtensions(rhs));
  if (numReused < 2 && !gathers &&
      (mayReassociate(op) || (fixedOrders && isSquare) ||
       (numReused == 0 && isRowSum(op, fixedOrders))))
    return {};
  for (BodySlice &operand : operands)
    operand = BodySlice(op, operand.getRoot());
  llvm::append_range(operands, zeroPoints);
  return operands;
}

/// Repeats what `body` does from the values in `mapping` to `value`.
static Value copy(Emitter &e, Block &body, Value value, IRMapping &mapping) {
  if (!mapping.contains(value) && value.getParentBlock() == &body) {
    for (Value operand : value.getDefiningOp()->getOperands())
      copy(e, body, operand, mapping);
    e.clone(*value.getDefiningOp(), mapping);
  }
  return mapping.lookupOrDefault(value);
}

static SmallVector<Index> getLoopSizes(Emitter &e, LinalgOp op) {
  SmallVector<Index> sizes;
  for (auto [range, known] : llvm::zip_equal(op.createLoopRanges(e, e.getLoc()),
                                             op.getStaticLoopRanges()))
    sizes.push_back(ShapedType::isStatic(known) ? e.index(known)
                                                : e.index(range.size));
  return sizes;
}

/// A tensor of the values of `filter`, and its map. It is computed with its
/// taps as one dimension, in which packed weights can be recognised.
static std::pair<Value, AffineMap> materializeFilter(Emitter &e, LinalgOp op,
                                                     const BodySlice &filter) {
  SmallVector<unsigned> parallel, loops;
  op.getParallelDims(parallel);
  SmallVector<JoinedLoops> dims;
  for (unsigned loop : parallel)
    if (filter.variesWith(loop))
      dims.push_back({loop});
  dims.push_back(getTapLoops(op));
  SmallVector<Index> sizes = getLoopSizes(e, op);
  SmallVector<OpFoldResult> shape;
  for (const JoinedLoops &dim : dims)
    for (unsigned loop : dim) {
      loops.push_back(loop);
      shape.push_back(getAsOpFoldResult(Value(sizes[loop])));
    }
  Value values = filter.materialize(e, dims, sizes);
  if (loops.size() > dims.size())
    values = tensor::ExpandShapeOp::create(
        e,
        RankedTensorType::get(decomposeMixedValues(shape).first,
                              filter.getRoot().getType()),
        values, getReassociation(dims), shape);
  return {values, AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops,
                                                       e.getContext())};
}

/// Gives a sum through a window an input for each operand that its body
/// computes. The old inputs stay, since they give the loops their sizes.
static void isolateInPlace(LinalgOp op, const SumOfProducts &sum) {
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  auto variesWithSum = [&](const BodySlice &slice) {
    return llvm::any_of(reduced,
                        [&](unsigned loop) { return slice.variesWith(loop); });
  };
  SmallVector<BodySlice> computed;
  for (Value operand : sum.operands) {
    if (auto difference = operand.getDefiningOp<arith::SubIOp>();
        difference && !variesWithSum(BodySlice(op, difference.getRhs())))
      operand = difference.getLhs();
    operand = stripExtensions(operand);
    if (getInputOf(op, operand))
      continue;
    BodySlice &slice = computed.emplace_back(op, operand);
    bool isFilter = slice.isMovable() && slice.hasPlainMaps() &&
                    (slice.isGather() || slice.getLargestInput());
    if (!isFilter && !slice.getWindowedInput())
      return;
  }
  // A square, as in the variance of a window, is no convolution.
  if (computed.empty() || sum.operands[0] == sum.operands[1])
    return;

  Emitter e(op);
  SmallVector<Value> inputs = op.getDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (const BodySlice &slice : computed) {
    OpOperand *large = slice.getWindowedInput();
    auto [values, map] = large ? std::pair(slice.materializeLike(e, large),
                                           op.getMatchingIndexingMap(large))
                               : materializeFilter(e, op, slice);
    inputs.push_back(values);
    maps.insert(maps.end() - 1, map);
  }
  auto addProduct = [&](ValueRange elements) {
    IRMapping mapping;
    mapping.map(op.getRegionInputArgs(), elements);
    for (auto [slice, element] :
         llvm::zip(computed, elements.drop_front(op.getNumDpsInputs())))
      mapping.map(slice.getRoot(), element);
    mapping.map(op.getRegionOutputArgs().front(), elements.back());
    return copy(e, *op.getBlock(), getYielded(op), mapping);
  };
  linalg::GenericOp isolated =
      buildGeneric(e, inputs, op.getDpsInits().front(), maps, addProduct);
  copyContractionHints(op, isolated);
  replaceOp(op, isolated.getResult(0));
}

namespace {

/// Replaces a sum by an op for each operand, and a plain sum of products.
class Isolator {
public:
  Isolator(LinalgOp op, ArrayRef<BodySlice> operands)
      : op(op), operands(operands), e(op), sizes(getLoopSizes(e, op)) {
    for (unsigned dim = 0; dim < getResultMap(op).getNumResults(); ++dim) {
      unsigned loop = getResultMap(op).getDimPosition(dim);
      if (dim == 0 || !wereOneLoop(loops.back().back(), loop))
        loops.emplace_back();
      loops.back().push_back(loop);
    }
    JoinedLoops &reduced = loops.emplace_back();
    op.getReductionDims(reduced);
    unsigned last = reduced.back();
    llvm::erase_if(
        reduced, [&](unsigned loop) { return sizes[loop].getConstant() == 1; });
    if (reduced.empty())
      reduced = {last};
  }

  void replace() {
    SmallVector<Value> inputs;
    SmallVector<AffineMap> maps;
    for (auto [i, operand] : llvm::enumerate(operands)) {
      SmallVector<unsigned> dims = chooseDims(operand, /*needsK=*/i < 2);
      inputs.push_back(operand.materialize(
          e, llvm::map_to_vector(dims, [&](unsigned d) { return loops[d]; }),
          sizes));
      maps.push_back(AffineMap::getMultiDimMapWithTargets(loops.size(), dims,
                                                          e.getContext()));
    }
    size_t rank = loops.size() - 1;
    maps.push_back(e.getMultiDimIdentityMap(rank + 1).dropResult(rank));

    Value init = op.getDpsInits().front();
    auto type = cast<RankedTensorType>(init.getType());
    auto reassociation = getReassociation(ArrayRef(loops).drop_back());
    bool joins = std::cmp_not_equal(rank, type.getRank());
    Value dest = joins ? collapse(init, reassociation) : init;
    auto addProduct = [&](ValueRange elements) {
      IRMapping mapping;
      for (auto [operand, element] : llvm::zip(operands, elements))
        mapping.map(operand.getRoot(), element);
      mapping.map(op.getRegionOutputArgs().front(), elements.back());
      return copy(e, *op.getBlock(), getYielded(op), mapping);
    };
    linalg::GenericOp sum = buildGeneric(e, inputs, dest, maps, addProduct);
    copyContractionHints(op, sum);

    Value result = sum.getResult(0);
    if (joins)
      result = tensor::ExpandShapeOp::create(
          e, type, result, reassociation,
          tensor::getMixedSizes(e, e.getLoc(), init));
    replaceOp(op, result);
  }

private:
  /// Whether a reshape has split a loop along which an operand is gathered.
  bool wereOneLoop(unsigned outer, unsigned inner) const {
    auto isStatic = [&](unsigned loop) { return sizes[loop].getConstant(); };
    return isStatic(outer) && isStatic(inner) &&
           llvm::any_of(operands, [&](const BodySlice &operand) {
             return operand.isGather() && operand.joins(outer, inner);
           });
  }

  /// The new loops that `operand` varies with, in the order that they have in
  /// its largest input.
  SmallVector<unsigned> chooseDims(const BodySlice &operand, bool needsK) {
    SmallVector<unsigned> dims;
    for (auto [dim, joined] : llvm::enumerate(loops))
      if ((needsK && dim + 1 == loops.size()) ||
          llvm::any_of(joined,
                       [&](unsigned loop) { return operand.variesWith(loop); }))
        dims.push_back(dim);
    if (OpOperand *input = operand.getLargestInput()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      auto getPlace = [&](unsigned dim) {
        return std::pair(
            map.getResultPosition(e.getAffineDimExpr(loops[dim].back())), dim);
      };
      llvm::sort(dims, [&](unsigned a, unsigned b) {
        return getPlace(a) < getPlace(b);
      });
    }
    return dims;
  }

  Value collapse(Value init, ArrayRef<ReassociationIndices> reassociation) {
    Value joined = tensor::CollapseShapeOp::create(e, init, reassociation);
    Value filled = matchFill(init);
    return filled ? buildFilled(e, filled, joined) : joined;
  }

  LinalgOp op;
  ArrayRef<BodySlice> operands;
  Emitter e;
  /// The sizes of the old loops.
  SmallVector<Index> sizes;
  /// The new loops: the dimensions of the result, and K.
  SmallVector<JoinedLoops> loops;
};

struct IsolateContractionsPass
    : mp::impl::IsolateContractionsPassBase<IsolateContractionsPass> {
  using IsolateContractionsPassBase::IsolateContractionsPassBase;

  void runOnOperation() override {
    if (fixedOrders)
      getOperation().walk(makeSumsPlain);
    getOperation().walk([&](LinalgOp op) {
      if (matchContractionForm(op, fixedOrders))
        return;
      if (auto sum = matchUnroundedSum(op); sum && !hasPlainMaps(op))
        return isolateInPlace(op, *sum);
      SmallVector<BodySlice> operands = matchOperands(op, fixedOrders);
      if (!operands.empty())
        Isolator(op, operands).replace();
    });
  }
};

} // namespace
