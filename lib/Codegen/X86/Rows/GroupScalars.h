// The values of a row program that wait for a reduction, and do not vary along
// the row. They are computed between passes, for all rows of a group at once,
// in a vector with a lane for each row.

#ifndef MP_LIB_CODEGEN_X86_ROWS_GROUPSCALARS_H
#define MP_LIB_CODEGEN_X86_ROWS_GROUPSCALARS_H

#include "RowProgram.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::mp {

class GroupScalars {
public:
  /// Makes room for one group of each worker.
  GroupScalars(RowProgram &program, Index workers);

  /// Gives `row` the scalars that are known before pass `number`.
  void load(Row &row, int64_t number) const;
  /// Takes what that pass of `row` has given: its `ColumnPass` results.
  void gather(const Row &row, int64_t number, ValueRange registers) const;
  /// Computes what becomes known after that pass of all `count` rows.
  void finishPass(Index worker, Index count, int64_t number) const;

private:
  Value reduceRegisters(ReduceOp reduction, Index worker, Index count) const;

  RowProgram &program;
  Emitter &e;
  /// `[worker, member]`, for each scalar that outlives the step that makes it.
  llvm::MapVector<Value, Value> carried;
  /// `[worker, member, lane]`, for each reduction.
  DenseMap<Value, Value> partials;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_ROWS_GROUPSCALARS_H
