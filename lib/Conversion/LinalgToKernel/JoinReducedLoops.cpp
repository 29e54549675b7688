//   %m = linalg.generic ins(%x)       m[n] += x[n, h, w]
//   %d = linalg.generic ins(%x, %m)   d[n, h, w] = x[n, h, w] - m[n]
//
// becomes
//
//   %y = tensor.collapse_shape %x [[0], [1, 2]]
//   %m = linalg.generic ins(%y)       m[n] += y[n, i]
//   %e = linalg.generic ins(%y, %m)   e[n, i] = y[n, i] - m[n]
//   %d = tensor.expand_shape %e [[0], [1, 2]]
//
// Upstream's `collapseOpIterationDims` takes no map with a constant, which is
// how front ends keep a reduced dimension.

#include "JoinReducedLoops.h"

#include "Aliases.h"
#include "RowGroup.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// With fewer results than this, threads would stay idle.
constexpr int64_t kFewestRows = 8;
/// A row program holds no more ops.
constexpr size_t kMaxOps = 128;

static bool usesLoop(OpOperand &operand, unsigned loop) {
  return cast<LinalgOp>(operand.getOwner())
      .getMatchingIndexingMap(&operand)
      .isFunctionOfDim(loop);
}

/// Whether the last `count` loops of `op` are of one kind, and are the last
/// dimensions of each operand that has any of them.
static bool canJoin(LinalgOp op, unsigned count) {
  if (!fitsRowProgram(op) || op.getNumLoops() < count ||
      (op.getNumReductionLoops() > 0 && op.getNumReductionLoops() != count))
    return false;
  unsigned first = op.getNumLoops() - count;
  auto identity =
      AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext());
  auto fits = [&](AffineMap map) {
    size_t uses = llvm::count_if(map.getResults(), [&](AffineExpr expr) {
      return llvm::any_of(llvm::seq(first, op.getNumLoops()),
                          [&](unsigned i) { return expr.isFunctionOfDim(i); });
    });
    return uses == 0 ||
           (uses == count && map.getResults().take_back(count) ==
                                 identity.getResults().take_back(count));
  };
  return llvm::all_of(op.getIndexingMapsArray(), fits) &&
         llvm::all_of(ArrayRef(op.getIteratorTypesArray()).drop_front(first),
                      [&](utils::IteratorType kind) {
                        return linalg::isReductionIterator(kind) ==
                               (op.getNumReductionLoops() > 0);
                      }) &&
         llvm::all_of(op.getBlock()->getOps<linalg::IndexOp>(),
                      [&](linalg::IndexOp at) { return at.getDim() < first; });
}

namespace {

class Joiner {
public:
  explicit Joiner(unsigned count) : count(count) {}

  /// Gathers the ops to join with `seed`. With `takesUsers`, pointwise users
  /// join too. Fails if one that could have fused with these would be left out.
  bool gather(LinalgOp seed, bool takesUsers) {
    ops.clear();
    ops.insert(seed);
    // The set grows on the way.
    for (size_t done = 0; done < ops.size();) {
      auto op = cast<LinalgOp>(ops[done++]);
      for (OpOperand &operand : op->getOpOperands()) {
        bool isInput = op.isDpsInput(&operand);
        if (!usesLoop(operand, op.getNumLoops() - 1))
          continue;
        Value tensor = isInput ? operand.get() : op.getTiedOpResult(&operand);
        if (!take(tensor.getDefiningOp<LinalgOp>(), seed))
          return false;
        for (OpOperand &use : llvm::make_range(tensor.use_begin(),
                                               tensor.hasNUsesOrMore(kMaxUsers)
                                                   ? tensor.use_begin()
                                                   : tensor.use_end())) {
          auto user = dyn_cast<LinalgOp>(use.getOwner());
          if (!user || !user.isDpsInput(&use))
            continue;
          bool reduces = user.getNumReductionLoops() > 0;
          if (reduces ? canJoin(user, count) && !sumsRowsFreely(user)
                      : takesUsers)
            if (!take(user, seed))
              return false;
        }
      }
    }
    return true;
  }

  void joinAll(DenseSet<Operation *> &erased) {
    SmallVector<Operation *> sorted = ops.takeVector();
    llvm::sort(sorted, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    for (Operation *op : sorted) {
      erased.insert(op);
      join(cast<LinalgOp>(op));
    }
  }

private:
  bool take(LinalgOp op, LinalgOp seed) {
    if (!fitsRowProgram(op) || op->getBlock() != seed->getBlock() ||
        (op.getNumReductionLoops() > 0 && !canJoin(op, count)))
      return true;
    ops.insert(op);
    return canJoin(op, count) && ops.size() <= kMaxOps;
  }

  SmallVector<ReassociationIndices> getGroups(Value tensor) const {
    int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
    SmallVector<ReassociationIndices> groups;
    for (int64_t dim = 0; dim < rank; ++dim) {
      if (dim <= rank - count)
        groups.emplace_back();
      groups.back().push_back(dim);
    }
    return groups;
  }

  Value collapse(Emitter &e, Value tensor) {
    Value &known = collapsed[tensor];
    if (!known)
      known = tensor::CollapseShapeOp::create(e, tensor, getGroups(tensor));
    return known;
  }

  void join(LinalgOp op) {
    Emitter e(op);
    unsigned loops = op.getNumLoops() - count + 1;
    SmallVector<Value> operands;
    SmallVector<AffineMap> maps;
    for (OpOperand &operand : op->getOpOperands()) {
      bool joins = usesLoop(operand, loops - 1);
      operands.push_back(joins ? collapse(e, operand.get()) : operand.get());
      if (Value filled = joins ? matchFill(operand.get()) : nullptr)
        operands.back() = buildFilled(
            e, filled, buildLike(e, operands.back(), filled.getType()));
      maps.push_back(AffineMap::get(
          loops, 0,
          op.getMatchingIndexingMap(&operand).getResults().drop_back(
              joins ? count - 1 : 0),
          e.getContext()));
    }
    auto cloneBody = [&](ValueRange elements) {
      IRMapping copies;
      copies.map(op.getBlock()->getArguments(), elements);
      for (Operation &inner : op.getBlock()->without_terminator())
        e.clone(inner, copies);
      return llvm::map_to_vector(
          op.getBlock()->getTerminator()->getOperands(),
          [&](Value result) { return copies.lookupOrDefault(result); });
    };
    linalg::GenericOp joined = buildGeneric(
        e, ValueRange(operands).take_front(op.getNumDpsInputs()),
        ValueRange(operands).drop_front(op.getNumDpsInputs()), maps,
        ArrayRef(op.getIteratorTypesArray()).take_front(loops), cloneBody);

    SmallVector<Value> results = joined.getResults();
    for (auto [result, dest] :
         llvm::zip_equal(results, op.getDpsInitsMutable())) {
      if (!usesLoop(dest, loops - 1))
        continue;
      Value flat = result;
      result = tensor::ExpandShapeOp::create(
          e, dest.get().getType(), flat, getGroups(dest.get()),
          tensor::getMixedSizes(e, e.getLoc(), dest.get()));
      collapsed[result] = flat;
    }
    replaceOp(op, results);
  }

  unsigned count;
  SetVector<Operation *> ops;
  DenseMap<Value, Value> collapsed;
};

} // namespace

static bool hasFewResults(LinalgOp op) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  return type.hasStaticShape() && type.getNumElements() < kFewestRows;
}

void mp::joinReducedLoops(Operation *root, bool sharesRows) {
  DenseSet<Operation *> erased;
  for (LinalgOp seed : collect<LinalgOp>(
           root, [](LinalgOp op) { return op.getNumReductionLoops() > 1; })) {
    if (erased.contains(seed))
      continue;
    unsigned count = seed.getNumReductionLoops();
    Joiner joiner(count);
    if (canJoin(seed, count) && !sumsRowsFreely(seed) &&
        !(sharesRows && hasFewResults(seed)) &&
        (joiner.gather(seed, /*takesUsers=*/true) ||
         joiner.gather(seed, /*takesUsers=*/false)))
      joiner.joinAll(erased);
  }
}
