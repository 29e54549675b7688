// Reductions whose lanes are consecutive terms of one result.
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

static std::optional<Reduction> matchFreeReduction(const Nest &nest) {
  return nest.carriedDests.size() == 1 ? matchReduction(nest.op) : std::nullopt;
}

bool mp::canTakeTermLanes(const Nest &nest, const LockstepAnalysis &analysis) {
  // A vector of a sum over several loops may start at an odd term of a row.
  if (!nest.sumTerms.empty())
    return nest.serial.size() == 1 || !analysis.takesPairs();
  return matchFreeReduction(nest) || nest.isSelection();
}

void mp::emitTermLanes(const Nest &nest, const LockstepAnalysis &analysis) {
  nest.forEachResult([&](const Point &start) {
    if (!nest.sumTerms.empty())
      emitSumsOfLanes(nest, &analysis, start);
    else if (std::optional<Reduction> reduction = matchFreeReduction(nest))
      emitCombined(nest, analysis, *reduction, start);
    else
      emitSelection(nest, analysis, start);
  });
}
