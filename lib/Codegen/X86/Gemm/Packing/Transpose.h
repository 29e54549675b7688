// Reads an operand across its contiguous dimension, by transposing in
// registers.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PACKING_TRANSPOSE_H
#define MP_LIB_CODEGEN_X86_GEMM_PACKING_TRANSPOSE_H

#include "../Operand.h"

namespace mlir::mp {

/// A few columns of `source`, each contiguous along the loop `down`, that are
/// handed out as vectors along the loop `across`.
class TransposedColumns {
public:
  /// The columns start `first` beyond `origin`. Those from any `limit` on
  /// repeat the last one.
  TransposedColumns(Emitter &e, const GemmOperand &source, unsigned down,
                    unsigned across, int64_t lanes, const Point &origin,
                    Index first, std::optional<Index> limit);

  /// The size of what `load` hands out.
  static int64_t getHeight(const GemmOperand &source);
  static int64_t getWidth(const GemmOperand &source, int64_t lanes);

  /// Reads the rows from `row` on, of which only `count` exist at an edge, and
  /// calls `use` with each vector and its place in the block, row by row.
  void load(Index row, std::optional<Index> count,
            function_ref<void(int64_t row, int64_t column, Value)> use) const;

private:
  Emitter &e;
  const GemmOperand &source;
  unsigned down;
  int64_t lanes;
  SmallVector<Point, 0> starts;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_PACKING_TRANSPOSE_H
