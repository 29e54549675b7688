// One pass of a row program over the columns of one row.

#ifndef MP_LIB_CODEGEN_X86_ROWS_COLUMNPASS_H
#define MP_LIB_CODEGEN_X86_ROWS_COLUMNPASS_H

#include "RowProgram.h"

namespace mlir::mp {

struct ColumnPass {
  /// Which operands a pass prefetches.
  enum class Prefetches : uint8_t { Nothing, Dests, NextInputs };

  RowProgram &program;
  const RowRun &run;
  const Row &row;
  const RowPasses::Pass &pass;
  /// Kept values that earlier passes have stored, and those that this one does.
  ArrayRef<Value> stored, keeps;
  Prefetches prefetches = Prefetches::Nothing;

  /// Returns a register for each reduction, whose lanes are yet to be folded.
  /// If there are any, the run has whole rows.
  /// Those of a `twin`, as `ColumnSweep` has it, come after the row's own.
  SmallVector<Value> emit(const Row *twin = nullptr) const;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_ROWS_COLUMNPASS_H
