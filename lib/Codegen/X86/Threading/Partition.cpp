#include "Partition.h"

#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;

/// Reading or packing an element costs about as much as this many
/// multiply-adds.
constexpr int64_t kElementCost = 8;
/// Two threads that write parts of one row prefetch each other's cache lines,
/// which costs about this many, however short K is.
constexpr int64_t kSharedRowCost = 4096;
/// Waking a thread pays from about this many multiply-adds.
constexpr int64_t kWorkPerThread = 1 << 18;

Span mp::getPart(Span span, Index i, Index count) {
  Index size = span.size() / count, longer = span.size() % count;
  auto getStart = [&](Index j) {
    return span.begin + j * size + min(j, longer);
  };
  return {getStart(i), getStart(i + 1)};
}

void mp::forEachSpan(Span span, IndexLike size, function_ref<void(Span)> body) {
  span.begin.getEmitter().loop(span.begin, span.end, size, [&](Index begin) {
    body({begin, min(begin + size, span.end)});
  });
}

void mp::forEachVector(Index size, int64_t lanes,
                       function_ref<void(Index, std::optional<Index>)> body) {
  Emitter &e = size.getEmitter();
  Index wholeEnd = roundDown(size, lanes);
  e.loop(0, wholeEnd, lanes, [&](Index first) { body(first, std::nullopt); });
  e.when(wholeEnd < size, [&] { body(wholeEnd, size - wholeEnd); });
}

/// Whether `e` stands in a loop that threads will divide.
static bool isInTask(Emitter &e) {
  auto loop = e.getBlock()->getParent()->getParentOfType<scf::ParallelOp>();
  return loop && loop->hasAttr(kCostAttr);
}

Index mp::countWorkers(Index work) {
  Emitter &e = work.getEmitter();
  if (isInTask(e))
    return e.index(1);
  Index threads = e.index(NumThreadsOp::create(e).getResult());
  return max(min(work / kWorkPerThread, threads), 1);
}

void mp::emitWorkers(Emitter &e, Index workers, Index count,
                     function_ref<void(Index, Span)> body) {
  if (isInTask(e))
    return body(e.index(0), {e.index(0), count});
  auto forall = scf::ForallOp::create(e, ArrayRef(workers.getFolded()),
                                      ValueRange(), std::nullopt);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPoint(forall.getTerminator());
  Index worker = e.index(forall.getInductionVar(0));
  body(worker, getPart({e.index(0), count}, worker, workers));
}

/// The cost of `rows` x `columns` sums, for each step of K.
static Index estimateCost(Index rows, Index columns) {
  return rows * columns + (rows + columns) * kElementCost;
}

Index mp::countWorkers(const Problem &problem) {
  // Each factor is capped so that the product cannot overflow.
  Index cost = min(estimateCost(problem.sizeM, problem.sizeN), 1 << 28);
  Index work = cost * min(problem.batch.size, 1 << 16) *
               min(problem.stepsK + kElementCost, 1 << 16);
  return countWorkers(work);
}

void mp::emitParts(Emitter &e, const Problem &problem, Index workers,
                   Index splits, int64_t minRows, Index granule,
                   function_ref<void(Index, const Part &)> body) {
  Index matrices = problem.batch.size * splits, rows = problem.sizeM;
  Index granules = ceilDiv(problem.sizeN, granule);

  // Whole matrices need no packing twice, so they are cut only if they would
  // leave the workers uneven, and then into the cheapest grid.
  Index pieces =
      e.select(e.either(equal(matrices % workers, 0), matrices >= workers * 8),
               1, workers);
  auto getAcross = [&](Index down) { return min(pieces / down, granules); };
  auto getCost = [&](Index down) {
    Index height = ceilDiv(rows, down), across = getAcross(down);
    Index sharing = height * kSharedRowCost / (problem.stepsK + kElementCost);
    return estimateCost(height, ceilDiv(granules, across) * granule) +
           e.select(across > 1, sharing, 0);
  };
  auto keepCheaper = [&](Index candidate, Index best) {
    return e.select(getCost(candidate) < getCost(best), candidate, best);
  };
  Index down = e.carry(2, min(pieces, rows / minRows) + 1, 1, 1, keepCheaper);
  Index across = getAcross(down);

  Index zero = e.index(0);
  emitWorkers(
      e, workers, matrices * down * across, [&](Index worker, Span own) {
        e.loop(own.begin, own.end, 1, [&](Index part) {
          Span span = getPart({zero, granules}, part % across, across);
          Index matrix = part / across / down;
          body(worker, {matrix / splits,
                        matrix % splits,
                        getPart({zero, rows}, part / across % down, down),
                        {span.begin * granule,
                         min(span.end * granule, problem.sizeN)}});
        });
      });
}
