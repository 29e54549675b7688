// A team of threads takes each row:
//
//   for the row of a team            one warp, or a block
//     load the first vectors of each thread
//     for each pass
//       those vectors, then any others from memory
//       reduce over lanes by shuffles, and over warps in shared memory
//     store what there is one of for each row

#include "RowTeams.h"

#include "../Utils/Launch.h"
#include "mp/Codegen/Utils/Combiner.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;
using Piece = RowValues::Piece;

/// A team grows until each thread has at most this many vectors of a row.
constexpr int64_t kVectorsPerThread = 4;
/// The most vectors, of all inputs, that a thread keeps between passes.
constexpr int64_t kKeptVectors = 12;
/// Where a warp takes a row, a block has this many.
constexpr int64_t kWarpsPerBlock = 4;

namespace {

class TeamEmitter {
public:
  explicit TeamEmitter(RowProgram &program)
      : program(program), e(program.e), op(program.op), column(program.column),
        columns(program.columns), width(program.width) {}

  void emit() {
    Index size = e.index(kWarpSize);
    for (int64_t less = kWarpSize; less < kMaxThreads; less *= 2)
      size = e.select(program.vectorsPerRow > less * kVectorsPerThread,
                      2 * less, size);
    Value isWarp = equal(size, kWarpSize);
    Index rowsPerBlock = e.select(isWarp, kWarpsPerBlock, 1);
    // A loop over rows in the kernel would keep addresses in registers, which
    // costs occupancy. So the host loops, in case one grid is not enough.
    Index blocks = ceilDiv(program.rows.size, rowsPerBlock);
    e.loop(0, blocks, kMaxBlocks, [&](Index first) {
      Grid grid = {"rows", min(blocks - first, kMaxBlocks), size * rowsPerBlock,
                   kMaxThreads / kWarpSize * kVectorBytes};
      launch(e, grid, [&](const Thread &thread) {
        Team team = {size, e.select(isWarp, thread.getLane(), thread.id),
                     thread};
        Index flat = (first + thread.block) * rowsPerBlock +
                     e.select(isWarp, thread.getWarp(), 0);
        e.when(flat < program.rows.size, [&] { emitRow(team, flat); });
      });
    });
  }

private:
  /// The threads that share a row.
  struct Team {
    Index size, member;
    const Thread &thread;
  };

  /// The first column of a thread's piece `number`.
  Index getColumn(const Team &team, int64_t number) {
    Index first = team.size * number + team.member;
    if (program.isAligned)
      return first * width;
    return roundDown(first, kWarpSize) * width + team.thread.getLane();
  }
  Piece getPiece(const RowValues &row, Index at) {
    return program.getPiece(row.getStart(), at, e.index(kWarpSize));
  }

  /// What stands for the vector of `value` beyond the end of a row.
  Value getZeros(Value value) {
    return e.zero(VectorType::get(width, value.getType()));
  }

  /// Loads a thread's first pieces of each streamed input, all at once.
  SmallVector<Piece> loadKept(const RowValues &row, const Team &team) {
    SmallVector<BlockArgument> inputs = program.getStreamedInputs();
    SmallVector<Piece> kept;
    if (inputs.empty())
      return kept;
    int64_t count =
        std::min(kVectorsPerThread, kKeptVectors / std::ssize(inputs));
    SmallVector<Value> zeros;
    for (int64_t i = 0; i < count; ++i) {
      kept.push_back(getPiece(row, getColumn(team, i)));
      for (Value input : inputs)
        zeros.push_back(getZeros(input));
    }
    // Behind a branch, each load would be waited for before the next starts.
    auto load = [&] {
      SmallVector<Value> vectors;
      for (const Piece &piece : kept) {
        Index last = columns - (program.isAligned ? width : 1);
        Piece inside = getPiece(row, min(piece.at[column], last));
        for (Value input : inputs)
          vectors.push_back(row.getVector(input, inside));
      }
      return vectors;
    };
    SmallVector<Value> vectors =
        program.isAligned ? load() : e.computeIf(columns > 0, zeros, load);
    for (auto [i, piece] : llvm::enumerate(kept))
      piece.vectors.map(
          inputs, ArrayRef(vectors).slice(i * inputs.size(), inputs.size()));
    return kept;
  }

  /// Returns the new `partials`. The piece also keeps the results of math
  /// functions that a later pass needs, such as softmax's exponentials.
  SmallVector<Value> emitKept(const RowValues &row, const RowPasses::Pass &pass,
                              Piece &piece, ArrayRef<Value> partials) {
    auto costly = llvm::filter_to_vector(pass.kept, [](Value value) {
      return isa<math::MathDialect>(value.getDefiningOp()->getDialect());
    });
    SmallVector<Value> skipped(partials);
    for (Value value : costly)
      skipped.push_back(getZeros(value));
    auto compute = [&] {
      Piece inside = piece;
      SmallVector<Value> after = program.emitPiece(row, pass, inside, partials);
      for (Value value : costly)
        after.push_back(row.getVector(value, inside));
      return after;
    };
    SmallVector<Value> results =
        e.computeIf(piece.at[column] < columns, skipped, compute);
    piece.vectors.map(costly, ArrayRef(results).take_back(costly.size()));
    results.truncate(partials.size());
    return results;
  }

  void emitRow(const Team &team, Index flat) {
    RowValues row = program.startRow(flat);
    SmallVector<Piece> kept = loadKept(row, team);
    int64_t number = 0;
    for (const RowPasses::Pass &pass : program.passes.getPasses()) {
      row.emitScalars(number++);
      if (pass.reductions.empty() && pass.dests.empty())
        continue;
      SmallVector<Value> partials;
      for (ReduceOp reduction : pass.reductions)
        partials.push_back(Combiner{e, reduction}.getIdentity(width));
      for (Piece &piece : kept)
        partials = emitKept(row, pass, piece, partials);
      partials =
          e.loop(getColumn(team, std::ssize(kept)), columns, team.size * width,
                 partials, [&](Index at, ValueRange sofar) {
                   Piece piece = getPiece(row, at);
                   return program.emitPiece(row, pass, piece, sofar);
                 });
      for (auto [reduction, vector] :
           llvm::zip_equal(pass.reductions, partials)) {
        ReduceOp reduce = reduction;
        Combiner combine{e, reduce};
        row.setScalar(reduce, combine(row.getScalar(reduce.getInit()),
                                      reduceOverTeam(team, combine, vector)));
      }
    }
    row.emitScalars(number);

    e.when(equal(team.member, 0), [&] {
      for (unsigned i = 0; i < op.getDests().size(); ++i)
        if (!program.getDest(i).variesAlong(column))
          program.getDest(i).storeScalar(
              e, row.getScalar(program.getYielded(i)), row.getStart());
      for (ReduceOp reduction : op.getOps<ReduceOp>())
        if (program.hasScratch(reduction))
          program.getScratch(reduction).storeScalar(e, row.getScalar(reduction),
                                                    {flat, e.index(0)});
    });
  }

  Value reduceOverTeam(const Team &team, const Combiner &combine,
                       Value vector) {
    Value ofWarp =
        program.isAligned
            ? reduceOverLanes(e, reduceVector(e, vector, combine), combine)
            : reduceStripes(team.thread.getLane(), vector, combine);
    Type type = ofWarp.getType();
    auto overWarps = [&] {
      Shared shared(e);
      e.when(equal(team.thread.getLane(), 0), [&] {
        shared.store(ofWarp, team.thread.getWarp() * kVectorBytes);
      });
      syncBlock(e);
      auto add = [&](Index warp, Value sofar) {
        return combine(sofar, shared.load(type, warp * kVectorBytes));
      };
      Value total = e.carry(1, team.size / kWarpSize, 1,
                            shared.load(type, e.index(0)), add);
      syncBlock(e);
      return total;
    };
    return e.computeIf(team.size > kWarpSize, ofWarp, overWarps);
  }

  RowProgram &program;
  Emitter &e;
  RowsOp op;
  unsigned column;
  Index columns;
  int64_t width;
};

} // namespace

Summation nvvm::getTeamOrder(const RowProgram &program) {
  constexpr int64_t kLeastPerWarp = kWarpSize * kVectorsPerThread / 2;
  // Only the largest team gives a thread more than its share of vectors.
  return Summation()
      .addChain(SumItems::InterleavedTerms, {.per = program.width * kMaxThreads,
                                             .least = kVectorsPerThread})
      .addTree(SumItems::Lanes, ItemCount::exactly(program.width * kWarpSize))
      .addChain(SumItems::Warps, {.per = program.width * kLeastPerWarp,
                                  .most = kMaxThreads / kWarpSize});
}

void nvvm::launchTeams(RowProgram &program) { TeamEmitter(program).emit(); }
