// mp.matmul and mp.linear.

#include "../Arithmetic/DotProduct.h"
#include "../Frame.h"
#include "Activation.h"
#include "MatmulOperand.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/Threading.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {
/// What mp.matmul and mp.linear have in common.
struct Contraction {
  MatmulOperand lhs, rhs;
  const Tensor *bias;
  DotProduct dot;
  std::optional<Activation> activation;
  bool flushSubnormals;

  void computeMatrix(ArrayRef<int64_t> batch, int64_t matrix,
                     Tensor &result) const;
};
} // namespace

static DotProduct::Line loadLine(const DotProduct &dot,
                                 const MatmulOperand &operand, int64_t matrix,
                                 int64_t line) {
  return dot.load(operand.tensor, operand.getStart(matrix, line),
                  operand.getStep(), operand.depth);
}

void Contraction::computeMatrix(ArrayRef<int64_t> batch, int64_t matrix,
                                Tensor &result) const {
  // Converting an element costs as much as a multiply-add, so a column serves
  // many rows. Not all at once, because an APFloat is large.
  constexpr int64_t kRowsAtOnce = 64;
  int64_t numRows = lhs.numLines, numColumns = rhs.numLines;
  int64_t lhsMatrix = locateBroadcast(lhs.batch, batch, matrix);
  int64_t rhsMatrix = locateBroadcast(rhs.batch, batch, matrix);

  for (int64_t first = 0; first < numRows; first += kRowsAtOnce) {
    std::vector<DotProduct::Line> rows;
    for (int64_t m = first; m < std::min(first + kRowsAtOnce, numRows); ++m)
      rows.push_back(loadLine(dot, lhs, lhsMatrix, m));

    auto computeColumn = [&](int64_t n) {
      DotProduct::Line column = loadLine(dot, rhs, rhsMatrix, n);
      DotProduct::Line addend =
          bias ? dot.load(*bias, n, 1, 1) : DotProduct::Line();
      int64_t position = (matrix * numRows + first) * numColumns + n;
      for (const DotProduct::Line &row : rows) {
        Element element = dot(row, column, addend);
        if (activation)
          element = activate(*activation, element);
        element = narrow(result.getSemantics(), element);
        if (flushSubnormals)
          element = allowFlushToZero(element);
        element.store(result, position);
        position += numColumns;
      }
    };
    parallelFor(result.getElementType().getContext(), 0, numColumns,
                computeColumn);
  }
}

template <typename Op>
static LogicalResult evaluate(Op op, MatmulOperand lhs, MatmulOperand rhs,
                              std::optional<Activation> activation,
                              Frame &frame) {
  const Tensor *bias = frame.find(op.getBias());
  // A target may take scales out of parts of the sum.
  auto packed = dyn_cast<PackedType>(op->getOperand(1).getType());
  bool hasAnyOrder = op.getReassociate() || (packed && packed.hasScales());
  auto acc = cast<FloatType>(op.getAcc());
  Terms terms = Terms::ofProducts(acc, lhs.tensor.getElementType(),
                                  getValueType(op->getOperand(1)));
  terms.hasAddend = bias != nullptr;
  DotProduct dot(op, acc, terms, frame.getTarget(), hasAnyOrder,
                 op.getFlushSubnormals());
  Contraction contraction{lhs, rhs,        bias,
                          dot, activation, op.getFlushSubnormals()};
  FailureOr<SmallVector<int64_t>> batch =
      checkMatmulSizes(op, frame, lhs, rhs, bias);
  if (failed(batch))
    return failure();

  return frame.build(op, getMatmulShape(*batch, lhs, rhs), [&](Tensor &result) {
    if (activation || !dot.isExact() ||
        llvm::any_of(op->getOperands(), [&](Value operand) {
          return frame.get(operand)->hasAllowances();
        }))
      result.reserveAllowances();
    int64_t matrixSize = lhs.numLines * rhs.numLines;
    for (int64_t i = 0; i * matrixSize < result.getNumElements(); ++i)
      contraction.computeMatrix(*batch, i, result);
  });
}

static LogicalResult evaluateMatmul(MatmulOp op, Frame &frame) {
  return evaluate(op, {"lhs", *frame.get(op.getLhs()), !op.getTransposeA()},
                  {"rhs", *frame.get(op.getRhs()), op.getTransposeB()},
                  std::nullopt, frame);
}

static LogicalResult evaluateLinear(LinearOp op, Frame &frame) {
  return evaluate(op, {"input", *frame.get(op.getInput()), true},
                  {"weights", *frame.get(op.getWeights()), true},
                  op.getActivation(), frame);
}

void reference::addContractionOps(OpTable &table) {
  table.add(evaluateMatmul);
  table.add(evaluateLinear);
}
