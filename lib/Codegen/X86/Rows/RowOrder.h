// Reduces consecutive columns in the row order, on vectors of any width.
//
// Column k of a group joins chain k % 32. A target holds the 32 chains in as
// many registers as it needs, and then combines neighbours:
//
//   ((c0 + c1) + (c2 + c3)) + ((c4 + c5) + ...

#ifndef MP_LIB_CODEGEN_X86_ROWS_ROWORDER_H
#define MP_LIB_CODEGEN_X86_ROWS_ROWORDER_H

#include "../Threading/Partition.h"
#include "mp/Codegen/Utils/Combiner.h"

namespace mlir::mp {

/// What a step of a sum needs: the two factors of a product that it fuses, or
/// else the term. It fuses those of `body` that say `contract`.
SmallVector<Value, 2> getFactors(Value term, Block *body, bool hasFma);

/// One step of a chain, in the lanes of `mask` if there is one.
Value addTerm(Emitter &e, const Combiner &combine, Value sofar,
              ValueRange factors, Value mask = nullptr);

/// Combines neighbouring lanes, in `registers` laid end to end, until one
/// register is left. Their count is a power of two.
Value foldRegisters(Emitter &e, const Combiner &combine,
                    SmallVector<Value> registers);

/// Goes on until one scalar is left.
Value foldLanes(Emitter &e, const Combiner &combine, Value vector);

/// Runs over columns, with any number of reductions.
struct ColumnSweep {
  /// The elements of a stack, which holds the registers of any row.
  static constexpr int64_t kStackSize = 64 * 16;

  Emitter &e;
  ArrayRef<Combiner> combiners;
  /// Two registers, and at most `kRowChains`.
  int64_t lanes;
  /// Whether the lanes hold the even columns and then the odd ones.
  bool splitsPairs;
  /// Does the work of the vector at `at`, which may have only `count` columns,
  /// and returns `chains` with its terms added.
  function_ref<SmallVector<Value>(Index at, std::optional<Index> count,
                                  ValueRange chains)>
      emitVector;
  /// If set, runs before each step of whole vectors.
  function_ref<void(Index at, int64_t width)> prefetch = nullptr;

  /// If set, the reductions of a second row, which runs beside the first. One
  /// row alone would wait for the latency of its two registers of chains. A row
  /// of several groups must be its own twin, and then takes two at a time.
  const ColumnSweep *twin = nullptr;

  /// Returns a register for each reduction, for `foldLanes` to finish. If there
  /// are any, `span` is at most one group.
  SmallVector<Value> emitGroup(Span span) const;
  /// The same for a row of any length. Each reduction has a memref in `stacks`,
  /// of which row `owner` has `kStackSize` elements or more. The registers of
  /// a twin follow the row's own.
  SmallVector<Value> emitRow(Index columns, ValueRange stacks,
                             Index owner) const;

private:
  /// With the twin's group, which lies `shift` columns further on.
  SmallVector<Value> emitGroups(Span span, Index shift) const;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_ROWS_ROWORDER_H
