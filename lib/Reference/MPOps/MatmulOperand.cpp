#include "MatmulOperand.h"

using namespace mlir;
using namespace mlir::mp::reference;

FailureOr<SmallVector<int64_t>>
mp::reference::checkMatmulSizes(Operation *op, Frame &frame,
                                const MatmulOperand &lhs,
                                const MatmulOperand &rhs, const Tensor *bias) {
  // (C3)
  if (lhs.depth != rhs.depth)
    return frame.fail(op) << "operands disagree on K, " << lhs.depth << " and "
                          << rhs.depth << ": " << lhs.describe() << " and "
                          << rhs.describe();
  // (C4)
  SmallVector<int64_t> batch(std::max(lhs.batch.size(), rhs.batch.size()));
  for (auto [back, size] : llvm::enumerate(llvm::reverse(batch))) {
    int64_t x = lhs.getBatchSize(back), y = rhs.getBatchSize(back);
    if (x != y && x != 1 && y != 1)
      return frame.fail(op) << "batch sizes " << x << " and " << y
                            << " do not broadcast: " << lhs.describe()
                            << " and " << rhs.describe();
    size = x == 1 ? y : x;
  }
  // (C5)
  if (bias && bias->getNumElements() != rhs.numLines)
    return frame.fail(op) << "bias must have shape [" << rhs.numLines
                          << "], but has shape "
                          << formatShape(bias->getShape());
  return batch;
}

SmallVector<int64_t> mp::reference::getMatmulShape(ArrayRef<int64_t> batch,
                                                   const MatmulOperand &lhs,
                                                   const MatmulOperand &rhs) {
  SmallVector<int64_t> shape(batch);
  for (const MatmulOperand &operand : {lhs, rhs})
    if (!operand.isVector())
      shape.push_back(operand.numLines);
  return shape;
}
