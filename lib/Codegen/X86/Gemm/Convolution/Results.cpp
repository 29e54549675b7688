#include "Results.h"

#include "../../Generic/Layout.h"
#include "../Packing/Packing.h"

using namespace mlir;
using namespace mlir::mp;

bool mp::transposesResults(const Problem &problem) {
  return !problem.dest.isContiguousAlong(problem.n) &&
         problem.dest.isContiguousAlong(problem.m);
}

Value mp::hasEvenRows(const Problem &problem) {
  Emitter &e = problem.e;
  Layout layout(e, problem.dest);
  Point origin = problem.getOrigin();
  Index reach = layout.getDistance(origin, problem.m, 1);
  Value isEven = e.boolConstant(true);
  for (auto [loop, size] :
       llvm::reverse(llvm::zip_equal(problem.rows.loops, problem.rows.sizes))) {
    isEven = e.both(isEven, equal(layout.getDistance(origin, loop, 1), reach));
    reach = reach * size;
  }
  return isEven;
}

/// `[row, column]` from `row` on.
static Value viewRows(Emitter &e, Value accs, Index row) {
  Layout layout(e, accs);
  return buildView(e, layout.getBase(), layout.getOffset({row, e.index(0)}),
                   {asDynamic(e.dim(accs, 0) - row), asDynamic(e.dim(accs, 1))},
                   {layout.getStride(0)});
}

void mp::writeResults(const BlockPosition &at, Span columns,
                      const WorkerScratch &own, const DotInstruction &plain) {
  const Problem &problem = at.problem;
  Emitter &e = problem.e;
  Index zero = e.index(0), numRows = at.rows.size();
  Value accs = viewSlot(e, own.accs, zero);
  bool transposes = transposesResults(problem);

  // `source` has the accumulators of `part`, transposed or not.
  auto finish = [&](Span part, Value source) {
    Index first = part.begin - at.blockColumns.begin;
    forEachLine(
        problem, at.matrix, at.rows, [&](const Point &start, Span line) {
          Index top = line.begin - at.rows.begin;
          auto getSums = [&](ContractOp::InputPosition side, Index down,
                             Index along, int64_t width) {
            bool isLhs = side == ContractOp::kLhs;
            Index position = isLhs == transposes ? along : down;
            Value sums = isLhs ? own.lhsSums : accs;
            Point index = isLhs ? Point{top + position}
                                : Point{numRows, first + position};
            return isLhs == transposes
                       ? loadVector(e, sums, index, width)
                       : broadcast(e, e.load(sums, index), width);
          };
          emitEpilogue(e, problem,
                       {.accs = transposes ? source : viewRows(e, source, top),
                        .accColumn = transposes ? top : first,
                        .rows = transposes ? part.size() : line.size(),
                        .columns = transposes ? line.size() : part.size(),
                        .getRowStart =
                            [&](Index i) {
                              return advance(
                                  advance(start, problem.n, part.begin),
                                  transposes ? problem.n : problem.m, i);
                            },
                        .loop = transposes ? problem.m : problem.n,
                        .getSums = getSums});
        });
  };
  if (!transposes)
    return finish(columns, accs);

  constexpr unsigned kRow = 0, kColumn = 1, kUnused = 2;
  GemmOperand source(Access(accs, e.getMultiDimIdentityMap(2)),
                     ContractOp::kRhs, plain, kUnused, zero);
  forEachSpan(columns, kBlockMultiple, [&](Span part) {
    Point origin = {zero, part.begin - at.blockColumns.begin, zero};
    BlockCopy{source,
              kColumn,
              kRow,
              e.index(kBlockMultiple),
              numRows,
              numRows,
              [&](Index i) { return advance(origin, kColumn, i); },
              problem.lanes,
              [&](Index column, Index row, Value vector) {
                e.store(vector, own.transposed, {column, row});
              },
              /*isPadded=*/true}
        .emit(e);
    finish(part, own.transposed);
  });
}
