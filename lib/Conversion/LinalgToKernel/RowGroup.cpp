#include "RowGroup.h"

#include "Aliases.h"
#include "mp/Analysis/Sums/SumOfProducts.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// Each op that joins is checked against all members. A group this large saves
/// next to nothing by growing.
constexpr size_t kMaxMembers = 128;
/// A single row of this length is worth dividing among threads, although the
/// users of its sum can then not be fused with it.
constexpr int64_t kSharedRowLength = 1 << 18;

/// The general path keeps the results of a window in registers.
static bool slidesWindow(LinalgOp op) {
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  auto slides = [&](bool isReduced) {
    return llvm::any_of(
        llvm::enumerate(op.getIteratorTypesArray()), [&](auto loop) {
          return linalg::isReductionIterator(loop.value()) == isReduced &&
                 sizes[loop.index()] != 1 && isWindowLoop(op, loop.index());
        });
  };
  return slides(/*isReduced=*/true) && slides(/*isReduced=*/false);
}

bool mp::fitsRowProgram(LinalgOp op) {
  if (!op || !op.hasPureTensorSemantics() || op->getNumResults() == 0 ||
      matchFill(op->getResult(0)) ||
      (op.getNumReductionLoops() > 0 && !matchReduction(op)))
    return false;
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  if (slidesWindow(op))
    return false;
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
    if (!map.dropZeroResults().isProjectedPermutation())
      return false;
  }
  return llvm::all_of(
      op.getBlock()->without_terminator(), [](Operation &inner) {
        return isa<linalg::IndexOp>(inner) || worksOnVectors(inner);
      });
}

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

/// Whether `op`, which reduces a middle dimension, has too few adjacent results
/// to fill a vector. If their number is dynamic, the answer is yes for a
/// softmax or a norm, which say `reassoc`: reduced along rows, each is a single
/// kernel.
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
  int64_t length =
      summed.empty() ? 1 : op.getStaticLoopRanges()[summed.front()];
  return sumsRowsFreely(op) || summed.size() > 1 ||
         (hasAdjacentResults(op) && !hasNarrowResults(op)) ||
         (summed.size() == 1 && getAccesses(op).back().position.empty() &&
          (ShapedType::isDynamic(length) ? !endsWithFreeReduction(op)
                                         : length >= kSharedRowLength));
}

/// Without fixed orders, `mpk.reduce_rows` is only for reductions whose result
/// is one row. A reduction that may reassociate its last loop runs along that
/// loop instead, so that the order of a softmax does not depend on its sizes.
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
  int64_t place = 0;
  for (Operation *op = seed; op && place >= -kFusionReach;
       op = op->getPrevNode())
    places[op] = place--;
  place = 0;
  for (Operation *op = seed; op && place <= kFusionReach;
       op = op->getNextNode())
    places[op] = place++;
  add(seed, loops);
  grow();
}

/// An op may only be able to join once another has, so this takes rounds.
void RowGroup::grow() {
  for (size_t before = 0; before < members.size();) {
    before = members.size();
    for (Operation *neighbour : findNeighbours()) {
      if (!refused.insert(neighbour).second || !isCandidate(neighbour))
        continue;
      auto op = cast<LinalgOp>(neighbour);
      size_t size = members.size();
      if (std::optional<Loops> loops = matchLoops(op))
        tryToAdd(op, *loops);
      else
        tryToAddWithUser(op);
      for (auto &added : llvm::drop_begin(members, size))
        reconsiderAround(added.first);
    }
  }
}

/// A new member matters only to its producers and consumers, to the ops with
/// which the group had no tensor in common before, and to the producers of all
/// those, which may join along with them.
void RowGroup::reconsiderAround(Operation *member) {
  SmallVector<Operation *> affected = {member};
  for (const TensorAccess &access : members[member].accesses) {
    Operation *producer = access.tensor.getDefiningOp();
    if (accessed.insert(access.tensor).second || producer == member)
      llvm::append_range(affected, getUsers(access.tensor));
    if (producer)
      affected.push_back(producer);
  }
  for (Operation *op : affected) {
    refused.erase(op);
    for (Value operand : op->getOperands())
      refused.erase(stripAliases(operand).getDefiningOp());
  }
}

AffineExpr RowGroup::getColumnLoop() const {
  return getAffineDimExpr(numLoops - 1, context);
}

SmallVector<LinalgOp> RowGroup::getMembers() const {
  auto ops = llvm::map_to_vector(
      members, [](const auto &member) { return cast<LinalgOp>(member.first); });
  llvm::sort(
      ops, [&](LinalgOp a, LinalgOp b) { return places.at(a) < places.at(b); });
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
                  (getReduced(other, member.second.loops) == reduced &&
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
    for (const Member &member : llvm::make_second_range(members)) {
      for (const TensorAccess &known : member.accesses) {
        for (const TensorAccess &access : own) {
          if (access.tensor != known.tensor)
            continue;
          Operation *producer = known.tensor.getDefiningOp();
          if (passing != (producer == op || contains(producer)))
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
  DenseMap<Value, ArrayRef<AffineExpr>> positions;
  for (const auto &[op, member] : members) {
    for (const TensorAccess &access : member.accesses) {
      Operation *producer = access.tensor.getDefiningOp();
      if (!contains(producer))
        continue;
      if (producer != op && reducesRows(cast<LinalgOp>(producer)))
        return false;
      if (positions.try_emplace(access.tensor, access.position).first->second !=
          ArrayRef(access.position))
        return false;
    }
  }
  return true;
}

bool RowGroup::escapes(Value value) const {
  SmallVector<Operation *> users = getUsers(value);
  return users.size() == kMaxUsers ||
         !llvm::all_of(users, [&](Operation *user) { return contains(user); });
}

FailureOr<SmallVector<Operation *>> RowGroup::findDependents() const {
  SetVector<Operation *> reached(llvm::from_range,
                                 llvm::make_first_range(members));
  int64_t last = 0;
  for (Operation *member : reached)
    last = std::max(last, places.at(member));
  for (size_t i = 0; i < reached.size(); ++i) {
    Operation *op = reached[i];
    for (Operation *inner : op->getUsers()) {
      Operation *user = op->getBlock()->findAncestorOpInBlock(*inner);
      if (places.lookup_or(user, last + 1) > last)
        continue;
      // A member cannot wait for an op that waits for the group.
      if (contains(user) && !contains(op) &&
          !contains(stripAliases(op->getResult(0)).getDefiningOp()))
        return failure();
      reached.insert(user);
    }
  }
  SmallVector<Operation *> dependents(
      reached.getArrayRef().drop_front(members.size()));
  if (!llvm::all_of(dependents, isMemoryEffectFree))
    return failure();
  llvm::sort(dependents, [&](Operation *a, Operation *b) {
    return places.at(a) < places.at(b);
  });
  return dependents;
}

bool RowGroup::isCandidate(Operation *op) const {
  return members.size() < kMaxMembers && places.contains(op) && !contains(op) &&
         fitsRowProgram(dyn_cast<LinalgOp>(op));
}

void RowGroup::add(LinalgOp op, const Loops &loops) {
  members[op] = {loops, getAccesses(op, loops)};
}

bool RowGroup::tryToAdd(LinalgOp op, const Loops &loops) {
  add(op, loops);
  if (hasConsistentAccesses() && succeeded(findDependents()))
    return true;
  members.pop_back();
  return false;
}

/// A broadcast along the columns shares no tensor of that size with the group,
/// but its user may.
void RowGroup::tryToAddWithUser(LinalgOp op) {
  for (Operation *user : getUsers(op->getResult(0))) {
    std::optional<Loops> loops =
        isCandidate(user) ? matchLoops(cast<LinalgOp>(user)) : std::nullopt;
    if (!loops)
      continue;
    add(cast<LinalgOp>(user), *loops);
    loops = isCandidate(op) ? matchLoops(op) : std::nullopt;
    if (loops && tryToAdd(op, *loops))
      return;
    members.pop_back();
  }
}

/// Producers, consumers, and reductions that read what a member reads.
SetVector<Operation *> RowGroup::findNeighbours() const {
  SetVector<Operation *> found;
  DenseSet<Value> seen;
  for (const Member &member : llvm::make_second_range(members)) {
    for (const TensorAccess &access : member.accesses) {
      if (!seen.insert(access.tensor).second)
        continue;
      Operation *producer = access.tensor.getDefiningOp();
      found.insert(producer);
      for (Operation *user : getUsers(access.tensor))
        if (auto op = dyn_cast<LinalgOp>(user))
          if (contains(producer) || op.getNumReductionLoops() > 0)
            found.insert(user);
    }
  }
  return found;
}
