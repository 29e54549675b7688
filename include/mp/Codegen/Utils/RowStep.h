// The body of a linalg op on one row, for a vector of columns.

#ifndef MP_CODEGEN_UTILS_ROWSTEP_H
#define MP_CODEGEN_UTILS_ROWSTEP_H

#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/RowOpAnalysis.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::mp {

/// Emits the body of a row op for the columns from `at` on, which is even.
class RowStep {
public:
  RowStep(Emitter &e, linalg::LinalgOp op, const RowOpAnalysis &analysis,
          Index at, const Lanes &lanes)
      : e(e), op(op), analysis(analysis), at(at), lanes(lanes) {}
  virtual ~RowStep() = default;

  /// Stores the outputs, or returns the terms of a reduction.
  Value emit();

protected:
  virtual Value loadLanes(const Access &access, const Point &point,
                          const Lanes &along) {
    return access.load(e, point, along);
  }
  virtual void storeLanes(const Access &access, Value vector,
                          const Point &point, const Lanes &along) {
    access.store(e, vector, point, along);
  }

  Emitter &e;

private:
  Index getIndex(Value value);
  /// Not remembered if it is made from a scalar, as it may be needed outside
  /// the current block.
  Value getVector(Value value);
  SmallVector<Value> getVectors(ValueRange values);
  SmallVector<Value> getYielded(Block &block);
  void emitOps(Block &block);
  void emitOp(Operation &inner);
  /// The elements that the lanes read, if the last index is `index`.
  int64_t countElements(Value index) const;
  Value emitLoad(memref::LoadOp load);
  void emitPrefetch(memref::PrefetchOp hint);

  linalg::LinalgOp op;
  const RowOpAnalysis &analysis;
  Index at;
  Lanes lanes;
  IRMapping scalars, vectors;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_ROWSTEP_H
