// A warp runs a reduction or a scan with any body, in order. Its lanes load 32
// consecutive terms, and then take rounds:
//
//   each lane that is left runs the body, from the same state
//   the first lane that changes the state gives it to all
//   that lane and those before it are done
//
// An argmax mostly needs one round for 32 terms, and a cumulative sum needs 32.

#include "Nests.h"

#include "../Utils/GlobalAccess.h"
#include "../Utils/Launch.h"
#include "mp/Codegen/Utils/Fusion.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

constexpr int64_t kWarpsPerBlock = 4;
/// A shorter static loop would leave most lanes idle.
constexpr int64_t kShortestLoop = 16;

static bool suitsWarps(const LinalgLoops &nest) {
  if (nest.carriedDests.empty() || nest.hasGuards() || !nest.canRunAhead())
    return false;
  linalg::LinalgOp op = nest.op;
  unsigned loop = nest.serial.back();
  auto suits = [&](OpOperand &dest) {
    Type type = Access(dest).getElementType();
    return type.isIntOrIndexOrFloat() && getByteSize(type) <= 8 &&
           (nest.isCarried(dest) || separates(Access(dest), loop));
  };
  auto runsAlongRows = [&](OpOperand *input) {
    return op.payloadUsesValueFromOperand(input) &&
           Access(*input).isInnermost(loop);
  };
  return llvm::all_of(op.getDpsInitsMutable(), suits) &&
         (nest.parallel.empty() ||
          (nest.sizes[loop].getConstant().value_or(kWarpSize) >=
               kShortestLoop &&
           llvm::any_of(op.getDpsInputOperands(), runsAlongRows)));
}

namespace {

class WarpEmitter {
public:
  WarpEmitter(const LinalgLoops &nest, Index lane)
      : nest(nest), e(nest.e), op(nest.op), lane(lane),
        loop(nest.serial.back()), dependent(nest.findCarriedValues()) {
    for (OpOperand &dest : op.getDpsInitsMutable())
      if (!nest.isCarried(dest))
        outputs.push_back(&dest);
  }

  void emit(const Point &start) {
    auto sweepRow = [&](const Point &row, ValueRange before) {
      return e.loop(0, nest.sizes[loop], kWarpSize, before,
                    [&](Index first, ValueRange state) {
                      return emitTerms(row, first, state);
                    });
    };
    SmallVector<Value> state =
        nest.emitLoops(ArrayRef(nest.serial).drop_back(), start,
                       nest.loadCarried(start), sweepRow);
    syncWarp(e);
    e.when(equal(lane, 0), [&] { nest.storeCarried(state, start); });
  }

private:
  Value getYielded(OpOperand *dest) {
    return op.getMatchingYieldValue(dest)->get();
  }
  bool isDependent(Operation &inner) const {
    return inner.getNumResults() > 0 && dependent.contains(inner.getResult(0));
  }

  SmallVector<Value> emitTerms(const Point &row, Index first,
                               ValueRange state) {
    Index count = min(nest.sizes[loop] - first, kWarpSize);
    // Spare lanes repeat the last term.
    Point at = advance(row, loop, first + min(lane, count - 1));
    IRMapping terms;
    for (auto [dest, value] : llvm::zip_equal(nest.carriedDests, state))
      terms.map(op.getMatchingBlockArgument(dest), value);
    emitIteration(e, op, at, terms,
                  [&](Operation &inner) { return !isDependent(inner); });

    // The first lane that is left, the state, and what each lane will store.
    SmallVector<Value> values = {e.index(0)};
    llvm::append_range(values, state);
    for (OpOperand *output : outputs)
      values.push_back(e.zero(getYielded(output).getType()));
    auto emitCondition = [&](OpBuilder &builder, Location, ValueRange before) {
      OpBuilder::InsertionGuard guard(e);
      e.setInsertionPointToEnd(builder.getBlock());
      SmallVector<Value> after = emitRound(terms, count, before);
      scf::ConditionOp::create(e, e.index(after.front()) < count, after);
    };
    values = scf::WhileOp::create(
                 e, ValueRange(values).getTypes(), values, emitCondition,
                 [](OpBuilder &builder, Location loc, ValueRange same) {
                   scf::YieldOp::create(builder, loc, same);
                 })
                 .getResults();
    if (!outputs.empty())
      e.when(lane < count, [&] {
        for (auto [output, value] : llvm::zip_equal(
                 outputs, ArrayRef(values).take_back(outputs.size())))
          Access(*output).storeScalar(e, value, at);
      });
    return llvm::to_vector(ArrayRef(values).slice(1, state.size()));
  }

  SmallVector<Value> emitRound(IRMapping copies, Index count,
                               ValueRange before) {
    ValueRange state = before.slice(1, nest.carriedDests.size());
    for (auto [dest, value] : llvm::zip_equal(nest.carriedDests, state))
      copies.map(op.getMatchingBlockArgument(dest), value);
    for (Operation &inner : op.getBlock()->without_terminator())
      if (isDependent(inner))
        e.clone(inner, copies);
    auto translate = [&](Value value) { return copies.lookupOrDefault(value); };

    Value isLeft = e.both(lane >= e.index(before.front()), lane < count);
    Value changes = voteLanes(e, e.both(isLeft, nest.mayChange(translate)));
    Index done = e.toIndex(math::CountTrailingZerosOp::create(e, changes));
    SmallVector<Value> after = {done + 1};
    llvm::append_range(after, e.computeIf(done < kWarpSize, state, [&] {
      return llvm::map_to_vector(nest.carriedDests, [&](OpOperand *dest) {
        return getFromLane(translate(getYielded(dest)), done);
      });
    }));
    for (auto [output, kept] :
         llvm::zip_equal(outputs, before.take_back(outputs.size())))
      after.push_back(e.where(isLeft, translate(getYielded(output)), kept));
    return after;
  }

  const LinalgLoops &nest;
  Emitter &e;
  linalg::LinalgOp op;
  Index lane;
  unsigned loop;
  SetVector<Value> dependent;
  /// The destinations that have an element for each term.
  SmallVector<OpOperand *> outputs;
};

} // namespace

bool nvvm::launchWarpsInOrder(const LinalgLoops &nest) {
  if (!suitsWarps(nest))
    return false;
  Emitter &e = nest.e;
  LoopGroup results = nest.getGroup(nest.parallel);
  Index count = e.select(nest.hasIterations(), results.size, 0);
  Grid grid = {"ordered", min(ceilDiv(count, kWarpsPerBlock), kMaxBlocks),
               kWarpsPerBlock * kWarpSize};
  launch(e, grid, [&](const Thread &thread) {
    e.loop(thread.block * kWarpsPerBlock + thread.getWarp(), count,
           thread.numBlocks * kWarpsPerBlock, [&](Index result) {
             WarpEmitter(nest, thread.getLane())
                 .emit(results.place(nest.getOrigin(), result));
           });
  });
  return true;
}
