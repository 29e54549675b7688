// The positions of a batch, sorted into one run for each distinct row. A
// position is an index into `indices`, and a place one into the sorted order.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_RUNS_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_RUNS_H

#include "Bags.h"

namespace mlir::mp {

struct Run {
  Index number;
  /// Its places in the sorted order.
  Index begin, end;
  /// One of the features that read the row.
  Feature feature;
  Index row;
};

class Runs {
public:
  /// Emits the remaining checks, the sort, and the sums of long runs' blocks.
  Runs(const Bags &bags, Index maxWidth);

  Index getCount() const { return count; }

  /// A parallel loop, in order of table and row.
  void forEach(function_ref<void(const Run &)> body) const;
  /// Writes the run's summed gradient to `row`, a memref of `acc`.
  void sumInto(const Run &run, Value row) const;
  /// The row of a run that comes soon, if that is of the same table.
  Index getLaterRow(const Run &run) const;

private:
  void writeEntries();
  void findRuns();
  /// A block is early unless it is the last of its run.
  void sumEarlyBlocks(Index maxWidth);

  /// The row, among those of all tables, at a place in the sorted order.
  Index getKey(Index place) const;
  Index getPosition(Index place) const;
  Feature getFeature(Index place) const;
  /// Where the gradient has `column` for a place.
  SmallVector<Index> locateGradient(Index place, Index column) const;
  /// Sums one column of the terms at the places from `begin` up to `end`.
  Float sumBlock(Index begin, Index end, Index column) const;

  const Bags &bags;
  Emitter &e;
  Index positionBits, featureBits;
  /// An i64 for each position: its key in the high bits, and the position in
  /// the low ones. A position that reads no row sorts last.
  Value entries;
  /// For each position: its row of the gradient in the high bits, and its
  /// feature in the low ones.
  Value sources;
  /// For each position: its weight, or 1 / length for a mean. May be null.
  Value factors;
  /// The place where each run begins, and then where the last one ends.
  Value starts;
  /// For each chunk of places: the runs that begin before it.
  Value runsBefore;
  /// For each chunk of places: the sum of the early block that begins in it.
  Value blockSums;
  Index count;
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_RUNS_H
