// One iteration of a linalg op on memrefs, as scalar code.

#ifndef MP_LIB_CODEGEN_NVVM_GENERIC_LINALGPOINT_H
#define MP_LIB_CODEGEN_NVVM_GENERIC_LINALGPOINT_H

#include "../Utils/GlobalAccess.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::mp::nvvm {

class LinalgPoint {
public:
  /// Emits the loads and the body.
  LinalgPoint(Emitter &e, linalg::LinalgOp op, Point point);

  /// The copy of a value of the body.
  Value get(Value value) const { return copies.lookupOrDefault(value); }
  GlobalAccess getAccess(OpOperand &operand) {
    return {operand.get(), op.getMatchingIndexingMap(&operand)};
  }
  void storeResults();

private:
  Emitter &e;
  linalg::LinalgOp op;
  Point point;
  IRMapping copies;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GENERIC_LINALGPOINT_H
