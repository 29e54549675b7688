// Drives the rules with MLIR's dataflow solver.

#include "mp/Analysis/RangeAnalysis.h"

#include "mp/Analysis/Range/Rules.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/DeclaredRange.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Analysis/DataFlow/SparseAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;

/// Whether a loop or a branch passes `value` around.
static bool isCarried(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return false;
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto structured = dyn_cast<linalg::LinalgOp>(owner))
    return argument.getArgNumber() >= structured.getNumDpsInputs();
  return !argument.getOwner()->isEntryBlock() ||
         isa<LoopLikeOpInterface>(owner);
}

/// Whether no op can change the contents of the memref `value`.
static bool isOnlyRead(Value value) {
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    auto effects = dyn_cast<MemoryEffectOpInterface>(user);
    auto view = dyn_cast<bufferization::ToTensorOp>(user);
    return effects && !user->hasTrait<OpTrait::IsTerminator>() &&
           !effects.getEffectOnValue<MemoryEffects::Write>(value) &&
           (isa<linalg::LinalgOp>(user) ||
            !effects.hasEffect<MemoryEffects::Write>()) &&
           !(view && view.getWritable()) &&
           llvm::none_of(user->getResultTypes(), llvm::IsaPred<BaseMemRefType>);
  });
}

namespace {

class RangeLattice : public dataflow::AbstractSparseLattice {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RangeLattice)
  using AbstractSparseLattice::AbstractSparseLattice;

  ChangeResult join(const AbstractSparseLattice &other) override {
    const auto &known = static_cast<const RangeLattice &>(other).range;
    return known ? include(*known) : ChangeResult::NoChange;
  }

  ChangeResult include(const NumericRange &more) {
    NumericRange next = range ? mp::join(*range, more) : more;
    if (next == range)
      return ChangeResult::NoChange;
    // A value that goes round a loop could grow by a step each time.
    if (range && ++numChanges > (isCarried(getAnchor()) ? 8 : 64))
      next = widen(next);
    range = next;
    return ChangeResult::Change;
  }

  void print(raw_ostream &os) const override {
    os << (range ? range->str() : "<none>");
  }

  /// Absent until the value is found to be computed.
  std::optional<NumericRange> range;

private:
  /// Widening: gives up the bounds that have not converged.
  NumericRange widen(NumericRange next) const {
    NumericRange all = NumericRange::ofType(getAnchor().getType());
    if (next.bits != range->bits)
      return mp::join(next, all);
    if (next.lo < range->lo)
      next.lo = all.lo;
    if (next.hi > range->hi)
      next.hi = all.hi;
    return next.noTighterThan(Tightness::Loose);
  }

  int numChanges = 0;
};

class Propagation
    : public dataflow::SparseForwardDataFlowAnalysis<RangeLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Propagation)
  Propagation(DataFlowSolver &solver, const RangeAnalysis &analysis)
      : SparseForwardDataFlowAnalysis(solver), analysis(analysis) {}

  LogicalResult initialize(Operation *top) override {
    // What these loops compute does not flow through their terminators.
    top->walk([&](LoopLikeOpInterface loop) {
      if (loop->getNumResults() == 0 || isa<scf::ForOp, scf::WhileOp>(loop))
        return;
      for (Value value : loop->getResults())
        setToEntryState(getLatticeElement(value));
      for (Value value : loop.getRegionIterArgs())
        if (value.getParentRegion()->getParentOp() == loop)
          setToEntryState(getLatticeElement(value));
    });
    return SparseForwardDataFlowAnalysis::initialize(top);
  }

  LogicalResult visitOperation(Operation *op, ArrayRef<const RangeLattice *>,
                               ArrayRef<RangeLattice *>) override {
    for (OpResult result : op->getResults())
      apply(result, op, getProgramPointAfter(op), [&](const RangeQuery &range) {
        return inferUnrounded(result, range);
      });
    return success();
  }

  void visitNonControlFlowArguments(Operation *op,
                                    const RegionSuccessor &successor,
                                    ArrayRef<RangeLattice *> lattices,
                                    unsigned) override {
    for (RangeLattice *lattice : lattices) {
      if (llvm::is_contained(successor.getSuccessorInputs(),
                             lattice->getAnchor()))
        continue;
      auto argument = dyn_cast<BlockArgument>(lattice->getAnchor());
      if (!argument) {
        setToEntryState(lattice);
        continue;
      }
      apply(argument, op, getProgramPointBefore(argument.getOwner()),
            [&](const RangeQuery &range) {
              return inferArgument(argument, range);
            });
    }
  }

  void setToEntryState(RangeLattice *lattice) override {
    Value value = lattice->getAnchor();
    NumericRange range = getEntryRange(value);
    if (auto argument = dyn_cast<BlockArgument>(value))
      range.sources = uint64_t(1) << argument.getArgNumber() % 64;
    propagateIfChanged(lattice, lattice->include(range));
  }

private:
  /// One function returns the condition of every guard that shows numbers.
  LogicalResult visitCallOperation(
      CallOpInterface call,
      ArrayRef<const dataflow::AbstractSparseLattice *> operands,
      ArrayRef<dataflow::AbstractSparseLattice *> results) override {
    Operation *callee = call.resolveCallableInTable(&symbols);
    auto service =
        callee ? callee->getAttrOfType<StringAttr>(kRuntimeAttr) : nullptr;
    if (!service || service != kDetailService || operands.empty() ||
        results.size() != 1)
      return SparseForwardDataFlowAnalysis::visitCallOperation(call, operands,
                                                               results);
    join(results.front(), *operands.front());
    return success();
  }

  /// A range that a function declares is trusted, whatever its callers pass.
  void visitCallableOperation(
      CallableOpInterface callable,
      ArrayRef<dataflow::AbstractSparseLattice *> arguments) override {
    if (llvm::any_of(callable.getCallableRegion()->getArguments(),
                     getDeclaredRange))
      return AbstractSparseForwardDataFlowAnalysis::setAllToEntryStates(
          arguments);
    SparseForwardDataFlowAnalysis::visitCallableOperation(callable, arguments);
  }

  NumericRange getEntryRange(Value value) const {
    if (isa<BaseMemRefType>(value.getType()) && !isOnlyRead(value))
      return getUnknown(value.getType());
    if (std::optional<DeclaredRange> declared = getDeclaredRange(value)) {
      if (auto low = dyn_cast<IntegerAttr>(declared->low))
        return NumericRange::ofBits(ConstantIntRanges::range(
            low.getValue(), cast<IntegerAttr>(declared->high).getValue(),
            !declared->isUnsigned));
      return NumericRange::between(
                 cast<FloatAttr>(declared->low).getValueAsDouble(),
                 cast<FloatAttr>(declared->high).getValueAsDouble())
          .convertTo(value.getType());
    }
    std::optional<double> limit = analysis.options.maxMagnitude;
    if (limit && describeArgument(value) &&
        isa<FloatType>(getValueType(value))) {
      limit = std::min(*limit, FloatLimits(value.getType()).largest);
      return NumericRange::between(-*limit, *limit).convertTo(value.getType());
    }
    return getUnknown(value.getType());
  }

  /// A narrow integer is assumed to take every value of its type.
  static NumericRange getUnknown(Type type) {
    NumericRange range = NumericRange::ofType(type);
    if (range.bits && range.bits->smin().getBitWidth() <= 16)
      range.tightness = Tightness::Free;
    return range;
  }

  /// Runs `rule` now, and again whenever a range that it has read grows.
  void
  apply(Value value, Operation *at, ProgramPoint *point,
        function_ref<std::optional<NumericRange>(const RangeQuery &)> rule) {
    RangeQuery query(at, analysis, [&](Value other) {
      return getLatticeElementFor(point, other)->range;
    });
    std::optional<NumericRange> range = rule(query);
    if (!query.isComplete())
      return;
    // Anything may be stored in memory.
    Type type = value.getType();
    RangeLattice *lattice = getLatticeElement(value);
    propagateIfChanged(lattice,
                       lattice->include(range && !isa<BaseMemRefType>(type)
                                            ? range->convertTo(type)
                                            : getUnknown(type)));
  }

  const RangeAnalysis &analysis;
  SymbolTableCollection symbols;
};

} // namespace

RangeAnalysis::RangeAnalysis(Operation *root, const RangeOptions &options)
    : options(options) {
  dataflow::loadBaselineAnalyses(solver);
  solver.load<Propagation>(*this);
  // Half-finished ranges would be too small.
  if (failed(solver.initializeAndRun(root)))
    solver.eraseAllStates();
}

RangeQuery::RangeQuery(Operation *at, const RangeAnalysis &analysis)
    : RangeQuery(at, analysis, [&analysis](Value value) {
        const auto *lattice = analysis.solver.lookupState<RangeLattice>(value);
        return lattice ? lattice->range : std::nullopt;
      }) {}

NumericRange RangeAnalysis::lookup(Value value, Operation *at) const {
  return RangeQuery(at, *this)(value);
}

bool RangeAnalysis::mayRun(Operation *op) const {
  const auto *state = solver.lookupState<dataflow::Executable>(
      solver.getProgramPointBefore(op->getBlock()));
  return !state || state->isLive();
}
