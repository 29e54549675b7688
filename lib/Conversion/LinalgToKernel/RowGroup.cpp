#include "RowGroup.h"

#include "Aliases.h"
#include "ContractionForm.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// Each op that joins is checked against all members. A group this large saves
/// next to nothing by growing.
constexpr size_t kMaxMembers = 128;
/// Threads share a lone row of this length, at the price of its fused users.
constexpr int64_t kSharedRowLength = 1 << 18;

bool mp::fitsRowProgram(LinalgOp op) {
  if (!op || !op.hasPureTensorSemantics() || op->getNumResults() == 0 ||
      matchFill(op->getResult(0)) ||
      (op.getNumReductionLoops() > 0 && !matchReduction(op)))
    return false;
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (!getElementTypeOrSelf(operand.get()).isIntOrIndexOrFloat() ||
        isa<VectorType>(operand.get().getType()))
      return false;
    // A loop of size 1 is dropped, so all operands must agree on which those
    // are.
    if (!op.isScalar(&operand))
      for (auto [expr, size] :
           llvm::zip(map.getResults(), getSizes(operand.get())))
        if (auto loop = dyn_cast<AffineDimExpr>(expr);
            loop && (size == 1) != (sizes[loop.getPosition()] == 1))
          return false;
    if (!op.isDpsInit(&operand))
      continue;
    // Each parallel iteration has an element of its own, and no element is
    // left as the destination had it.
    for (auto [loop, type] : llvm::enumerate(op.getIteratorTypesArray()))
      if (sizes[loop] != 1 &&
          map.isFunctionOfDim(loop) != (type == utils::IteratorType::parallel))
        return false;
    for (auto [expr, size] :
         llvm::zip(map.getResults(), getSizes(operand.get())))
      if (!isa<AffineDimExpr>(expr) && size != 1)
        return false;
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return false;
  }
  return llvm::all_of(
      op.getBlock()->without_terminator(), [](Operation &inner) {
        return isa<linalg::IndexOp>(inner) || worksOnVectors(inner);
      });
}

namespace {
/// A tensor that an op reads or makes, and the indices of its dimensions that
/// are not 1. An alias has the same.
struct TensorAccess {
  Value tensor;
  SmallVector<AffineExpr> position;
  /// For each of those dimensions, the loop that has its size, or null.
  SmallVector<AffineExpr> spans;
};
} // namespace

/// The one of `loops` that runs over the whole of a dimension which an op
/// indexes with `expr`, or null.
static AffineExpr getSpan(AffineExpr expr, ArrayRef<AffineExpr> loops) {
  if (!isa<AffineDimExpr>(expr))
    return nullptr;
  return dyn_cast<AffineDimExpr>(expr.replaceDims(loops));
}

/// In terms of `loops`, or of the op's own loops if there are none.
static SmallVector<TensorAccess> getAccesses(LinalgOp op,
                                             ArrayRef<AffineExpr> loops = {}) {
  SmallVector<TensorAccess> accesses;
  for (OpOperand &operand : op->getOpOperands()) {
    if (op.isScalar(&operand))
      continue;
    SmallVector<AffineExpr> position, spans;
    for (auto [expr, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   getSizes(operand.get()))) {
      if (size == 1)
        continue;
      position.push_back(expr.replaceDims(loops));
      spans.push_back(getSpan(expr, loops));
    }
    if (op.payloadUsesValueFromOperand(&operand))
      accesses.push_back({stripAliases(operand.get()), position, spans});
    if (op.isDpsInit(&operand))
      accesses.push_back({op.getTiedOpResult(&operand), position, spans});
  }
  return accesses;
}

static std::optional<unsigned> getInnermostLoop(const TensorAccess &access) {
  auto loop = dyn_cast_if_present<AffineDimExpr>(
      access.position.empty() ? nullptr : access.position.back());
  return loop ? std::optional(loop.getPosition()) : std::nullopt;
}

/// The reduction loops of `op` whose size is not 1.
static SmallVector<unsigned> getSummedLoops(LinalgOp op) {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  llvm::erase_if(loops, [&](unsigned loop) { return sizes[loop] == 1; });
  return loops;
}

/// Whether neighbouring results of `op` reduce neighbours in memory.
static bool hasAdjacentResults(LinalgOp op) {
  SmallVector<TensorAccess> accesses = getAccesses(op);
  std::optional<unsigned> loop = getInnermostLoop(accesses.back());
  if (!loop)
    return false;
  // The rows of a window are too short to be the columns.
  if (SmallVector<unsigned> summed = getSummedLoops(op); summed.size() > 1)
    return llvm::any_of(accesses, [&](const TensorAccess &access) {
      AffineMap map =
          AffineMap::get(op.getNumLoops(), 0, access.position, op.getContext());
      return llvm::all_of(
                 summed,
                 [&](unsigned each) { return map.isFunctionOfDim(each); }) &&
             access.position.back().isFunctionOfDim(*loop);
    });
  const TensorAccess &source = *llvm::max_element(
      accesses, [](const TensorAccess &a, const TensorAccess &b) {
        return a.position.size() < b.position.size();
      });
  return getInnermostLoop(source) == loop;
}

bool mp::sumsRowsFreely(LinalgOp op) {
  ArrayRef<AffineExpr> position = getResultMap(op).getResults();
  return mayReassociate(op) && !position.empty() &&
         position.back() ==
             getAffineDimExpr(op.getNumLoops() - 1, op.getContext());
}

static bool endsWithFreeReduction(LinalgOp op) {
  auto reduction = matchReduction(op);
  auto combiner = dyn_cast_if_present<arith::ArithFastMathInterface>(
      reduction ? reduction->combiner : nullptr);
  return combiner &&
         bitEnumContainsAll(combiner.getFastMathFlagsAttr().getValue(),
                            arith::FastMathFlags::reassoc) &&
         op.getIteratorTypesArray().back() == utils::IteratorType::reduction;
}

/// Whether the results of `op`, which reduces a middle dimension, would leave
/// most lanes idle. Of a softmax or a norm, which say `reassoc`, that is
/// assumed unless their size is known: along their rows they are one kernel.
static bool hasNarrowResults(LinalgOp op) {
  constexpr int64_t kFewestLanes = 8;
  TensorAccess result = getAccesses(op).back();
  int64_t size = op.getStaticLoopRanges()[*getInnermostLoop(result)];
  if (ShapedType::isStatic(size))
    return size < kFewestLanes && result.position.size() > 1;
  return endsWithFreeReduction(op);
}

bool mp::prefersReducingRows(LinalgOp op) {
  SmallVector<unsigned> summed = getSummedLoops(op);
  return sumsRowsFreely(op) || summed.size() > 1 ||
         (hasAdjacentResults(op) && !hasNarrowResults(op)) ||
         (summed.size() == 1 && getAccesses(op).back().position.empty() &&
          op.getStaticLoopRanges()[summed.front()] >= kSharedRowLength);
}

/// Where a sum over rows has an order of its own, it is used for reductions to
/// one row. One that is free to reassociate its last loop stays along that, so
/// that the order of a softmax does not depend on its other sizes.
static bool reducesToOneRow(LinalgOp op) {
  if (endsWithFreeReduction(op))
    return false;
  return getAccesses(op).back().position.size() == 1 &&
         (op.getNumReductionLoops() > 1 || hasAdjacentResults(op));
}

RowGroup::RowGroup(LinalgOp seed, bool fixedOrders)
    : context(seed.getContext()), fixedOrders(fixedOrders) {
  // The columns will be the lanes of vectors.
  std::optional<unsigned> column = getInnermostLoop(getAccesses(seed).back());
  SmallVector<unsigned> reduced;
  seed.getReductionDims(reduced);
  if (!reduced.empty()) {
    bool overRows =
        matchFill(seed.getDpsInits().front()) &&
        (fixedOrders ? prefersReducingRows(seed) : reducesToOneRow(seed));
    bool isFree = overRows && fixedOrders && sumsRowsFreely(seed);
    isFlat = overRows && fixedOrders && !isFree && !hasAdjacentResults(seed);
    if (isFree)
      column = seed.getNumLoops() - 1;
    if (SmallVector<unsigned> summed = getSummedLoops(seed);
        !overRows || isFlat)
      column = summed.empty() ? reduced.back() : summed.back();
  }
  Loops loops(seed.getNumLoops(), getAffineConstantExpr(0, context));
  for (auto [loop, size] : llvm::enumerate(seed.getStaticLoopRanges()))
    if (size != 1 && loop != column)
      loops[loop] = getAffineDimExpr(numLoops++, context);
  ++numLoops;
  if (column)
    loops[*column] = getColumnLoop();
  if (!coversLoops(seed, loops))
    return;
  members[seed] = loops;

  // An op may only be able to join once another has.
  for (bool grew = true; grew;) {
    grew = false;
    for (LinalgOp op : findNeighbours())
      grew |= tryToAdd(op) || tryToAddWithUser(op);
  }
}

AffineExpr RowGroup::getColumnLoop() const {
  return getAffineDimExpr(numLoops - 1, context);
}

SmallVector<LinalgOp> RowGroup::getMembers() const {
  auto ops = llvm::map_to_vector(
      members, [](const auto &member) { return cast<LinalgOp>(member.first); });
  llvm::sort(ops, [](LinalgOp a, LinalgOp b) { return a->isBeforeInBlock(b); });
  return ops;
}

AffineMap RowGroup::getMap(OpOperand &operand) const {
  auto op = cast<LinalgOp>(operand.getOwner());
  return op.getMatchingIndexingMap(&operand).replaceDimsAndSymbols(
      getLoops(op), {}, numLoops, 0);
}

std::optional<unsigned> RowGroup::findSpannedDim(OpOperand &operand,
                                                 AffineExpr loop) const {
  auto op = cast<LinalgOp>(operand.getOwner());
  AffineMap map = op.getMatchingIndexingMap(&operand);
  for (auto [dim, expr] : llvm::enumerate(map.getResults()))
    if (getSpan(expr, getLoops(op)) == loop)
      return dim;
  return std::nullopt;
}

static SmallVector<AffineExpr> getReduced(LinalgOp op,
                                          ArrayRef<AffineExpr> loops) {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  SmallVector<AffineExpr> reduced;
  for (unsigned dim : dims)
    if (isa<AffineDimExpr>(loops[dim]))
      reduced.push_back(loops[dim]);
  return reduced;
}

bool RowGroup::reducesRows(LinalgOp member) const {
  return member.getNumReductionLoops() > 0 &&
         (isFlat || !llvm::is_contained(getReduced(member, getLoops(member)),
                                        getColumnLoop()));
}

/// Whether `op` works on each element, or is pointwise on each row.
bool RowGroup::coversLoops(LinalgOp op, const Loops &loops) const {
  auto used = llvm::filter_to_vector(loops, llvm::IsaPred<AffineDimExpr>);
  if (DenseSet<AffineExpr>(used.begin(), used.end()).size() != used.size())
    return false;
  bool hasColumns = llvm::is_contained(used, getColumnLoop());
  if (used.size() + (hasColumns || isFlat ? 0 : 1) != numLoops)
    return false;
  if (op.getNumReductionLoops() == 0)
    return true;
  SmallVector<AffineExpr> reduced = getReduced(op, loops);
  bool sumsColumns = llvm::is_contained(reduced, getColumnLoop());
  if (sumsColumns && fixedOrders && sumsRowsFreely(op))
    return false;
  if (sumsColumns && !isFlat)
    return reduced.size() == 1;
  return hasColumns && canReduceRows(op, loops);
}

bool RowGroup::canReduceRows(LinalgOp op, const Loops &loops) const {
  SmallVector<AffineExpr> reduced = getReduced(op, loops);
  if (!matchFill(op.getDpsInits().front()))
    return false;
  if (!fixedOrders)
    return reduced.size() + 1 == numLoops;
  // The terms must come in the order of the op's own loops.
  auto comesFirst = [](AffineExpr a, AffineExpr b) {
    return cast<AffineDimExpr>(a).getPosition() <
           cast<AffineDimExpr>(b).getPosition();
  };
  return llvm::is_sorted(reduced, comesFirst) &&
         llvm::all_of(members, [&](const auto &member) {
           auto other = cast<LinalgOp>(member.first);
           return !reducesRows(other) ||
                  (getReduced(other, member.second) == reduced &&
                   sumsRowsFreely(other) == sumsRowsFreely(op));
         });
}

/// Two loops have the same size if they span the same dimension of a tensor.
std::optional<RowGroup::Loops> RowGroup::matchLoops(LinalgOp op) const {
  Loops loops(op.getNumLoops());
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    if (size == 1)
      loops[loop] = getAffineConstantExpr(0, context);

  SmallVector<TensorAccess> own = getAccesses(op);
  // Tensors that pass between the op and a member leave no choice, so they go
  // first.
  for (bool passing : {true, false}) {
    for (const auto &[member, memberLoops] : members) {
      for (const TensorAccess &known :
           getAccesses(cast<LinalgOp>(member), memberLoops)) {
        Operation *producer = known.tensor.getDefiningOp();
        if (passing != (producer == op || contains(producer)))
          continue;
        for (const TensorAccess &access : own) {
          if (access.tensor != known.tensor)
            continue;
          for (auto [mine, theirs] : llvm::zip(access.spans, known.spans))
            if (auto loop = dyn_cast_if_present<AffineDimExpr>(mine);
                loop && !loops[loop.getPosition()])
              loops[loop.getPosition()] = theirs;
        }
      }
    }
  }
  if (llvm::is_contained(loops, AffineExpr()) || !coversLoops(op, loops))
    return std::nullopt;
  return loops;
}

/// Whether each member reads another's result just where that is computed.
bool RowGroup::hasConsistentAccesses() const {
  DenseMap<Value, SmallVector<AffineExpr>> positions;
  for (const auto &[member, loops] : members) {
    for (const TensorAccess &access :
         getAccesses(cast<LinalgOp>(member), loops)) {
      Operation *producer = access.tensor.getDefiningOp();
      if (!contains(producer))
        continue;
      if (producer != member && reducesRows(cast<LinalgOp>(producer)))
        return false;
      if (positions.try_emplace(access.tensor, access.position).first->second !=
          access.position)
        return false;
    }
  }
  return true;
}

bool RowGroup::escapes(Value value) const {
  SmallVector<OpOperand *> uses;
  collectUses(value, uses);
  return llvm::any_of(
      uses, [&](OpOperand *use) { return !contains(use->getOwner()); });
}

FailureOr<SmallVector<Operation *>> RowGroup::findDependents() const {
  SmallVector<LinalgOp> ops = getMembers();
  SetVector<Operation *> dependents;
  for (Operation *op = ops.front(); op != ops.back()->getNextNode();
       op = op->getNextNode()) {
    bool waits = false, waitsForOthers = false;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands()) {
        Operation *producer = operand.getDefiningOp();
        waits |= contains(producer) || dependents.contains(producer);
        waitsForOthers |= dependents.contains(producer) &&
                          !contains(stripAliases(operand).getDefiningOp());
      }
    });
    if (contains(op) ? waitsForOthers : waits && !isMemoryEffectFree(op))
      return failure();
    if (waits && !contains(op))
      dependents.insert(op);
  }
  return SmallVector<Operation *>(dependents.takeVector());
}

bool RowGroup::tryToAdd(LinalgOp op) {
  if (contains(op) || members.size() >= kMaxMembers)
    return false;
  std::optional<Loops> loops = matchLoops(op);
  if (!loops)
    return false;
  members[op] = *loops;
  if (hasConsistentAccesses() && succeeded(findDependents()))
    return true;
  members.pop_back();
  return false;
}

/// A broadcast along the columns shares no tensor of that size with the group,
/// but its user may.
bool RowGroup::tryToAddWithUser(LinalgOp op) {
  SmallVector<OpOperand *> uses;
  if (!contains(op))
    collectUses(op->getResult(0), uses);
  for (OpOperand *use : uses) {
    auto user = dyn_cast<LinalgOp>(use->getOwner());
    if (!fitsRowProgram(user) || user->getBlock() != op->getBlock() ||
        contains(user))
      continue;
    std::optional<Loops> loops = matchLoops(user);
    if (!loops)
      continue;
    members[user] = *loops;
    if (tryToAdd(op))
      return true;
    members.pop_back();
  }
  return false;
}

/// Producers, consumers, and reductions that read what a member reads.
SmallVector<LinalgOp> RowGroup::findNeighbours() const {
  SetVector<Operation *> found;
  DenseSet<Value> seen;
  for (Operation *member : llvm::make_first_range(members)) {
    for (const TensorAccess &access : getAccesses(cast<LinalgOp>(member))) {
      if (!seen.insert(access.tensor).second)
        continue;
      Operation *producer = access.tensor.getDefiningOp();
      found.insert(producer);
      SmallVector<OpOperand *> uses;
      collectUses(access.tensor, uses);
      for (OpOperand *use : uses)
        if (auto user = dyn_cast<LinalgOp>(use->getOwner()))
          if (contains(producer) || user.getNumReductionLoops() > 0)
            found.insert(user);
    }
  }
  Block *block = members.front().first->getBlock();
  SmallVector<LinalgOp> neighbours;
  for (Operation *op : found)
    if (op && op->getBlock() == block && !contains(op) &&
        fitsRowProgram(dyn_cast<LinalgOp>(op)))
      neighbours.push_back(cast<LinalgOp>(op));
  return neighbours;
}
