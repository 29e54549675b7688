// An mpk.rows on memrefs, as the parts of its lowering share it.

#ifndef MP_LIB_CODEGEN_X86_ROWS_ROWPROGRAM_H
#define MP_LIB_CODEGEN_X86_ROWS_ROWPROGRAM_H

#include "../Threading/Partition.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/RowPasses.h"
#include "mp/Codegen/X86/Target.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::mp {

/// Rows that take the passes one after another, numbered from 0.
struct RowRun {
  Index count;
  Span columns;
  function_ref<Point(Index row)> locate;
  /// How far on the rows lie that come next, unless they follow in memory.
  std::optional<Index> ahead = std::nullopt;
  /// Takes a vector of terms of a reduction over rows.
  function_ref<void(ReduceRowsOp, Index row, Index column, ValueRange factors)>
      take = nullptr;
  /// Instead, for one row whose columns are one group of the row order: takes a
  /// register for each of those reductions, as `ColumnSweep` gives them.
  function_ref<void(ArrayRef<ReduceRowsOp>, ValueRange registers)> takeTotals =
      nullptr;
};

/// What is known while one row is emitted.
struct Row {
  Index worker;
  /// Its place in the run, and in the group.
  Index number, member;
  Point start;
  /// The values that do not vary along the row.
  IRMapping scalars;
};

class RowProgram : public RowDims {
public:
  RowProgram(Emitter &e, RowsOp op, const X86Target &target);

  Access getAccess(unsigned operand) {
    return {op->getOperand(operand), op.getMap(operand)};
  }
  Access getDest(unsigned i) { return getAccess(op.getInputs().size() + i); }

  /// The values that a step of `reduction` needs, as `addTerm` takes them.
  SmallVector<Value, 2> getFactors(Operation *reduction);

  /// A row, with the scalars that wait for no reduction.
  Row startRow(Index worker, Index number, Index member, const Point &start);

  /// From the order of the columns to that of the lanes, or back.
  Value reorder(Value vector, bool toLanes);
  /// The first `count` columns of a vector, in the order of the lanes.
  Value buildLaneMask(Index count);

  /// Makes room for rows of a kept `value`, each of `length` columns.
  void allocateRows(Value value, Index owners, Index rowsEach, Index length);
  Value loadKept(Value value, const Row &row, Index at);
  void storeKept(Value value, Value vector, const Row &row, Index at);

  /// Two registers of the widest float, as that packs 16-bit results into one.
  int64_t lanes;
  /// Whether rounding to bf16 gives packed halves, and not one in each word.
  bool roundsToHalves;
  bool hasFma;
  bool reducesColumns;
  /// Each pass runs over a group of rows before the next begins, so that they
  /// share the work between the passes. A group has a row for each lane of a
  /// register at most, and fewer if they would not stay in L1.
  int64_t maxGroup;
  Index group;
  /// Two bf16 in 32 bits widen by a shift and a mask, with no shuffle. So if
  /// all vectors in memory are bf16, the lanes hold the even columns and then
  /// the odd.
  bool splitsPairs;
  /// For each reduction over columns, the workers' stacks of groups.
  DenseMap<Value, Value> stacks;

private:
  bool areVectorsBF16();
  /// The column that each lane holds.
  SmallVector<int64_t> getLaneColumns() const;

  struct Scratch {
    /// `[owner, row * stride + column]`.
    Value memref, stride;
  };
  Point locate(Value value, const Row &row, Index at);

  DenseMap<Value, Scratch> scratch;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_ROWS_ROWPROGRAM_H
