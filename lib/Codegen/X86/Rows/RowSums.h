// The `mpk.reduce_rows` of a row program.
//
// They combine the rows of each batch, for each column or over the columns too.
// The work is cut into leaves of the tree of the row order:
//
//   for each column   a band of neighbouring chains of one group. Each chain is
//                     a row of scratch, and takes every 32nd row of the group.
//   over all columns  a group. If it may span rows, its terms first go end to
//   end
//                     into scratch.
//
// With `reassociate` a leaf is one chain of consecutive rows instead. That is
// up to a quarter faster for few rows, which would otherwise merge 32 short
// chains.
//
// A thread adds a chunk, which is an aligned run of leaves, on a stack of rows.
// The chunks of a sum are added last. So the sizes of bands and chunks change
// no bit, and may follow the thread count.

#ifndef MP_LIB_CODEGEN_X86_ROWS_ROWSUMS_H
#define MP_LIB_CODEGEN_X86_ROWS_ROWSUMS_H

#include "../Threading/Partition.h"
#include "RowProgram.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::mp {

class RowSums {
public:
  /// Unless it needs `wholeRows`, the program may run on pieces of them.
  RowSums(RowProgram &program, bool wholeRows, Index mostWorkers);

  Index getWorkers() const { return workers; }
  Index getUnits() const { return tiles * chunks; }

  using EmitRun = function_ref<void(const RowRun &)>;
  /// The work of one thread, which takes as many units as `own` has.
  void emitShare(Index worker, Span own, EmitRun emitRun);
  /// What is left when all threads are done.
  void finish();

private:
  /// A piece of the results of one batch.
  struct Tile {
    Point start;
    Span columns;
  };
  /// A row of scratch, for each reduction: a thread's own or a chunk's result.
  struct Place {
    std::optional<Index> worker;
    Index offset;
  };
  struct Memory {
    /// `[worker, offset]`: a vector of identities, the stack, and any terms.
    Value own;
    /// `[offset]`.
    Value shared;
  };

  void divideWork(bool wholeRows, Index mostWorkers);
  void allocate();
  Tile getTile(Index number);
  Place getSlot(Index worker, Index slot);
  Place getChunk(Index unit) { return {std::nullopt, unit * stride}; }
  Value load(ReduceRowsOp reduction, const Place &place, Index at);
  void store(ReduceRowsOp reduction, Value vector, const Place &place,
             Index at);

  void emitChunk(Index worker, Index unit, EmitRun emitRun);
  void emitBlock(Index worker, const Tile &tile, Index leaf, Index slot,
                 EmitRun emitRun);
  void emitBand(Index worker, const Tile &tile, Index leaf, Index slot,
                EmitRun emitRun);
  void emitGroup(Index worker, const Tile &tile, Index leaf, Index slot,
                 EmitRun emitRun);
  void emitStagedGroup(Index worker, const Tile &tile, Span group,
                       EmitRun emitRun,
                       decltype(RowRun::takeTotals) storeTotals);
  void add(const Tile &tile, const Place &sum, const Place &term);
  /// Leaves the tree of `count` rows in the first.
  void addInPairs(const Tile &tile, Index count,
                  function_ref<Place(Index)> getRow);
  void storeResults(const Tile &tile, const Place &totals);

  RowProgram &program;
  Emitter &e;
  /// Where the results lie, which tells the loops that they combine.
  Access results;
  bool sumsColumns, inBlocks;
  LoopGroup batches, summed;
  /// The columns of a tile, and the elements from a row of scratch to the next.
  Index width, stride;
  Index pieces = e.index(1), tiles = unset(e), band = e.index(1);
  Index leaves = unset(e), chunkLeaves = unset(e), chunks = unset(e),
        workers = unset(e);
  /// The rows of scratch of each worker, and for the results of chunks.
  Index slots = unset(e), sharedRows = unset(e);
  llvm::MapVector<ReduceRowsOp, Memory> memory;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_ROWS_ROWSUMS_H
