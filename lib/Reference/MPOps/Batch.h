// The bags of an embedding op, checked and listed.

#ifndef MP_LIB_REFERENCE_MPOPS_BATCH_H
#define MP_LIB_REFERENCE_MPOPS_BATCH_H

#include "../Arithmetic/Interval.h"
#include "../Frame.h"
#include "mp/Dialect/MP/IR/BagOperands.h"

#include <map>

namespace mlir::mp::reference {

class Batch {
public:
  struct Table {
    int64_t start, rows, width;
    /// From one row to the next, in elements of the buffer.
    int64_t pitch;
    /// The rows of the tables before it.
    int64_t firstRow;
  };

  /// The positions that are pooled into one piece of the result. Without
  /// pooling, each has its own.
  struct Bag {
    int64_t table, resultRow, resultColumn, begin, length;
    /// Each position that is not pruned, and the row that it reads.
    std::vector<std::pair<int64_t, int64_t>> lookups;
  };

  /// The summed gradient of each distinct table and row.
  using Gradients =
      std::map<std::pair<int64_t, int64_t>, std::vector<Interval>>;

  Batch(const BagOperands &operands, Frame &frame);

  /// Checks all that the ops share, and fills in the members below.
  LogicalResult read();
  /// Checks that the pooled result could have `columns`.
  LogicalResult checkColumns(int64_t columns) const;
  FailureOr<Gradients> sumGradients(int64_t maxWidth) const;

  /// An element of the gradient, after clamping.
  Interval loadGradient(const Bag &bag, int64_t column) const;
  Real getReal(Value scalar) const {
    return toReal(frame.get(scalar)->getFloat(0));
  }

  const BagOperands operands;
  const Precision acc, wide;
  std::vector<Table> tables;
  std::vector<Bag> bags;
  int64_t numIndices, numTableRows = 0, numResultRows = 0;

private:
  LogicalResult readTables();
  FailureOr<std::vector<int64_t>> readOffsets();
  LogicalResult readBags(ArrayRef<int64_t> offsets);
  LogicalResult checkGradient() const;
  int64_t getLength(Value array) const {
    return frame.get(array)->getShape().front();
  }

  Frame &frame;
  /// The table of each feature.
  std::vector<int64_t> features;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_MPOPS_BATCH_H
