// For such matrices, the cache blocking costs more than the multiply-adds.
//
//   for each matrix
//     pack the right operand
//     for each few rows          the left operand is read in place
//       for each k: multiply and add
//     run the epilogue

#include "SmallProducts.h"

#include "../../Generic/Layout.h"
#include "../../Threading/Partition.h"
#include "../Orders.h"
#include "../Packing/Packing.h"
#include "mp/Analysis/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kMostRows = 32, kMostColumns = kBlockMultiple;

namespace {
struct ShortProduct {
  const Problem &problem;
  Point origin;
  /// `[k, column]` and `[row, column]`.
  Value rhs, accs;
  Emitter &e = problem.e;

  void emit() {
    prefetchLaterMatrices(problem, origin);
    pack();
    e.loop(0, problem.sizeN, problem.lanes, [&](Index column) {
      e.loop(0, problem.sizeM, kMultiplyAddChains,
             [&](Index row) { multiply(row, column); });
    });
    emitEpilogue(
        e, problem,
        {.accs = accs,
         .rows = problem.sizeM,
         .columns = problem.sizeN,
         .getRowStart =
             [&](Index row) { return problem.rows.place(origin, row); },
         .loop = problem.n});
  }

  void pack() {
    BlockCopy{
        .source = problem.rhs,
        .down = problem.k,
        .across = problem.n,
        .height = problem.stepsK,
        .width = problem.sizeN,
        .paddedWidth = problem.sizeN,
        .getRowStart = [&](Index k) { return advance(origin, problem.k, k); },
        .lanes = problem.lanes,
        .store = [&](Index k, Index column,
                     Value vector) { e.store(vector, rhs, {k, column}); }}
        .emit(e);
  }

  /// Rows beyond the last repeat it.
  void multiply(Index first, Index column) {
    Value zero = e.zero(problem.dot.getAccType());
    auto addStep = [&](Index k, ValueRange before) {
      Value right = loadVector(e, rhs, {k, column}, problem.lanes);
      SmallVector<Value> after;
      for (int64_t i = 0; i < kMultiplyAddChains; ++i) {
        Point row =
            problem.rows.place(origin, min(first + i, problem.sizeM - 1));
        Value left = problem.lhs.load(e, advance(row, problem.k, k),
                                      {problem.n, problem.lanes});
        after.push_back(problem.dot.multiplyAdd(e, problem.lhs.widen(e, left),
                                                right, before[i]));
      }
      return after;
    };
    SmallVector<Value> blocks =
        e.loop(0, problem.stepsK, 1,
               SmallVector<Value>(kMultiplyAddChains, zero), addStep);
    for (int64_t i = 0; i < kMultiplyAddChains; ++i)
      e.store(add(e, zero, blocks[i]), accs, {first + i, column});
  }
};
} // namespace

static void emitKernel(const Problem &problem) {
  Emitter &e = problem.e;
  recordSmallProduct(problem);
  constexpr int64_t kRhsSize = kBlockTerms * kMostColumns;
  constexpr int64_t kShare = kRhsSize + kMostRows * kMostColumns + kWorkerGap;
  Index workers = countWorkers(problem);
  Value scratch = allocateScratch(problem.op.getAccType(), workers * kShare);
  emitWorkers(e, workers, problem.batch.size, [&](Index worker, Span own) {
    Value rhs = buildView(e, scratch, worker * kShare,
                          {kBlockTerms, kMostColumns}, {kMostColumns});
    Value accs = buildView(e, scratch, worker * kShare + kRhsSize,
                           {kMostRows, kMostColumns}, {kMostColumns});
    e.loop(own.begin, own.end, 1, [&](Index matrix) {
      ShortProduct{problem, problem.getMatrix(matrix), rhs, accs}.emit();
    });
  });
}

void mp::emitShortProducts(const Problem &problem,
                           function_ref<void()> otherwise) {
  Emitter &e = problem.e;
  Index rows = problem.sizeM, columns = problem.sizeN;
  // With fewer rows than half a tile, a GEMV kernel soon wins.
  Index maxK =
      e.select(rows < kMultiplyAddChains / 2, kBlockTerms / 4, kBlockTerms);
  e.when(
      e.both(e.both(rows <= kMostRows, columns <= kMostColumns),
             e.both(problem.stepsK <= maxK, min(rows, columns) > 0)),
      [&] { emitKernel(problem); }, otherwise);
}
