// What storing constant weights in another type does to each of their rows.

#ifndef MP_LIB_DIALECT_MP_TRANSFORMS_WEIGHTERRORS_H
#define MP_LIB_DIALECT_MP_TRANSFORMS_WEIGHTERRORS_H

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::mp {

/// The interpreter packs the rows, and only as many as are asked for.
class WeightErrors {
public:
  /// `source` is finite in f32, and is `[K, N]` if `transposed`.
  WeightErrors(DenseElementsAttr source, bool transposed, PackedType before,
               PackedType after);

  struct Row {
    /// The sum of the changes, and of their magnitudes.
    long double drift = 0, change = 0;
    /// The sum of the magnitudes of the new values.
    long double magnitude = 0;
  };
  /// Fails if the new type has to clamp a weight near this row.
  FailureOr<Row> getRow(int64_t n);

  /// The first row of a splat stands for all.
  int64_t getNumRows() const {
    int64_t count = source.getType().getDimSize(transposed);
    return source.isSplat() ? std::min<int64_t>(count, 1) : count;
  }
  int64_t getK() const { return source.getType().getDimSize(!transposed); }

private:
  LogicalResult addRows();

  DenseElementsAttr source;
  bool transposed;
  /// Each packs its argument: as `before`, and as `after`.
  std::array<OwningOpRef<func::FuncOp>, 2> packers;
  std::vector<Row> rows;
};

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_TRANSFORMS_WEIGHTERRORS_H
