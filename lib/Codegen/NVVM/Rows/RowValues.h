// The values of a row program, as one thread computes them for one row.

#ifndef MP_LIB_CODEGEN_NVVM_ROWS_ROWVALUES_H
#define MP_LIB_CODEGEN_NVVM_ROWS_ROWVALUES_H

#include "../Utils/GlobalAccess.h"
#include "mp/Codegen/Utils/RowPasses.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::mp::nvvm {

inline GlobalAccess getAccess(RowsOp op, unsigned operand) {
  return {op->getOperand(operand), op.getMap(operand)};
}

class RowValues {
public:
  /// Loads the inputs that do not vary along the row that begins at `start`.
  RowValues(RowDims &program, const Point &start);

  /// Computes the scalars that become known before pass `number`. The results
  /// of earlier passes' reductions must have been set.
  void emitScalars(int64_t number) {
    passes.emitScalars(e, number, start, scalars);
  }
  void setScalar(Value value, Value scalar) { scalars.map(value, scalar); }
  Value getScalar(Value value) const { return scalars.lookupOrDefault(value); }

  /// Some columns, and the vectors that are known there.
  struct Piece {
    Point at;
    Lanes lanes;
    /// Without these, the columns are one aligned vector.
    std::optional<Stripes> stripes = std::nullopt;
    IRMapping vectors = IRMapping();
  };
  Value getVector(Value value, Piece &piece) const;

  const Point &getStart() const { return start; }

private:
  Emitter &e;
  mutable RowsOp op;
  const RowPasses &passes;
  Point start;
  IRMapping scalars;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_ROWS_ROWVALUES_H
