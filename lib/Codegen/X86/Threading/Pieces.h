// Rows of columns, cut into pieces that threads can share.

#ifndef MP_LIB_CODEGEN_X86_THREADING_PIECES_H
#define MP_LIB_CODEGEN_X86_THREADING_PIECES_H

#include "Partition.h"

namespace mlir::mp {

/// Moving an element to and from memory, counted in multiply-adds.
inline constexpr int64_t kMemoryCost = 8;

class Pieces {
public:
  /// A piece has `granule` columns, or without that a whole row.
  Pieces(const LoopGroup &rows, Index columns, std::optional<int64_t> granule);

  Index getCount() const { return rows.size * perRow; }

  /// Runs `body` once for each row that has some of the pieces `own`, with
  /// their columns. The row's loops are set in `origin`.
  void forEachRow(Span own, const Point &origin,
                  function_ref<void(const Point &, Span)> body) const;

private:
  LoopGroup rows;
  Index columns;
  int64_t granule;
  Index perRow;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_THREADING_PIECES_H
