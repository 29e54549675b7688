#include "LinalgPoint.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

LinalgPoint::LinalgPoint(Emitter &e, linalg::LinalgOp op, Point at)
    : e(e), op(op), point(std::move(at)) {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (op.payloadUsesValueFromOperand(operand))
      copies.map(op.getMatchingBlockArgument(operand),
                 isa<MemRefType>(operand->get().getType())
                     ? getAccess(*operand).load(e, point)
                     : operand->get());
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      copies.map(index.getResult(), point[index.getDim()]);
    else
      e.clone(inner, copies);
  }
}

void LinalgPoint::storeResults() {
  for (auto [init, yielded] :
       llvm::zip_equal(op.getDpsInitsMutable(),
                       op.getBlock()->getTerminator()->getOperands()))
    getAccess(init).store(e, get(yielded), point);
}
