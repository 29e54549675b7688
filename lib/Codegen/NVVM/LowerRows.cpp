// The mp-lower-nvvm-rows pass. A row program becomes these launches:
//
//   rows        if it has a value for each row: a team of threads for each
//   pointwise   otherwise, for its elements: a thread for each vector
//   chunks      if it reduces over rows: a partial result for each chunk
//   totals      and those combined, in order

#include "mp/Codegen/NVVM/Passes.h"

#include "Dialects.h"
#include "Launch.h"
#include "MultiplyAdds.h"
#include "RowTeams.h"
#include "mp/Codegen/Common/Combiner.h"
#include "mp/Numerics/Summation.h"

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
      recordSum(reduction.getLoc(), getTeamOrder(*this));
    for (ReduceRowsOp reduction : op.getOps<ReduceRowsOp>())
      recordSum(reduction.getLoc(),
                Summation::inChunksOfRows(kChunkRows, kMaxChunks));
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
      emitPiece(row, passes.getPasses().front(),
                getOnlyPiece(row.getStart(), vector), {});
    });
  }

  /// A thread reduces one vector of columns over one chunk of rows.
  void launchChunks(Index chunks) {
    auto reductions = llvm::to_vector(op.getOps<ReduceRowsOp>());
    Index height = ceilDiv(rows.size, chunks), length = max(vectorsPerRow, 1);
    launchEach(e, "chunks", chunks * vectorsPerRow, [&](Index unit) {
      Index chunk = unit / length, number = unit % length;
      SmallVector<Value> sums;
      for (ReduceRowsOp reduction : reductions)
        sums.push_back(Combiner{e, reduction}.getIdentity(width));
      auto addRow = [&](Index flat, ValueRange before) {
        RowValues row = startRow(flat);
        for (ReduceOp reduction : op.getOps<ReduceOp>())
          row.setScalar(reduction,
                        getScratch(reduction).load(e, {flat, e.index(0)}));
        for (int64_t pass = 0; pass < std::ssize(passes.getPasses()); ++pass)
          row.emitScalars(pass);
        Piece piece = getOnlyPiece(row.getStart(), number);
        SmallVector<Value> after;
        for (auto [reduction, sofar] : llvm::zip_equal(reductions, before))
          after.push_back(Combiner{e, reduction}(
              sofar, row.getVector(reduction.getValue(), piece)));
        return after;
      };
      sums = e.loop(chunk * height, min((chunk + 1) * height, rows.size), 1,
                    sums, addRow);
      Piece piece = getOnlyPiece(Point(column + 1, e.index(0)), number);
      for (auto [reduction, sum] : llvm::zip_equal(reductions, sums))
        store(getScratch(reduction), sum, {chunk, piece.at[column]}, 1,
              piece.stripes);
    });
  }

  void launchTotals(Index chunks) {
    launchEach(e, "totals", columns, [&](Index at) {
      for (unsigned i = 0; i < op.getDests().size(); ++i) {
        auto reduction = getYielded(i).getDefiningOp<ReduceRowsOp>();
        if (!reduction)
          continue;
        auto add = [&](Index chunk, ValueRange sofar) -> SmallVector<Value> {
          return {Combiner{e, reduction}(
              sofar[0], getScratch(reduction).load(e, {chunk, at}))};
        };
        getDest(i).store(e, e.loop(0, chunks, 1, reduction.getInit(), add)[0],
                         advance(Point(column + 1, e.index(0)), column, at));
      }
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
      if (op.getNumResults() > 0)
        return;
      RowsEmitter(op).emit();
      op.erase();
    });
    // Folding would leave other sums of products in the aligned form of a
    // kernel than in the unaligned one.
    getOperation().walk([](gpu::LaunchOp op) { settleMultiplyAdds(op); });
  }
};

} // namespace
