#include "SplitK.h"

#include "../Generic/Layout.h"
#include "mp/Support/SumTree.h"

using namespace mlir;
using namespace mlir::mp;

/// With more results, their padding included, threads lose little by dividing
/// those.
constexpr int64_t kMostResults = 1 << 14;
/// With fewer splits for each thread, some would get far more work than others.
constexpr int64_t kSplitsEach = 8;

void mp::addToSlotBelow(Value stack, Index slot, Index rows, Span columns,
                        int64_t lanes) {
  Emitter &e = slot.getEmitter();
  e.loop(0, rows, 1, [&](Index row) {
    e.loop(columns.begin, columns.end, lanes, [&](Index column) {
      Value below = loadVector(e, stack, {slot - 1, row, column}, lanes);
      Value above = loadVector(e, stack, {slot, row, column}, lanes);
      e.store(add(e, below, above), stack, {slot - 1, row, column});
    });
  });
}

SplitK::SplitK(const Problem &problem, Index leaves, Index workers)
    : problem(problem), leaves(leaves), leavesEach(leaves), count(e.index(1)) {
  if (workers.getConstant() == 1 || leaves.getConstant() == 1)
    return;
  Index rows = problem.batch.size * problem.sizeM;
  Index stride = roundUp(problem.sizeN, kBlockMultiple);
  Index results = min(rows, kMostResults + 1) * min(stride, kMostResults + 1);
  Value mayPay = e.both(leaves >= kSplitsEach, results <= kMostResults);
  if (getConstantIntValue(mayPay) == 0)
    return;
  Value pays = e.both(e.both(mayPay, problem.batch.size % workers > 0),
                      problem.batch.size < workers * kSplitsEach);
  leavesEach = e.select(
      pays, floorToPowerOfTwo(leaves / (workers * kSplitsEach)), leaves);
  count = ceilDiv(leaves, leavesEach);
  // The minimum changes nothing, but shows a bound to the planner of scratch.
  Index size = e.select(pays, count, 0) * min(results, kMostResults);
  Value memory = allocateScratch(problem.op.getAccType(), size);
  partials = buildView(e, memory, e.index(0),
                       {asDynamic(count), asDynamic(rows), asDynamic(stride)},
                       {asDynamic(results), asDynamic(stride)});
}

Span SplitK::getLeaves(Index split) const {
  if (!partials)
    return {e.index(0), leaves};
  return {split * leavesEach, min((split + 1) * leavesEach, leaves)};
}

void SplitK::store(Value accs, Index split, Index matrix, Index row,
                   Index column) const {
  e.store(accs, partials, {split, matrix * problem.sizeM + row, column});
}

// The partial sums are their own stack: a leaf's slot is never above it.
void SplitK::finish() const {
  e.when(count > 1, [&] {
    Index zero = e.index(0), rows = e.dim(partials, 1);
    e.loop(1, count, 1, [&](Index leaf) {
      e.loop(0, rows, 1, [&](Index row) {
        e.loop(0, problem.sizeN, problem.lanes, [&](Index column) {
          e.store(loadVector(e, partials, {leaf, row, column}, problem.lanes),
                  partials, {SumTree::getSlot(leaf), row, column});
        });
      });
      SumTree{count}.merge(leaf, [&](Index slot) {
        addToSlotBelow(partials, slot, rows, {zero, problem.sizeN},
                       problem.lanes);
      });
    });
    emitEpilogue(e, problem,
                 {.accs = viewSlot(e, partials, zero),
                  .rows = rows,
                  .columns = problem.sizeN,
                  .getRowStart =
                      [&](Index row) {
                        return problem.rows.place(
                            problem.getMatrix(row / problem.sizeM),
                            row % problem.sizeM);
                      },
                  .loop = problem.n,
                  .isBrief = true});
  });
}
