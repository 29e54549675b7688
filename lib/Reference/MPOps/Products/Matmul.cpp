// The shapes of mp.matmul, and of the ops that follow it.

#include "MatrixProducts.h"

using namespace mlir;
using namespace mlir::mp::reference;

static Lines viewLines(const Tensor &tensor, bool depthIsLast) {
  ArrayRef<int64_t> shape = tensor.getShape(), batch;
  int64_t count = 1, depth = shape.front();
  if (tensor.getRank() > 1) {
    batch = shape.drop_back(2);
    count = shape[batch.size() + (depthIsLast ? 0 : 1)];
    depth = shape[batch.size() + (depthIsLast ? 1 : 0)];
  }
  SmallVector<int64_t> parameterShape(batch);
  parameterShape.push_back(count);
  auto locate = [=](int64_t matrix, int64_t line, int64_t k) {
    return matrix * count * depth +
           (depthIsLast ? line * depth + k : k * count + line);
  };
  return {&tensor, llvm::to_vector(batch), count,
          depth,   parameterShape,         locate};
}

/// The batch size at `back` dimensions from the right, as NumPy aligns them.
static int64_t getBatchSize(const Lines &lines, size_t back) {
  return back < lines.batch.size() ? lines.batch.rbegin()[back] : 1;
}

FailureOr<MatrixProducts> mp::reference::viewMatmul(Operation *op, Frame &frame,
                                                    MatmulOperand lhs,
                                                    MatmulOperand rhs,
                                                    Value bias) {
  Lines rows = viewLines(*frame.get(lhs.value), lhs.depthIsLast);
  Lines columns = viewLines(*frame.get(rhs.value), rhs.depthIsLast);
  auto describe = [&] {
    return (lhs.name + " has shape " + formatShape(rows.tensor->getShape()) +
            " and " + rhs.name + " has shape " +
            formatShape(columns.tensor->getShape()))
        .str();
  };
  // (C3)
  if (rows.depth != columns.depth)
    return frame.fail(op) << "operands disagree on K, " << rows.depth << " and "
                          << columns.depth << ": " << describe();
  // (C4)
  SmallVector<int64_t> batch(std::max(rows.batch.size(), columns.batch.size()));
  for (auto [back, size] : llvm::enumerate(llvm::reverse(batch))) {
    int64_t x = getBatchSize(rows, back), y = getBatchSize(columns, back);
    if (x != y && x != 1 && y != 1)
      return frame.fail(op) << "batch sizes " << x << " and " << y
                            << " do not broadcast: " << describe();
    size = x == 1 ? y : x;
  }
  // (C5)
  if (bias &&
      failed(frame.checkShape(op, "bias", *frame.get(bias), columns.count)))
    return failure();

  SmallVector<int64_t> shape = batch;
  for (const Lines *lines : {&rows, &columns})
    if (lines->tensor->getRank() > 1)
      shape.push_back(lines->count);
  auto locate = [numRows = rows.count, numColumns = columns.count](
                    int64_t matrix, int64_t m, int64_t n) {
    return (matrix * numRows + m) * numColumns + n;
  };
  return MatrixProducts{rows, columns, batch, shape, locate};
}
