// mp.quantized_matmul.

#include "../Arithmetic/Integers.h"
#include "MatmulOperand.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {
class Product {
public:
  Product(QuantizedMatmulOp op, Frame &frame)
      : op(op), frame(frame),
        lhs("lhs", *frame.get(op.getLhs()), !op.getTransposeA()),
        rhs("rhs", *frame.get(op.getRhs()),
            op.getTransposeB() || isa<PackedType>(op.getRhs().getType())),
        a(lhs.tensor.getElementType(), op.getUnsignedA()),
        b(rhs.tensor.getElementType(), op.getUnsignedB()),
        element(op.getType().getElementType()), real(getReal(element)),
        out(element, op.getUnsignedResult()) {}

  LogicalResult evaluate() {
    FailureOr<SmallVector<int64_t>> batch =
        checkMatmulSizes(op, frame, lhs, rhs, frame.find(op.getBias()));
    if (failed(batch) || failed(checkParameters()) || failed(checkOverflow()))
      return failure();
    SmallVector<int64_t> shape = getMatmulShape(*batch, lhs, rhs);
    return frame.build(op, shape, [&](Tensor &result) {
      int64_t matrixSize = lhs.numLines * rhs.numLines;
      for (int64_t i = 0; i * matrixSize < result.getNumElements(); ++i)
        computeMatrix(*batch, i, result);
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
    auto follows = [](const MatmulOperand &operand,
                      const Parameter &parameter) {
      SmallVector<int64_t> shape(operand.batch);
      shape.push_back(operand.numLines);
      return succeeded(parameter.checkShape(shape));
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

  static std::vector<Line> loadLines(const MatmulOperand &operand,
                                     const Integers &type,
                                     const Parameter &zeroPoint,
                                     int64_t matrix) {
    std::vector<Line> lines;
    for (int64_t i = 0; i < operand.numLines; ++i) {
      int64_t position = matrix * operand.numLines + i;
      Line line{position, {}, zeroPoint.isInDoubt(position)};
      for (int64_t k = 0; k < operand.depth; ++k) {
        int64_t at = operand.getStart(matrix, i) + k * operand.getStep();
        line.values.push_back(type.read(operand.tensor, at) -
                              zeroPoint.getInteger(position));
        line.isInDoubt |= operand.tensor.getAllowance(at) > 0;
      }
      lines.push_back(std::move(line));
    }
    return lines;
  }

  void computeMatrix(ArrayRef<int64_t> batch, int64_t matrix, Tensor &result) {
    auto rows =
        loadLines(lhs, a, aZero, locateBroadcast(lhs.batch, batch, matrix));
    auto columns =
        loadLines(rhs, b, bZero, locateBroadcast(rhs.batch, batch, matrix));
    int64_t position = matrix * lhs.numLines * rhs.numLines;
    for (const Line &row : rows) {
      for (const Line &column : columns) {
        int64_t m = row.position, n = column.position;
        int64_t sum =
            std::inner_product(row.values.begin(), row.values.end(),
                               column.values.begin(), bias.getInteger(n));
        result.setBits(position, finish(sum, m, n));
        if (row.isInDoubt || column.isInDoubt || rowScale.isInDoubt(m) ||
            llvm::any_of(
                std::array{&bias, &scale, &multiplier, &shift, &outZero},
                [&](Parameter *p) { return p->isInDoubt(n); }))
          result.setAllowance(position, kUnbounded);
        ++position;
      }
    }
  }

  APInt finish(int64_t sum, int64_t m, int64_t n) {
    std::optional<IntegerRounding> rounding = op.getRounding();
    if (element.isInteger() && !rounding)
      return toWide(sum).trunc(out.bits);

    int exponent = static_cast<int>(shift.getInteger(n)) - 31;
    APFloat factor = multiplier
                         ? scalbn(toFloat(real, multiplier.getInteger(n)),
                                  exponent, APFloat::rmNearestTiesToEven)
                         : scale.getFloat(n, real);
    APFloat scaled = toFloat(real, sum) * factor * rowScale.getFloat(m, real);
    if (!rounding)
      return roundTo(cast<FloatType>(element).getFloatSemantics(), scaled)
          .bitcastToAPInt();

    APInt r = roundToWide(scaled);
    if (rounding != IntegerRounding::NearestEven) {
      r = toWide(sum) * toWide(multiplier.getInteger(n)) +
          APInt::getOneBitSet(kWideBits, -exponent - 1);
      if (rounding == IntegerRounding::Double && -exponent > 31)
        r += toWide(sum >= 0 ? 1 << 30 : -(1 << 30));
      r.ashrInPlace(-exponent);
    }
    return out.clamp(r + toWide(outZero.getInteger(0)));
  }

  QuantizedMatmulOp op;
  Frame &frame;
  MatmulOperand lhs, rhs;
  Integers a, b;
  Type element;
  const llvm::fltSemantics &real;
  /// Unused if the result is a float.
  Integers out;
  Parameter bias{op, frame, "bias", op.getBias()},
      aZero{op, frame, "a_zero_point", op.getAZeroPoint()},
      bZero{op, frame, "b_zero_point", op.getBZeroPoint()},
      scale{op, frame, "scale", op.getScale()},
      multiplier{op, frame, "multiplier", op.getMultiplier()},
      shift{op, frame, "shift", op.getShift()},
      rowScale{op, frame, "row_scale", op.getRowScale()},
      outZero{op, frame, "out_zero_point", op.getOutZeroPoint()};
};
} // namespace

static LogicalResult evaluateMatmul(QuantizedMatmulOp op, Frame &frame) {
  return Product(op, frame).evaluate();
}

void reference::addQuantizedMatmulOp(OpTable &table) {
  table.add(evaluateMatmul, IntegerDoubts::Followed);
}
