#include "WarpCode.h"

#include "../Utils/GlobalAccess.h"
#include "../Utils/Launch.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Combiner.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Lockstep/Body.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// More columns a lane would leave most lanes idle on a row of a table.
constexpr int64_t kMaxWidth = 8;

namespace {
/// Where a row begins is known only on the device, so each access chooses
/// between one vector and single elements.
class LaneStep : public LockstepBody {
public:
  LaneStep(Emitter &e, linalg::LinalgOp op, const LockstepAnalysis &analysis,
           Index at, const Lanes &lanes)
      : LockstepBody(e, op, analysis, {at}, lanes),
        isInLoop(!op.getBlock()->getOps<scf::ForOp>().empty()) {}

private:
  /// The addresses of more elements would cost too many registers.
  static constexpr int64_t kMaxClamped = 4;
  bool isInLoop;

  Value isVector(const GlobalAccess &access, const Point &point,
                 const Lanes &along) {
    if (!access.hasVectors(along.loop, along.width))
      return e.boolConstant(false);
    if (along.width == 1 && !along.count)
      return e.boolConstant(true);
    return e.both(
        equal(*along.count, along.width),
        equal(access.getAddress(e, point) % access.getAlignment(along.width),
              0));
  }

  Value loadLanes(const Access &given, const Point &point,
                  const Lanes &along) override {
    GlobalAccess access(given.getMemRef(), given.getMap());
    return e.choose(
        isVector(access, point, along),
        VectorType::get(along.width, access.getElementType()),
        [&] { return access.load(e, point, {along.loop, along.width}); },
        [&] {
          return isInLoop && along.count && along.width <= kMaxClamped
                     ? loadClamped(access, point, along)
                     : access.load(e, point, along);
        });
  }

  /// Single elements with no branch for each, which would keep ptxas from
  /// having the rows of several iterations in flight.
  Value loadClamped(const GlobalAccess &access, const Point &point,
                    const Lanes &along) {
    SmallVector<Value> elements = {access.loadScalar(e, point)};
    for (int64_t lane = 1; lane < along.width; ++lane)
      elements.push_back(access.loadScalar(
          e,
          advance(point, along.loop, e.select(*along.count > lane, lane, 0))));
    return vector::FromElementsOp::create(
        e, VectorType::get(along.width, access.getElementType()), elements);
  }

  void storeLanes(const Access &given, Value vector, const Point &point,
                  const Lanes &along) override {
    GlobalAccess access(given.getMemRef(), given.getMap());
    e.when(
        isVector(access, point, along),
        [&] { access.store(e, vector, point, {along.loop, along.width}); },
        [&] { access.store(e, vector, point, along); });
  }
};
} // namespace

/// 16 bytes of the widest elements that `op` reads along the row.
static int64_t chooseWidth(linalg::LinalgOp op,
                           const LockstepAnalysis &analysis) {
  int64_t bytes = kVectorBytes / kMaxWidth;
  auto note = [&](Value element) {
    if (!element.use_empty() &&
        analysis.getVariation(element) == Variation::Arbitrary)
      bytes = std::max(bytes, getByteSize(element.getType()));
  };
  llvm::for_each(op.getBlock()->getArguments(), note);
  op.getBlock()->walk([&](memref::LoadOp load) { note(load); });
  return std::max<int64_t>(kVectorBytes / bytes, 2);
}

static void emitRowOp(Emitter &e, linalg::LinalgOp op,
                      const LockstepAnalysis &analysis, Index lane,
                      Index columns, int64_t width) {
  auto getLanes = [&](Index at) {
    return width == 1 ? Lanes{0, 1} : Lanes{0, width, min(columns - at, width)};
  };
  std::optional<Reduction> reduction = matchReduction(op);
  if (!reduction)
    return e.loop(lane * width, columns, kWarpSize * width, [&](Index at) {
      LaneStep(e, op, analysis, at, getLanes(at)).emitAndStore();
    });

  if (reduction->kind == arith::AtomicRMWKind::addf)
    recordSum(
        op,
        Summation()
            .addChain(SumItems::InterleavedTerms, {.per = kWarpSize * width})
            .addTree(SumItems::Lanes, ItemCount::exactly(kWarpSize * width)));
  GlobalAccess total(*op.getDpsInitOperand(0));
  Value before = total.loadScalar(e, {e.index(0)});
  Combiner combine(e, reduction->kind, before);
  auto add = [&](Index at, Value sofar) {
    Lanes lanes = getLanes(at);
    LaneStep step(e, op, analysis, at, lanes);
    step.emitTerms();
    Value next = combine(sofar, step.getVector(reduction->value));
    if (!lanes.count)
      return next;
    return e.where(buildMask(e, width, *lanes.count), next, sofar);
  };
  Value partials = e.carry(lane * width, columns, kWarpSize * width,
                           combine.getIdentity(width), add);
  Value sum = reduceOverLanes(e, reduceVector(e, partials, combine), combine);
  syncWarp(e);
  e.when(equal(lane, 0),
         [&] { total.storeScalar(e, combine(before, sum), {e.index(0)}); });
}

/// Rows of a ragged length are seldom aligned, so there a lane takes one
/// column.
static void emitRowOp(Emitter &e, linalg::LinalgOp op,
                      const LockstepAnalysis &analysis, Index lane) {
  Index columns = e.index(op.createLoopRanges(e, e.getLoc()).front().size);
  int64_t width = chooseWidth(op, analysis);
  auto emit = [&](int64_t chosen) {
    emitRowOp(e, op, analysis, lane, columns, chosen);
  };
  if (analysis.takesPairs())
    return emit(width);
  e.when(equal(columns % width, 0), [&] { emit(width); }, [&] { emit(1); });
}

/// Moves `op` to lane 0, and gives every lane its integer or float results.
static void runInFirstLane(Emitter &e, Operation *op, Index lane) {
  auto branch = scf::IfOp::create(e, op->getResultTypes(), equal(lane, 0),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [result, own] :
       llvm::zip_equal(op->getResults(), branch.getResults()))
    result.replaceAllUsesWith(getFromLane(own, e.index(0)));
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(branch.thenBlock());
  op->moveBefore(scf::YieldOp::create(e, op->getResults()));
  e.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(
      e, llvm::map_to_vector(op->getResultTypes(),
                             [&](Type type) { return e.zero(type); }));
}

void nvvm::shareAmongLanes(Block &body, Value lane) {
  SmallVector<Operation *> writers;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
        !isa<linalg::LinalgOp>(op))
      return WalkResult::advance();
    if (!isMemoryEffectFree(op) && !hasSingleEffect<MemoryEffects::Read>(op))
      writers.push_back(op);
    return WalkResult::skip();
  });
  for (Operation *op : writers) {
    Emitter e(op);
    auto linalg = dyn_cast<linalg::LinalgOp>(op);
    std::optional<LockstepAnalysis> analysis =
        linalg ? LockstepAnalysis::getRowOp(linalg) : std::nullopt;
    // No lane may still read what this overwrites, or read before it is done.
    syncWarp(e);
    Emitter after(op->getNextNode());
    if (analysis) {
      emitRowOp(e, linalg, *analysis, e.index(lane));
      op->erase();
    } else {
      runInFirstLane(after, op, after.index(lane));
    }
    syncWarp(after);
  }
}
