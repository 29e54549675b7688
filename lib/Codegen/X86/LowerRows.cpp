// The mp-lower-x86-rows pass.
//
//   for each unit of a thread        a row, a piece of one, or a chunk of rows
//     for each group of rows
//       for each pass
//         for each row
//           for each step of columns   whole vectors, then masked ones
//         the scalars of all its rows
//       store what there is one of for each row
//   add up the chunks' partial reductions over rows, in order

#include "mp/Codegen/X86/Passes.h"

#include "ColumnPass.h"
#include "GroupScalars.h"
#include "PassTarget.h"
#include "mp/Codegen/Common/Combiner.h"
#include "mp/Numerics/Summation.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERX86ROWSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// A chunk of a reduction over rows has at least this many rows,
constexpr int64_t kChunkRows = 32;
/// and there are at most this many chunks.
constexpr int64_t kMaxChunks = 64;
/// Without reductions, threads share a long row in pieces of this many columns.
constexpr int64_t kPieceColumns = 4096;
/// Beyond this many columns, rows of scratch would leave L2.
constexpr int64_t kWideColumns = 32768;
/// Moving an element to and from memory, counted in multiply-adds.
constexpr int64_t kMemoryCost = 8;

namespace {

class RowsEmitter : public RowProgram {
public:
  using RowProgram::RowProgram;

  void emit() {
    bool reducesRows = !op.getOps<ReduceRowsOp>().empty();
    // An empty tensor may have any number of rows.
    if (reducesRows &&
        llvm::all_of(llvm::seq(op.getDests().size()),
                     [&](size_t i) { return getDest(i).variesAlong(column); }))
      rows.size = e.select(equal(columns, 0), 0, rows.size);
    Index chunks = max(min(rows.size / kChunkRows, kMaxChunks), 1);
    Index pieces = reducesColumns || hasRowDests
                       ? e.index(1)
                       : max(ceilDiv(columns, kPieceColumns), 1);
    Index units = reducesRows ? chunks : rows.size * pieces;
    if (!hasRowDests)
      units = e.select(equal(columns, 0), 0, units);
    Index work = min(rows.size, 1 << 20) * min(columns + lanes, 1 << 20) *
                 (passes.getCost() + kMemoryCost);
    Index workers = max(min(countWorkers(work), units), 1);

    Index busy = min(workers, rows.size);
    bool hasCheap = false;
    auto allocateKept = [&](const RowPasses::Pass &pass, Index count) {
      for (Value value : pass.kept) {
        hasCheap |= isCheap(value);
        allocateRows(value, busy, count,
                     isCheap(value) ? e.select(isWide, 0, columns) : columns);
      }
    };
    for (const RowPasses::Pass &pass : passes.getPasses()) {
      allocateKept(pass, group);
      for (ReduceRowsOp reduction : pass.rowReductions)
        allocateRows(reduction, chunks, e.index(1), columns);
    }
    allocateKept(passes.getPrologue(), e.index(1));
    scalars.emplace(*this, busy);

    emitWorkers(e, workers, units, [&](Index worker, Span own) {
      auto emitUnits = [&](bool keeps) {
        keepsCheap = keeps;
        emitPrologue(worker);
        reducesRows ? emitChunks(worker, own, chunks)
                    : emitPieces(worker, own, pieces);
      };
      if (!hasCheap)
        return emitUnits(true);
      e.when(isWide, [&] { emitUnits(false); }, [&] { emitUnits(true); });
    });
    finishRowReductions(chunks);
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

  SmallVector<Value> getKept(const RowPasses::Pass &pass) {
    return llvm::filter_to_vector(
        pass.kept, [&](Value value) { return keepsCheap || !isCheap(value); });
  }

  void emitPrologue(Index worker) {
    SmallVector<Value> kept = getKept(passes.getPrologue());
    if (kept.empty())
      return;
    e.when(rows.size > 0, [&] {
      Row row = startRow(worker, zero, zero, zero);
      ColumnPass{*this, row, passes.getPrologue(), {}, kept}.emit(wholeRow);
    });
  }

  void emitPieces(Index worker, Span own, Index pieces) {
    if (reducesColumns)
      return emitRows(worker, zero, own);
    e.loop(own.begin, own.end, 1, [&](Index unit) {
      Span span = wholeRow;
      if (pieces.getConstant() != 1) {
        span.begin = unit % pieces * kPieceColumns;
        span.end = min(span.begin + kPieceColumns, columns);
      }
      emitGroup(worker, zero, unit / pieces, e.index(1), span);
    });
  }

  void emitChunks(Index worker, Span own, Index chunks) {
    e.loop(own.begin, own.end, 1, [&](Index chunk) {
      for (ReduceRowsOp reduction : op.getOps<ReduceRowsOp>())
        e.loop(0, columns, lanes, [&](Index at) {
          storeScratch(reduction, Combiner{e, reduction}.getIdentity(lanes),
                       {chunk, zero}, at);
        });
      emitRows(worker, chunk, getPart({zero, rows.size}, chunk, chunks));
    });
  }

  void emitRows(Index worker, Index chunk, Span own) {
    e.loop(own.begin, own.end, group, [&](Index first) {
      emitGroup(worker, chunk, first, min(own.end - first, group), wholeRow);
    });
  }

  void emitGroup(Index worker, Index chunk, Index first, Index count,
                 Span span) {
    auto forEachRow = [&](int64_t number,
                          function_ref<void(const Row &)> body) {
      e.loop(0, count, 1, [&](Index member) {
        Row row = startRow(worker, chunk, member, first + member);
        scalars->load(row, number);
        body(row);
      });
    };
    ArrayRef<RowPasses::Pass> list = passes.getPasses();
    SmallVector<Value> stored = getKept(passes.getPrologue());
    for (int64_t number = 0; number < std::ssize(list); ++number) {
      SmallVector<Value> kept = getKept(list[number]);
      forEachRow(number, [&](const Row &row) {
        ColumnPass pass = {*this,  row,  list[number],
                           stored, kept, choosePrefetches(number)};
        scalars->gather(row, number, pass.emit(span));
      });
      scalars->finishPass(worker, count, number);
      stored.append(kept);
    }
    if (hasRowDests)
      forEachRow(std::ssize(list), [&](const Row &row) { storeRowDests(row); });
  }

  /// The first pass reads a row from memory and the last writes one, so the
  /// pass before each of them prefetches for it.
  ColumnPass::Prefetches choosePrefetches(int64_t number) {
    int64_t last = std::ssize(passes.getPasses()) - 1;
    if (number == last && last > 0)
      return ColumnPass::Prefetches::NextInputs;
    return number + 1 == last ? ColumnPass::Prefetches::Dests
                              : ColumnPass::Prefetches::Nothing;
  }

  void storeRowDests(const Row &row) {
    for (unsigned i = 0; i < op.getDests().size(); ++i)
      if (Access dest = getDest(i); !dest.variesAlong(column))
        memref::StoreOp::create(e, row.scalars.lookupOrDefault(getYielded(i)),
                                dest.getMemRef(),
                                dest.getIndices(e, row.start));
  }

  void finishRowReductions(Index chunks) {
    for (unsigned i = 0; i < op.getDests().size(); ++i) {
      auto reduction = getYielded(i).getDefiningOp<ReduceRowsOp>();
      if (!reduction)
        continue;
      recordSum(reduction.getLoc(),
                Summation::inChunksOfRows(kChunkRows, kMaxChunks));
      forEachVector(columns, lanes, [&](Index at, std::optional<Index> count) {
        Value total =
            e.loop(0, chunks, 1, broadcast(e, reduction.getInit(), lanes),
                   [&](Index chunk, ValueRange sofar) -> SmallVector<Value> {
                     return {Combiner{e, reduction}(
                         sofar[0], loadScratch(reduction, {chunk, zero}, at))};
                   })
                .front();
        getDest(i).store(e, reorder(total, /*toLanes=*/false),
                         advance(Point(column + 1, e.index(0)), column, at),
                         {column, lanes, count});
      });
    }
  }

  Index zero = e.index(0);
  Span wholeRow = {zero, columns};
  Value isWide = columns > kWideColumns;
  bool hasRowDests =
      llvm::any_of(llvm::seq(op.getDests().size()),
                   [&](size_t i) { return !passes.isElementDest(i); });
  std::optional<GroupScalars> scalars;
  /// Whether the code that is being emitted keeps the values that are cheap.
  bool keepsCheap = true;
};

struct LowerX86RowsPass
    : WithX86Target<mp::impl::LowerX86RowsPassBase<LowerX86RowsPass>> {
  using WithX86Target::WithX86Target;

  void getDependentDialects(DialectRegistry &registry) const override {
    WithX86Target::getDependentDialects(registry);
    registry.insert<linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    getOperation().walk(makeRowProgram);
    getOperation().walk(makeFillRowProgram);
    getOperation().walk([&](RowsOp op) {
      if (op.getNumResults() > 0)
        return;
      Emitter e(op);
      RowsEmitter(e, op, target).emit();
      op.erase();
    });
  }
};

} // namespace
