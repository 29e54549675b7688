// mp.matmul, mp.linear, and mp.conv on floats.

#include "../../Arithmetic/DotProduct.h"
#include "../../Frame.h"
#include "Activation.h"
#include "MatrixProducts.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/Threading.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {
struct Contraction {
  const MatrixProducts &products;
  const Tensor *bias;
  DotProduct dot;
  std::optional<Activation> activation;
  bool flushSubnormals;

  void computeMatrix(int64_t matrix, Tensor &result) const;
};
} // namespace

static DotProduct::Line loadLine(const DotProduct &dot, const Lines &lines,
                                 int64_t matrix, int64_t line) {
  return dot.load(*lines.tensor, lines.depth,
                  [&](int64_t k) { return lines.locate(matrix, line, k); });
}

void Contraction::computeMatrix(int64_t matrix, Tensor &result) const {
  // Converting an element costs as much as a multiply-add, so a column serves
  // many rows. Not all at once, because an APFloat is large.
  constexpr int64_t kRowsAtOnce = 64;
  const Lines &lhs = products.rows, &rhs = products.columns;
  int64_t lhsMatrix = locateBroadcast(lhs.batch, products.batch, matrix);
  int64_t rhsMatrix = locateBroadcast(rhs.batch, products.batch, matrix);

  for (int64_t first = 0; first < lhs.count; first += kRowsAtOnce) {
    std::vector<DotProduct::Line> rows;
    for (int64_t m = first; m < std::min(first + kRowsAtOnce, lhs.count); ++m)
      rows.push_back(loadLine(dot, lhs, lhsMatrix, m));

    auto computeColumn = [&](int64_t n) {
      DotProduct::Line column = loadLine(dot, rhs, rhsMatrix, n), addend;
      if (bias)
        addend = dot.load(
            *bias, (rhsMatrix * rhs.count + n) % bias->getNumElements(), 1, 1);
      int64_t m = first;
      for (const DotProduct::Line &row : rows) {
        Element element = dot(row, column, addend);
        if (activation)
          element = activate(*activation, element);
        element = narrow(result.getSemantics(), element);
        if (flushSubnormals)
          element = allowFlushToZero(element);
        element.store(result, products.locateResult(matrix, m++, n));
      }
    };
    parallelFor(result.getElementType().getContext(), 0, rhs.count,
                computeColumn);
  }
}

template <typename Op>
static LogicalResult evaluate(Op op, const MatrixProducts &products,
                              std::optional<Activation> activation,
                              Frame &frame) {
  const Tensor *bias = frame.find(op.getBias());
  // A target may take scales out of parts of the sum.
  auto packed = dyn_cast<PackedType>(op->getOperand(1).getType());
  bool hasAnyOrder = op.getReassociate() || (packed && packed.hasScales());
  auto acc = cast<FloatType>(op.getAcc());
  Terms terms = Terms::ofProducts(acc, getValueType(op->getOperand(0)),
                                  getValueType(op->getOperand(1)));
  terms.hasAddend = bias != nullptr;
  DotProduct dot(op, acc, terms, frame.getTarget(), hasAnyOrder,
                 op.getFlushSubnormals());
  Contraction contraction{products, bias, dot, activation,
                          op.getFlushSubnormals()};
  return frame.build(op, products.resultShape, [&](Tensor &result) {
    if (activation || !dot.isExact() ||
        llvm::any_of(op->getOperands(), [&](Value operand) {
          return frame.get(operand)->hasAllowances();
        }))
      result.reserveAllowances();
    for (int64_t matrix : llvm::seq(products.countMatrices(result)))
      contraction.computeMatrix(matrix, result);
  });
}

static LogicalResult evaluateMatmul(MatmulOp op, Frame &frame) {
  FailureOr<MatrixProducts> products =
      viewMatmul(op, frame, {"lhs", op.getLhs(), !op.getTransposeA()},
                 {"rhs", op.getRhs(), op.getTransposeB()}, op.getBias());
  return failed(products) ? failure()
                          : evaluate(op, *products, std::nullopt, frame);
}

static LogicalResult evaluateLinear(LinearOp op, Frame &frame) {
  FailureOr<MatrixProducts> products =
      viewMatmul(op, frame, {"input", op.getInput(), true},
                 {"weights", op.getWeights(), true}, op.getBias());
  return failed(products) ? failure()
                          : evaluate(op, *products, op.getActivation(), frame);
}

LogicalResult reference::convolveFloats(ConvOp op,
                                        const MatrixProducts &products,
                                        Frame &frame) {
  return evaluate(op, products, op.getActivation(), frame);
}

void reference::addContractionOps(OpTable &table) {
  table.add(evaluateMatmul);
  table.add(evaluateLinear);
}
