// The mp-lower-x86-rows pass.
//
//   for each unit of a thread        a row, a piece of one, or a chunk of a sum
//     for each group of rows
//       for each pass
//         for each row
//           for each step of columns   whole vectors, then masked ones
//         the scalars of all its rows
//       store what there is one of for each row
//
// With reductions over rows, RowSums.h says in which order the rows come.

#include "mp/Codegen/X86/Passes.h"

#include "../Target/PassTarget.h"
#include "../Threading/Pieces.h"
#include "ColumnPass.h"
#include "GroupScalars.h"
#include "JoinRows.h"
#include "Padding.h"
#include "RowSums.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Support/Walk.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERX86ROWSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Without reductions, threads share a long row in pieces of this many columns.
constexpr int64_t kPieceColumns = 4096;
/// Beyond this many columns, rows of scratch would leave L2.
constexpr int64_t kWideColumns = 32768;

namespace {

class RowsEmitter : public RowProgram {
public:
  using RowProgram::RowProgram;

  void emit() {
    Index work = min(rows.size, 1 << 20) * min(columns + lanes, 1 << 20) *
                 (passes.getCost() + kMemoryCost);
    Index workers = countWorkers(work);
    bool wholeRows = reducesColumns || hasRowDests;
    Pieces pieces(rows, columns,
                  wholeRows ? std::nullopt : std::optional(kPieceColumns));
    Index units = pieces.getCount();
    // An empty tensor may have any number of rows.
    if (!hasRowDests)
      units = e.select(equal(columns, 0), 0, units);
    std::optional<RowSums> sums;
    if (!op.getOps<ReduceRowsOp>().empty()) {
      sums.emplace(*this, wholeRows, workers);
      units = sums->getUnits();
    }
    workers = sums ? sums->getWorkers() : max(min(workers, units), 1);

    Index busy = min(workers, rows.size);
    bool hasCheap = false;
    auto allocateKept = [&](const RowPasses::Pass &pass, Index count) {
      for (Value value : pass.kept) {
        hasCheap |= isCheap(value);
        allocateRows(value, busy, count,
                     isCheap(value) ? e.select(isWide, 0, columns) : columns);
      }
    };
    for (const RowPasses::Pass &pass : passes.getPasses())
      allocateKept(pass, group);
    allocateKept(passes.getPrologue(), e.index(1));
    scalars.emplace(*this, busy);

    emitWorkers(e, workers, units, [&](Index worker, Span own) {
      auto emitUnits = [&](bool keeps) {
        keepsCheap = keeps;
        emitPrologue(worker);
        if (sums)
          sums->emitShare(worker, own,
                          [&](const RowRun &run) { emitRun(worker, run); });
        else
          emitPieces(worker, own, pieces);
      };
      if (!hasCheap)
        return emitUnits(true);
      e.when(isWide, [&] { emitUnits(false); }, [&] { emitUnits(true); });
    });
    if (sums)
      sums->finish();
  }

private:
  /// Whether `value` is little work, and has the same bits if it is computed
  /// again: no product in it can fuse with a later addition.
  bool isCheap(Value value, int64_t steps = 2) {
    Operation *producer = value.getDefiningOp();
    return !producer || !passes.varies(value) ||
           (steps > 0 && isa<arith::ExtFOp, arith::SubFOp>(producer) &&
            llvm::all_of(producer->getOperands(), [&](Value operand) {
              return isCheap(operand, steps - 1);
            }));
  }

  /// Whether `value` takes less time than a step of a chain waits for the last.
  bool isLight(Value value, int64_t steps = 3) {
    if (!passes.varies(value))
      return true;
    if (auto element = dyn_cast<BlockArgument>(value))
      return getAccess(element.getArgNumber()).isInnermost(column);
    Operation *producer = value.getDefiningOp();
    return steps > 0 &&
           isa<arith::ExtFOp, arith::SubFOp, arith::MulFOp>(producer) &&
           llvm::all_of(producer->getOperands(), [&](Value operand) {
             return isLight(operand, steps - 1);
           });
  }

  /// Whether `pass` is bound by latency, and may run twice on an odd row.
  bool takesPairsOfRows(const RowPasses::Pass &pass) {
    return lanes == kRowChains && !pass.reductions.empty() &&
           pass.dests.empty() && pass.rowReductions.empty() &&
           llvm::all_of(pass.reductions, [&](ReduceOp reduction) {
             return isa<FloatType>(reduction.getType()) &&
                    isLight(reduction.getValue());
           });
  }

  SmallVector<Value> getKept(const RowPasses::Pass &pass) {
    return llvm::filter_to_vector(
        pass.kept, [&](Value value) { return keepsCheap || !isCheap(value); });
  }

  void emitPrologue(Index worker) {
    SmallVector<Value> kept = getKept(passes.getPrologue());
    if (kept.empty())
      return;
    e.when(rows.size > 0, [&] {
      Row row = startRow(worker, zero, zero, origin);
      RowRun run = {e.index(1), wholeRow, nullptr};
      ColumnPass{*this, run, row, passes.getPrologue(), {}, kept}.emit();
    });
  }

  void emitPieces(Index worker, Span own, const Pieces &pieces) {
    if (reducesColumns) {
      auto locate = [&](Index row) {
        return rows.place(origin, own.begin + row);
      };
      return emitRun(worker, {own.size(), wholeRow, locate});
    }
    pieces.forEachRow(own, origin, [&](const Point &start, Span span) {
      emitRun(worker, {e.index(1), span, [&](Index) { return start; }});
    });
  }

  void emitRun(Index worker, const RowRun &run) {
    if (run.count.getConstant() == 1)
      return emitGroup(worker, run, zero, run.count);
    e.loop(0, run.count, group, [&](Index first) {
      emitGroup(worker, run, first,
                reducesColumns ? min(run.count - first, group) : group);
    });
  }

  void emitGroup(Index worker, const RowRun &run, Index first, Index count) {
    auto getRow = [&](Index member, int64_t number) {
      Row row =
          startRow(worker, first + member, member, run.locate(first + member));
      scalars->load(row, number);
      return row;
    };
    ArrayRef<RowPasses::Pass> list = passes.getPasses();
    SmallVector<Value> stored = getKept(passes.getPrologue());
    for (int64_t number = 0; number < std::ssize(list); ++number) {
      SmallVector<Value> kept = getKept(list[number]);
      bool inPairs = takesPairsOfRows(list[number]);
      e.loop(0, count, inPairs ? 2 : 1, [&](Index member) {
        SmallVector<Row, 2> own = {getRow(member, number)};
        if (inPairs)
          own.push_back(getRow(min(member + 1, count - 1), number));
        ColumnPass pass = {*this,
                           run,
                           own.front(),
                           list[number],
                           stored,
                           kept,
                           choosePrefetches(run, number)};
        SmallVector<Value> registers =
            pass.emit(inPairs ? &own.back() : nullptr);
        if (run.takeTotals)
          return run.takeTotals(list[number].rowReductions, registers);
        size_t each = list[number].reductions.size();
        for (auto [i, row] : llvm::enumerate(own))
          scalars->gather(row, number,
                          ValueRange(registers).slice(i * each, each));
      });
      scalars->finishPass(worker, count, number);
      stored.append(kept);
    }
    if (hasRowDests)
      e.loop(0, count, 1, [&](Index member) {
        storeRowDests(getRow(member, std::ssize(list)));
      });
  }

  /// The first pass reads a row from memory and the last writes one, so the
  /// pass before each of them prefetches for it. The CPU does so for a
  /// lone pass over rows in order.
  ColumnPass::Prefetches choosePrefetches(const RowRun &run, int64_t number) {
    int64_t last = std::ssize(passes.getPasses()) - 1;
    if (number == last && (last > 0 || run.ahead))
      return ColumnPass::Prefetches::NextInputs;
    return number + 1 == last ? ColumnPass::Prefetches::Dests
                              : ColumnPass::Prefetches::Nothing;
  }

  void storeRowDests(const Row &row) {
    for (unsigned i = 0; i < op.getDests().size(); ++i)
      if (isRowDest(i))
        getDest(i).storeScalar(e, row.scalars.lookupOrDefault(getYielded(i)),
                               row.start);
  }

  /// Whether destination `i` has an element for each row.
  bool isRowDest(unsigned i) {
    return !getDest(i).variesAlong(column) &&
           !getYielded(i).getDefiningOp<ReduceRowsOp>();
  }

  Index zero = e.index(0);
  Point origin = Point(column + 1, zero);
  Span wholeRow = {zero, columns};
  Value isWide = columns > kWideColumns;
  bool hasRowDests = llvm::any_of(llvm::seq(op.getDests().size()),
                                  [&](size_t i) { return isRowDest(i); });
  std::optional<GroupScalars> scalars;
  /// Whether the code that is being emitted keeps the values that are cheap.
  bool keepsCheap = true;
};

struct LowerX86RowsPass
    : WithX86Target<mp::impl::LowerX86RowsPassBase<LowerX86RowsPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    for (memref::CopyOp copy : collect<memref::CopyOp>(
             getOperation(), [](memref::CopyOp) { return true; }))
      lowerPadding(copy, target);
    getOperation().walk(makeRowProgram);
    getOperation().walk(makeFillRowProgram);
    getOperation().walk([&](RowsOp op) {
      if (op.getNumResults() > 0 || leaveToTiles(op))
        return;
      joinRows(op);
      Emitter e(op);
      RowsEmitter(e, op, target).emit();
      op.erase();
    });
  }
};

} // namespace
