// Reductions and scans whose lanes are consecutive terms of one result.
//
// A sum takes the row order, and an extreme or an integer combiner any order.
// Any other selection, such as an argmax, keeps its order and skips ahead:
//
//   for each vector of terms
//     run the body in all lanes, each from the same state
//     if a lane would change the state
//       run the scalar body from that lane to the vector's end
//
// Lanes before the first change did start from the right state, so this is
// exact for any body. An argmax of n random terms changes about ln(n) times.

#include "Nest.h"

#include "../Rows/RowOrder.h"
#include "NestSums.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Lockstep/Body.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

using VectorStep =
    function_ref<SmallVector<Value>(const Point &, const Lanes &, ValueRange)>;

/// Runs `step` on all terms of the result at `start`, in order.
static SmallVector<Value> sweep(const Nest &nest, const Point &start,
                                int64_t width, ValueRange carried,
                                VectorStep step) {
  unsigned loop = nest.serial.back();
  auto sweepRow = [&](const Point &row, ValueRange before) {
    return nest.forEachVector(row, loop, {nest.e.index(0), nest.sizes[loop]},
                              width, before, step);
  };
  return nest.emitLoops(ArrayRef(nest.serial).drop_back(), start, carried,
                        sweepRow);
}

static void emitCombined(const Nest &nest, const LockstepAnalysis &analysis,
                         const Reduction &reduction, const Point &start) {
  Emitter &e = nest.e;
  int64_t width = nest.chooseWidth(analysis.getLoop());
  Value init = nest.loadCarried(start).front();
  Combiner combine(e, reduction.kind, init);
  auto step = [&](const Point &at, const Lanes &lanes,
                  ValueRange sofar) -> SmallVector<Value> {
    LockstepBody body(e, nest.op, analysis, at, lanes);
    body.emitTerms();
    return {addTerm(e, combine, sofar.front(), body.getVector(reduction.value),
                    lanes.count ? buildMask(e, width, *lanes.count) : nullptr)};
  };
  Value vector = sweep(nest, start, width, combine.getIdentity(width), step)[0];
  nest.storeCarried(combine(init, foldLanes(e, combine, vector)), start);
}

static void emitSelection(const Nest &nest, const LockstepAnalysis &analysis,
                          const Point &start) {
  Emitter &e = nest.e;
  auto step = [&](const Point &at, const Lanes &lanes, ValueRange state) {
    LockstepBody body(e, nest.op, analysis, at, lanes);
    for (auto [dest, value] : llvm::zip_equal(nest.carriedDests, state))
      body.setElement(*dest, value);
    body.emit();
    Value changes = nest.mayChange([&](Value v) { return body.getVector(v); });
    if (lanes.count)
      changes = e.both(changes, buildMask(e, lanes.width, *lanes.count));
    return e.computeIf(buildAnyOf(e, changes), state, [&] {
      return e.loop(
          findFirstLane(e, changes), lanes.count.value_or(e.index(lanes.width)),
          1, state, [&](Index lane, ValueRange before) {
            return nest.emitScalarStep(advance(at, lanes.loop, lane), before);
          });
    });
  };
  nest.storeCarried(sweep(nest, start, nest.chooseWidth(analysis.getLoop()),
                          nest.loadCarried(start), step),
                    start);
}

/// The combiner of a scan that gives the same in any order: its one carried
/// value becomes `combine(itself, term)`.
static std::optional<arith::AtomicRMWKind> matchScan(const Nest &nest) {
  if (nest.carriedDests.size() != 1 || !nest.canRunAhead())
    return std::nullopt;
  OpOperand *carried = nest.carriedDests.front();
  Value sofar = nest.op.getMatchingBlockArgument(carried);
  Operation *combiner =
      nest.op.getMatchingYieldValue(carried)->get().getDefiningOp();
  auto kind = combiner ? getCombiningKind(combiner) : std::nullopt;
  // Which of two zeros `maxnumf` gives depends on their order.
  if (!kind ||
      isa<arith::AddFOp, arith::MaxNumFOp, arith::MinNumFOp>(combiner) ||
      !isVectorizable(sofar.getType()) ||
      !llvm::is_contained(combiner->getOperands(), sofar) ||
      nest.findCarriedValues().contains(
          combiner->getOperand(combiner->getOperand(0) == sofar)))
    return std::nullopt;
  bool hasOutputs = llvm::all_of(nest.op.getDpsInitsMutable(), [&](auto &dest) {
    return &dest == carried || separates(Access(dest), nest.serial.back());
  });
  return hasOutputs ? kind : std::nullopt;
}

/// Runs the body twice: from the identity, which gives the terms, and then from
/// what the lanes before each have combined.
static void emitScan(const Nest &nest, arith::AtomicRMWKind kind,
                     const Point &start) {
  Emitter &e = nest.e;
  OpOperand &carried = *nest.carriedDests.front();
  LockstepAnalysis analysis = llvm::cantFail(
      LockstepAnalysis::get(nest.op, nest.serial.back(), /*scans=*/true));
  int64_t width =
      std::max<int64_t>(nest.chooseWidth(nest.serial.back()) / 2, 2);
  Value init = nest.loadCarried(start).front();
  Combiner combine(e, kind, init);
  Value identity = combine.getIdentity(width);
  auto shift = [&](Value vector, int64_t by) {
    return pickLanes(e, identity, vector, width,
                     [&](int64_t lane) { return width + lane - by; });
  };
  auto step = [&](const Point &at, const Lanes &lanes,
                  ValueRange before) -> SmallVector<Value> {
    LockstepBody first(e, nest.op, analysis, at, lanes), second = first;
    first.setElement(carried, identity);
    first.emit();
    Value prefixes = first.getResult(carried);
    if (lanes.count)
      prefixes = e.where(buildMask(e, width, *lanes.count), prefixes, identity);
    for (int64_t by = 1; by < width; by *= 2)
      prefixes = combine(shift(prefixes, by), prefixes);
    second.setElement(carried, combine(before.front(), shift(prefixes, 1)));
    second.emit();
    for (OpOperand &dest : nest.op.getDpsInitsMutable())
      if (&dest != &carried)
        second.storeResult(dest);
    return {
        combine(before.front(), pickLanes(e, prefixes, prefixes, width,
                                          [&](int64_t) { return width - 1; }))};
  };
  Value total = sweep(nest, start, width, broadcast(e, init, width), step)[0];
  nest.storeCarried(vector::ExtractOp::create(e, total, 0).getResult(), start);
}

static std::optional<Reduction> matchFreeReduction(const Nest &nest) {
  return nest.carriedDests.size() == 1 ? matchReduction(nest.op) : std::nullopt;
}

bool mp::canTakeTermLanes(const Nest &nest, const LockstepAnalysis &analysis) {
  // A vector of a sum over several loops may start at an odd term of a row.
  if (!nest.sumTerms.empty())
    return nest.serial.size() == 1 || !analysis.takesPairs();
  return matchFreeReduction(nest) || nest.isSelection() || matchScan(nest);
}

void mp::emitTermLanes(const Nest &nest, const LockstepAnalysis &analysis) {
  nest.forEachResult([&](const Point &start) {
    if (!nest.sumTerms.empty())
      emitSumsOfLanes(nest, &analysis, start);
    else if (std::optional<Reduction> reduction = matchFreeReduction(nest))
      emitCombined(nest, analysis, *reduction, start);
    else if (auto kind = nest.isSelection() ? std::nullopt : matchScan(nest))
      emitScan(nest, *kind, start);
    else
      emitSelection(nest, analysis, start);
  });
}
