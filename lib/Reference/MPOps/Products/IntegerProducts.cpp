// mp.quantized_matmul, and mp.conv on integers.

#include "../../Arithmetic/Integers.h"
#include "Activation.h"
#include "MatrixProducts.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {

/// The clauses that the two ops name differently, or that one lacks.
struct Clauses {
  bool isUnsignedA, isUnsignedB;
  Parameter aZero, bZero;
  Value rowScale;
  std::optional<Activation> activation;
};

template <typename Op>
class Product {
public:
  Product(Op op, Frame &frame, const MatrixProducts &products,
          const Clauses &clauses)
      : op(op), frame(frame), products(products), lhs(products.rows),
        rhs(products.columns),
        a(lhs.tensor->getElementType(), clauses.isUnsignedA),
        b(rhs.tensor->getElementType(), clauses.isUnsignedB),
        element(op.getType().getElementType()), real(getReal(element)),
        out(element, op.getUnsignedResult()), activation(clauses.activation),
        aZero(clauses.aZero), bZero(clauses.bZero),
        rowScale(op, frame, "row_scale", clauses.rowScale) {}

  LogicalResult evaluate() {
    if (failed(checkParameters()) || failed(checkOverflow()))
      return failure();
    return frame.build(op, products.resultShape, [&](Tensor &result) {
      for (int64_t matrix : llvm::seq(products.countMatrices(result)))
        computeMatrix(matrix, result);
    });
  }

private:
  /// A row or a column, less its zero point.
  struct Line {
    /// Counted through all matrices of its operand.
    int64_t position;
    std::vector<int64_t> values;
    bool isInDoubt;
  };

  LogicalResult checkParameters() {
    auto follows = [](const Lines &lines, const Parameter &parameter) {
      return succeeded(parameter.checkShape(lines.parameterShape));
    };
    return success(follows(lhs, aZero) && follows(rhs, bZero) &&
                   follows(rhs, scale) && follows(rhs, multiplier) &&
                   follows(rhs, shift) && follows(lhs, rowScale) &&
                   succeeded(aZero.checkZeroPoint(a)) &&
                   succeeded(bZero.checkZeroPoint(b)) &&
                   succeeded(scale.checkScale(real, /*divides=*/false)) &&
                   succeeded(multiplier.checkRange(0, INT32_MAX)) &&
                   succeeded(shift.checkRange(-31, 29)) &&
                   succeeded(rowScale.checkScale(real, /*divides=*/false)) &&
                   succeeded(outZero.checkZeroPoint(out)));
  }

  LogicalResult checkOverflow() {
    APInt step = aZero.getReach(a.least, a.greatest) *
                 bZero.getReach(b.least, b.greatest);
    APInt room =
        toWide(Integers(op.getAcc(), false).greatest) - bias.getReach(0, 0);
    if (room.isNegative())
      return frame.fail(op, MP_ERROR_OVERFLOW)
             << "the magnitude of bias must fit the accumulator";
    if ((step * toWide(lhs.depth)).sle(room))
      return success();
    return frame.fail(op, MP_ERROR_OVERFLOW)
           << "the sum could overflow: K is " << lhs.depth
           << ", but the largest safe K is " << room.sdiv(step).getSExtValue()
           << (op.getAcc().isInteger(32) ? "; use acc i64" : "");
  }

  static Line loadLine(const Lines &lines, const Integers &type,
                       const Parameter &zeroPoint, int64_t matrix, int64_t i) {
    int64_t position = matrix * lines.count + i;
    Line line{position, std::vector<int64_t>(lines.depth),
              zeroPoint.isInDoubt(position)};
    for (int64_t k = 0; k < lines.depth; ++k) {
      int64_t at = lines.locate(matrix, i, k);
      if (at < 0)
        continue;
      line.values[k] =
          type.read(*lines.tensor, at) - zeroPoint.getInteger(position);
      line.isInDoubt |= lines.tensor->getAllowance(at) > 0;
    }
    return line;
  }

  void computeMatrix(int64_t matrix, Tensor &result) {
    int64_t lhsMatrix = locateBroadcast(lhs.batch, products.batch, matrix);
    int64_t rhsMatrix = locateBroadcast(rhs.batch, products.batch, matrix);
    std::vector<Line> columns;
    columns.reserve(rhs.count);
    for (int64_t j = 0; j < rhs.count; ++j)
      columns.push_back(loadLine(rhs, b, bZero, rhsMatrix, j));
    for (int64_t i = 0; i < lhs.count; ++i) {
      Line row = loadLine(lhs, a, aZero, lhsMatrix, i);
      for (int64_t j = 0; j < rhs.count; ++j)
        result.store(products.locateResult(matrix, i, j),
                     multiply(row, columns[j]));
    }
  }

  Scalar multiply(const Line &row, const Line &column) {
    int64_t m = row.position, n = column.position;
    int64_t sum = std::inner_product(row.values.begin(), row.values.end(),
                                     column.values.begin(), bias.getInteger(n));
    Scalar scalar = finish(sum, m, n);
    if (row.isInDoubt || column.isInDoubt || rowScale.isInDoubt(m) ||
        llvm::any_of(std::array{&bias, &scale, &multiplier, &shift, &outZero},
                     [&](Parameter *p) { return p->isInDoubt(n); }))
      scalar.allowance = kUnbounded;
    return scalar;
  }

  /// The only activation of an integer result is relu.
  APInt rectify(const APInt &wide) const {
    return activation && wide.isNegative() ? toWide(0) : wide;
  }

  Scalar finish(int64_t sum, int64_t m, int64_t n) {
    std::optional<IntegerRounding> rounding = op.getRounding();
    if (element.isInteger() && !rounding)
      return {rectify(toWide(sum)).trunc(out.bits)};

    int exponent = static_cast<int>(shift.getInteger(n)) - 31;
    APFloat factor = multiplier
                         ? scalbn(toFloat(real, multiplier.getInteger(n)),
                                  exponent, APFloat::rmNearestTiesToEven)
                         : scale.getFloat(n, real);
    APFloat scaled = toFloat(real, sum) * factor * rowScale.getFloat(m, real);
    if (!rounding)
      return narrow(cast<FloatType>(element).getFloatSemantics(),
                    activation ? activate(*activation, {scaled})
                               : Element{scaled})
          .toScalar();

    APInt r = roundToWide(scaled);
    if (rounding != IntegerRounding::NearestEven) {
      r = toWide(sum) * toWide(multiplier.getInteger(n)) +
          APInt::getOneBitSet(kWideBits, -exponent - 1);
      if (rounding == IntegerRounding::Double && -exponent > 31)
        r += toWide(sum >= 0 ? 1 << 30 : -(1 << 30));
      r.ashrInPlace(-exponent);
    }
    return {out.clamp(rectify(r) + toWide(outZero.getInteger(0)))};
  }

  Op op;
  Frame &frame;
  const MatrixProducts &products;
  const Lines &lhs, &rhs;
  Integers a, b;
  Type element;
  const llvm::fltSemantics &real;
  /// Unused if the result is a float.
  Integers out;
  std::optional<Activation> activation;
  Parameter aZero, bZero, rowScale, bias{op, frame, "bias", op.getBias()},
      scale{op, frame, "scale", op.getScale()},
      multiplier{op, frame, "multiplier", op.getMultiplier()},
      shift{op, frame, "shift", op.getShift()},
      outZero{op, frame, "out_zero_point", op.getOutZeroPoint()};
};

} // namespace

static LogicalResult evaluateMatmul(QuantizedMatmulOp op, Frame &frame) {
  bool isPacked = isa<PackedType>(op.getRhs().getType());
  FailureOr<MatrixProducts> products = viewMatmul(
      op, frame, {"lhs", op.getLhs(), !op.getTransposeA()},
      {"rhs", op.getRhs(), op.getTransposeB() || isPacked}, op.getBias());
  if (failed(products))
    return failure();
  Clauses clauses{op.getUnsignedA(),
                  op.getUnsignedB(),
                  {op, frame, "a_zero_point", op.getAZeroPoint()},
                  {op, frame, "b_zero_point", op.getBZeroPoint()},
                  op.getRowScale(),
                  /*activation=*/std::nullopt};
  return Product(op, frame, *products, clauses).evaluate();
}

LogicalResult reference::convolveIntegers(ConvOp op,
                                          const MatrixProducts &products,
                                          Frame &frame) {
  Clauses clauses{op.getUnsignedInput(),
                  op.getUnsignedFilter(),
                  {op, frame, "input_zero_point", op.getInputZeroPoint()},
                  {op, frame, "filter_zero_point", op.getFilterZeroPoint()},
                  /*rowScale=*/nullptr,
                  op.getActivation()};
  return Product(op, frame, products, clauses).evaluate();
}

void reference::addQuantizedMatmulOp(OpTable &table) {
  table.add(evaluateMatmul, IntegerDoubts::Followed);
}
