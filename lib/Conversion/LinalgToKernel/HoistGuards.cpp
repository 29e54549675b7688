// The mp-hoist-guards pass.
//
//   %y = linalg.generic   y[i, j] = { assert r[i] < m && j < n; x[r[i], j] }
//
// becomes
//
//   linalg.generic        for i: assert r[i] < m
//   linalg.generic        for j: assert j < n
//   %y = linalg.generic   y[i, j] = x[r[i], j]

#include "mp/Codegen/Passes.h"

#include "mp/Support/Linalg.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_HOISTGUARDSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::GenericOp;

/// The positions of the loops that a value depends on, as bits.
using LoopSet = uint64_t;

namespace {

/// A part of a guard's condition.
struct Condition {
  cf::AssertOp guard;
  Value holds;
};

class Hoister {
public:
  explicit Hoister(GenericOp op) : op(op), e(op) {}

  /// Fails if a guard depends on a result, or on a branch or a loop of the
  /// body.
  LogicalResult analyze() {
    for (OpOperand *input : op.getDpsInputOperands()) {
      LoopSet &own = loopsOf[op.getMatchingBlockArgument(input)];
      for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
        if (size != 1 && op.getMatchingIndexingMap(input).isFunctionOfDim(loop))
          own |= LoopSet{1} << loop;
    }
    for (Operation &inner : op.getBody()->without_terminator()) {
      if (auto guard = dyn_cast<cf::AssertOp>(inner)) {
        if (!findLoops(guard.getArg()))
          return failure();
        split(guard, guard.getArg());
      } else if (!isMemoryEffectFree(&inner)) {
        return failure();
      } else if (inner.getNumRegions() == 0) {
        noteLoops(inner);
      }
    }
    return success(!conditions.empty());
  }

  /// Whether the checks take fewer iterations than the op, or spare a copy: a
  /// result is not written to the caller's memory before its last guard.
  bool isWorthwhile() {
    int numLoops = static_cast<int>(op.getNumLoops() -
                                    llvm::count(op.getStaticLoopRanges(), 1));
    return llvm::any_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>) ||
           llvm::all_of(conditions.keys(), [&](LoopSet loops) {
             return llvm::popcount(loops) < numLoops;
           });
  }

  void hoist() {
    Value runs = e.boolConstant(true);
    for (Range range :
         cast<linalg::LinalgOp>(*op).createLoopRanges(e, e.getLoc())) {
      sizes.push_back(e.index(range.size));
      runs = e.both(runs, sizes.back() > 0);
    }
    // What a condition reads is guarded over some of the same loops.
    SmallVector<LoopSet> order(conditions.keys());
    llvm::sort(order, [](LoopSet a, LoopSet b) {
      return std::pair(llvm::popcount(a), a) < std::pair(llvm::popcount(b), b);
    });
    e.when(runs, [&] {
      for (LoopSet loops : order)
        buildCheck(loops);
    });
    for (auto guard :
         llvm::make_early_inc_range(op.getBody()->getOps<cf::AssertOp>()))
      guard.erase();
  }

private:
  std::optional<LoopSet> findLoops(Value value) {
    if (value.getParentBlock() != op.getBody())
      return 0;
    auto found = loopsOf.find(value);
    return found == loopsOf.end() ? std::nullopt : std::optional(found->second);
  }

  void noteLoops(Operation &inner) {
    LoopSet loops = 0;
    if (auto index = dyn_cast<linalg::IndexOp>(inner);
        index && op.getStaticLoopRanges()[index.getDim()] != 1)
      loops = LoopSet{1} << index.getDim();
    for (Value operand : inner.getOperands()) {
      std::optional<LoopSet> own = findLoops(operand);
      if (!own)
        return;
      loops |= *own;
    }
    for (Value result : inner.getResults())
      loopsOf[result] = loops;
  }

  void split(cf::AssertOp guard, Value holds, int64_t depth = 8) {
    if (auto both = holds.getDefiningOp<arith::AndIOp>(); both && depth > 0) {
      split(guard, both.getLhs(), depth - 1);
      split(guard, both.getRhs(), depth - 1);
    } else if (!matchPattern(holds, m_One())) {
      conditions[findLoops(holds).value_or(0)].push_back({guard, holds});
    }
  }

  /// Emits an op over `loops` alone, with their conditions and what those need.
  void buildCheck(LoopSet loops) {
    SmallVector<Value> inputs;
    SmallVector<AffineExpr> renamed;
    for (auto [loop, size] : llvm::enumerate(sizes)) {
      // Without its loop of size 1, a window would seem to span its operand.
      bool isKept =
          (loops >> loop & 1) != 0 || op.getStaticLoopRanges()[loop] == 1;
      renamed.push_back(isKept ? e.getAffineDimExpr(inputs.size())
                               : e.getAffineConstantExpr(0));
      if (isKept)
        inputs.push_back(buildExtent(size));
    }
    if (inputs.empty())
      inputs.push_back(buildExtent(e.index(1)));
    size_t count = inputs.size();
    SmallVector<AffineMap> maps;
    for (size_t loop = 0; loop < count; ++loop)
      maps.push_back(AffineMap::get(count, 0, e.getAffineDimExpr(loop)));

    SetVector<Value> needed;
    for (const Condition &condition : conditions[loops])
      needed.insert(condition.holds);
    for (size_t i = 0; i < needed.size(); ++i)
      if (Operation *producer = needed[i].getDefiningOp();
          producer && producer->getBlock() == op.getBody())
        needed.insert_range(producer->getOperands());
    SmallVector<Value> elements;
    for (OpOperand *input : op.getDpsInputOperands()) {
      if (!needed.contains(op.getMatchingBlockArgument(input)))
        continue;
      elements.push_back(op.getMatchingBlockArgument(input));
      inputs.push_back(input->get());
      maps.push_back(op.getMatchingIndexingMap(input).replaceDimsAndSymbols(
          renamed, {}, count, 0));
    }

    auto emitBody = [&](ValueRange arguments) {
      IRMapping copies;
      copies.map(elements, arguments.drop_front(count));
      for (Operation &inner : op.getBody()->without_terminator())
        copyIfNeeded(inner, needed, conditions[loops], renamed, copies);
      return SmallVector<Value>();
    };
    buildGeneric(
        e, inputs, {}, maps,
        SmallVector<utils::IteratorType>(count, utils::IteratorType::parallel),
        emitBody);
  }

  void copyIfNeeded(Operation &inner, const SetVector<Value> &needed,
                    ArrayRef<Condition> own, ArrayRef<AffineExpr> renamed,
                    IRMapping &copies) {
    Value holds;
    for (const Condition &condition : own) {
      if (condition.guard != &inner)
        continue;
      Value part = copies.lookupOrDefault(condition.holds);
      holds = holds ? e.both(holds, part) : part;
    }
    if (holds)
      e.clone(inner)->setOperand(0, holds);
    if (llvm::none_of(inner.getResults(),
                      [&](Value result) { return needed.contains(result); }))
      return;
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      auto loop = dyn_cast<AffineDimExpr>(renamed[index.getDim()]);
      copies.map(index.getResult(),
                 loop ? e.loopIndex(loop.getPosition()) : e.index(0));
    } else {
      e.clone(inner, copies);
    }
  }

  /// An operand that only gives a loop its size.
  Value buildExtent(Index size) {
    return tensor::EmptyOp::create(e, ArrayRef(size.getFolded()),
                                   e.getI8Type());
  }

  GenericOp op;
  Emitter e;
  SmallVector<Index> sizes;
  /// For the values of the body that a check can compute.
  DenseMap<Value, LoopSet> loopsOf;
  llvm::MapVector<LoopSet, SmallVector<Condition>> conditions;
};

} // namespace

/// Front ends fill the destination of a gather, which would be written before
/// its guards.
static void dropUnreadFills(GenericOp op) {
  Emitter e(op);
  for (OpOperand &dest : op.getDpsInitsMutable())
    if (matchFill(dest.get()) && !op.payloadUsesValueFromOperand(&dest) &&
        op.getMatchingIndexingMap(&dest).isPermutation())
      dest.set(buildLike(e, dest.get(), getElementTypeOrSelf(dest.get())));
}

namespace {
struct HoistGuardsPass : mp::impl::HoistGuardsPassBase<HoistGuardsPass> {
  void runOnOperation() override {
    for (GenericOp op : collect<GenericOp>(getOperation(), [](GenericOp op) {
           return op.hasPureTensorSemantics() && op->getNumResults() > 0 &&
                  op.getNumLoops() < 64 &&
                  !op.getBody()->getOps<cf::AssertOp>().empty();
         })) {
      Hoister hoister(op);
      if (succeeded(hoister.analyze()) && hoister.isWorthwhile())
        hoister.hoist();
      dropUnreadFills(op);
    }
  }
};
} // namespace
