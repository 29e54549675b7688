// The mp-lower-nvvm-rows pass. A row program becomes these launches:
//
//   rows        if it has a value for each row: a team of threads for each
//   pointwise   otherwise, for its elements: a thread for each vector
//   chunks      if it reduces over rows: a partial result for each chunk
//   totals      and those combined, in order

#include "mp/Codegen/NVVM/Passes.h"

#include "../Utils/Dialects.h"
#include "../Utils/Launch.h"
#include "RowTeams.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Combiner.h"
#include "mp/Codegen/Utils/MultiplyAdds.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERNVVMROWSPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// A chunk of a reduction over rows has at least this many rows,
constexpr int64_t kChunkRows = 16;
/// and there are at most this many chunks.
constexpr int64_t kMaxChunks = 128;
/// A chunk's chain restarts after this many rows.
constexpr int64_t kChainRows = 256;

static Summation getOrderOverRows() {
  Summation order;
  order
      .addChain(
          SumItems::Rows,
          {.per = kMaxChunks, .most = kChainRows, .least = 2 * kChunkRows})
      .addChain(SumItems::Chains, {.per = kMaxChunks * kChainRows})
      .addChain(SumItems::Chunks, {.per = kChunkRows, .most = kMaxChunks});
  order.isAcrossRows = true;
  return order;
}

namespace {

class RowsEmitter : public RowProgram {
public:
  using RowProgram::RowProgram;

  void emit() {
    auto dests = llvm::seq<unsigned>(op.getDests().size());
    bool hasRowDests = llvm::any_of(
        dests, [&](unsigned i) { return !getDest(i).variesAlong(column); });
    // An empty tensor may have any number of rows.
    if (!hasRowDests)
      rows.size = e.select(equal(columns, 0), 0, rows.size);
    bool reducesRows = !op.getOps<ReduceRowsOp>().empty();
    Index chunks = max(min(rows.size / kChunkRows, kMaxChunks), 1);
    for (ReduceRowsOp reduction : op.getOps<ReduceRowsOp>())
      allocateScratch(reduction, chunks, vectorsPerRow * width);
    if (reducesRows)
      for (ReduceOp reduction : op.getOps<ReduceOp>())
        allocateScratch(reduction, rows.size, e.index(1));

    bool needsTeams = hasRowDests || !op.getOps<ReduceOp>().empty();
    for (ReduceOp reduction : op.getOps<ReduceOp>())
      recordSum(reduction, getTeamOrder(*this));
    for (ReduceRowsOp reduction : op.getOps<ReduceRowsOp>())
      recordSum(reduction, getOrderOverRows());
    auto emitForm = [&](bool aligned) {
      isAligned = aligned;
      if (needsTeams)
        launchTeams(*this);
      else if (llvm::any_of(
                   dests, [&](unsigned i) { return passes.isElementDest(i); }))
        launchVectors();
      if (reducesRows)
        launchChunks(chunks);
    };
    Value aligned = e.both(columns > 0, equal(columns % width, 0));
    for (unsigned i = 0; i < op.getMaps().size(); ++i)
      aligned = e.both(aligned, getAccess(op, i).isAligned(e, column, width));
    e.when(aligned, [&] { emitForm(true); }, [&] { emitForm(false); });
    if (reducesRows)
      launchTotals(chunks);
  }

private:
  /// For a thread of those that share a whole row, with one piece each.
  Piece getOnlyPiece(const Point &start, Index number) {
    return getPiece(start, isAligned ? number * width : number, vectorsPerRow);
  }

  void launchVectors() {
    launchEach(e, "pointwise", rows.size * vectorsPerRow, [&](Index unit) {
      RowValues row = startRow(unit / max(vectorsPerRow, 1));
      row.emitScalars(0);
      Index vector = column == 0 ? unit : unit % max(vectorsPerRow, 1);
      Piece piece = getOnlyPiece(row.getStart(), vector);
      emitPiece(row, passes.getPasses().front(), piece, {});
    });
  }

  /// Loads what a thread needs of a row, and computes nothing.
  std::pair<RowValues, Piece> loadRow(Index flat, Index number) {
    RowValues row = startRow(flat);
    for (ReduceOp reduction : op.getOps<ReduceOp>())
      row.setScalar(reduction,
                    getScratch(reduction).loadScalar(e, {flat, e.index(0)}));
    Piece piece = getOnlyPiece(row.getStart(), number);
    for (Value input : getStreamedInputs())
      row.getVector(input, piece);
    return {row, piece};
  }

  /// A thread reduces one vector of columns over one chunk of rows.
  void launchChunks(Index chunks) {
    auto reductions = llvm::to_vector(op.getOps<ReduceRowsOp>());
    Index height = ceilDiv(rows.size, chunks), length = max(vectorsPerRow, 1);
    // The loads of so many rows are in flight together.
    int64_t atOnce = isAligned ? 4 : 2;
    launchEach(e, "chunks", chunks * vectorsPerRow, [&](Index unit) {
      Index chunk = unit / length, number = unit % length;
      Index end = min((chunk + 1) * height, rows.size);
      auto addRows = [&](Index first, ValueRange before) {
        SmallVector<std::pair<RowValues, Piece>, 0> loaded;
        for (int64_t i = 0; i < atOnce; ++i)
          loaded.push_back(loadRow(min(first + i, end - 1), number));
        SmallVector<Value> after(before);
        for (int64_t i = 0; i < atOnce; ++i) {
          auto &[row, piece] = loaded[i];
          for (int64_t pass = 0; pass < std::ssize(passes.getPasses()); ++pass)
            row.emitScalars(pass);
          for (auto [reduction, sum] : llvm::zip_equal(reductions, after)) {
            Value term = row.getVector(reduction.getValue(), piece);
            Value next = Combiner{e, reduction}(sum, term);
            sum = e.where(first + i < end, next, sum);
          }
        }
        return after;
      };
      SmallVector<Value> sums;
      for (ReduceRowsOp reduction : reductions)
        sums.push_back(Combiner{e, reduction}.getIdentity(width));
      auto addChain = [&](Index first, ValueRange before) {
        SmallVector<Value> after =
            e.loop(first, min(first + kChainRows, end), atOnce, sums, addRows);
        for (auto [reduction, earlier, sum] :
             llvm::zip_equal(reductions, before, after))
          sum = Combiner{e, reduction}(earlier, sum);
        return after;
      };
      sums = e.loop(chunk * height, end, kChainRows, sums, addChain);
      Piece piece = getOnlyPiece(Point(column + 1, e.index(0)), number);
      for (auto [reduction, sum] : llvm::zip_equal(reductions, sums))
        getScratch(reduction).store(e, sum, {chunk, piece.at[column]},
                                    {1, width}, piece.stripes);
    });
  }

  /// A block takes a few columns. All its threads bring their partial results
  /// to shared memory at once, and one for each column combines those in order.
  void launchTotals(Index chunks) {
    constexpr int64_t kColumns = 16, kDown = kMaxThreads / kColumns;
    SmallVector<std::pair<unsigned, ReduceRowsOp>> totals;
    int64_t bytes = 1;
    for (unsigned i = 0; i < op.getDests().size(); ++i)
      if (auto reduction = getYielded(i).getDefiningOp<ReduceRowsOp>()) {
        totals.emplace_back(i, reduction);
        bytes = std::max(bytes, getByteSize(reduction.getType()));
      }
    Index groups = ceilDiv(columns, kColumns);
    Grid grid = {"totals", min(groups, kMaxBlocks), kMaxThreads,
                 kMaxChunks * kColumns * bytes};
    auto emitTotal = [&](const Thread &thread, Index group, unsigned dest,
                         ReduceRowsOp reduction) {
      Shared shared(e);
      Index own = thread.id % kColumns, top = thread.id / kColumns;
      Index at = group * kColumns + own;
      auto locate = [&](Index chunk) {
        return (chunk * kColumns + own) * bytes;
      };
      SmallVector<Value> partials;
      for (int64_t more = 0; more < kMaxChunks; more += kDown)
        partials.push_back(getScratch(reduction).loadScalar(
            e, {min(top + more, chunks - 1), min(at, columns - 1)}));
      for (int64_t more = 0; more < kMaxChunks; more += kDown)
        shared.store(partials[more / kDown], locate(top + more));
      syncBlock(e);
      e.when(e.both(equal(top, 0), at < columns), [&] {
        auto add = [&](Index chunk, Value sofar) {
          return Combiner{e, reduction}(
              sofar, shared.load(reduction.getType(), locate(chunk)));
        };
        getDest(dest).storeScalar(
            e, e.carry(0, chunks, 1, reduction.getInit(), add),
            advance(Point(column + 1, e.index(0)), column, at));
      });
      syncBlock(e);
    };
    launch(e, grid, [&](const Thread &thread) {
      e.loop(thread.block, groups, thread.numBlocks, [&](Index group) {
        for (auto [dest, reduction] : totals)
          emitTotal(thread, group, dest, reduction);
      });
    });
  }
};

struct LowerNVVMRowsPass
    : Launching<mp::impl::LowerNVVMRowsPassBase<LowerNVVMRowsPass>> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Launching::getDependentDialects(registry);
    registry.insert<linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    getOperation().walk(makeRowProgram);
    getOperation().walk([&](RowsOp op) {
      if (op.getNumResults() > 0 || leaveToTiles(op))
        return;
      Emitter e(op);
      RowsEmitter(e, op).emit();
      op.erase();
    });
    // Folding would leave other sums of products in the aligned form of a
    // kernel than in the unaligned one.
    getOperation().walk(
        [](gpu::LaunchOp op) { settleMultiplyAdds(op, /*hasFma=*/true); });
  }
};

} // namespace
