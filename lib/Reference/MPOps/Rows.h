// The operands and results of a row op, as rows of intervals. The labels (C4)
// to (C6) are those of the ops' constraints.

#ifndef MP_LIB_REFERENCE_MPOPS_ROWS_H
#define MP_LIB_REFERENCE_MPOPS_ROWS_H

#include "../Arithmetic/Interval.h"
#include "../Frame.h"
#include "mp/Analysis/Numerics/SumError.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"

#include <valarray>

namespace mlir::mp::reference {

/// Its operators work on each element.
using Row = std::valarray<Interval>;

/// What a row runs along: the op's axis alone, or all dimensions from it on.
enum class Along : uint8_t { Axis, Trailing };

/// The tensors of one op, seen as `[outer, N, inner]`. A row has a position in
/// `outer` and one in `inner`.
class Rows {
public:
  template <typename Op>
  Rows(Op op, Value leader, Along along, Frame &frame)
      : precision(cast<FloatType>(op.getAcc()).getFloatSemantics()), op(op),
        frame(frame), shape(frame.get(leader)->getShape()) {
    int64_t axis = op.getAxis() + (op.getAxis() < 0 ? std::ssize(shape) : 0);
    outerShape = shape.take_front(axis);
    columnShape = shape.drop_front(axis);
    if (along == Along::Axis) {
      numInner = llvm::product_of(columnShape.drop_front());
      columnShape = columnShape.take_front();
    }
    numColumns = llvm::product_of(columnShape);
    numRows = llvm::product_of(outerShape) * numInner;
    orders = frame.getTarget().getOrders(op);
    depth = getDepth(/*acrossRows=*/false, numColumns);
  }

  /// (C4) to (C6), for an operand that may be absent.
  bool hasElements(StringRef name, Value v) { return has(name, v, shape); }
  bool hasRows(StringRef name, Value v) { return has(name, v, outerShape); }
  bool hasColumns(StringRef name, Value v) {
    return !v || has(name, v, getParameterShape(v));
  }

  /// (C3). Keeps the rounded number for `reciprocalRoot`.
  bool hasEpsilon(OpFoldResult number) {
    APFloat given = frame.getNumber(number);
    APFloat rounded = roundTo(precision.type, given);
    epsilon = toReal(rounded);
    if (given.isZero() || (rounded.isFiniteNonZero() && epsilon > 0))
      return true;
    frame.fail(op) << "epsilon must be 0, or positive and finite in f"
                   << APFloat::getSizeInBits(precision.type) << ", but is "
                   << given.convertToDouble();
    return false;
  }

  /// Each allocates a result.
  bool addElements(Value result) { return add(result, shape); }
  bool addRows(Value result) { return add(result, outerShape); }
  /// Its elements are the sums of the rows that `accumulate` gets.
  bool addColumns(Value result) {
    if (!add(result, getParameterShape(result)))
      return false;
    IntervalSum empty(precision, getDepth(/*acrossRows=*/true, numRows));
    columnSums[result].assign(numColumns, empty);
    return true;
  }

  /// An element of a tensor that has one value for each row or column.
  Interval load(Value operand, int64_t position) const {
    return Interval::load(precision, *frame.get(operand), position);
  }
  void store(Value result, int64_t position, const Interval &value) {
    value.store(*results[cast<OpResult>(result).getResultNumber()], position);
  }

  Row loadRow(Value operand, int64_t row) const {
    return generate([&](int64_t n) { return load(operand, locate(row, n)); });
  }
  Row loadColumns(Value operand) const {
    return generate([&](int64_t n) { return load(operand, n); });
  }
  void storeRow(Value result, int64_t row, const Row &values) {
    for (auto [n, value] : llvm::enumerate(values))
      store(result, locate(row, n), value);
  }
  void accumulate(Value result, const Row &terms) {
    for (auto [sum, term] : llvm::zip_equal(columnSums[result], terms))
      sum.add(term);
  }

  Row generate(function_ref<Interval(int64_t)> element) const {
    Row row(numColumns);
    for (int64_t n = 0; n < numColumns; ++n)
      row[n] = element(n);
    return row;
  }
  IntervalSum sum(const Row &terms) const {
    IntervalSum total(precision, depth);
    for (const Interval &term : terms)
      total.add(term);
    return total;
  }
  Interval average(const Row &terms) const { return sum(terms).getAverage(); }

  /// The rows that have elements. There may be any number of empty ones.
  int64_t countFilledRows() const { return numColumns > 0 ? numRows : 0; }

  Interval constant(Real value) const {
    return Interval::exactly(precision, value);
  }
  Interval reciprocalRoot(const Interval &a) const {
    return constant(1) / squareRoot(a + constant(epsilon));
  }
  Row scale(const Row &a, Value weight) const {
    return weight ? Row(a * loadColumns(weight)) : a;
  }

  /// Defines the op's results.
  LogicalResult finish() {
    for (const auto &[result, sums] : columnSums)
      for (int64_t n = 0; n < numColumns; ++n)
        store(result, n, sums[n].getTotal());
    return frame.setResults(op, results);
  }

  Precision precision;
  int64_t numRows, numColumns;
  /// The most additions that round a term of a row's sum.
  int64_t depth;

private:
  int64_t getDepth(bool acrossRows, int64_t length) const {
    auto own = llvm::filter_to_vector<1>(orders, [&](const Summation &order) {
      return order.isAcrossRows == acrossRows;
    });
    return own.empty()
               ? length
               : static_cast<int64_t>(mp::getDepth(own).evaluate(length));
  }

  int64_t locate(int64_t row, int64_t column) const {
    return (row / numInner * numColumns + column) * numInner + row % numInner;
  }

  ArrayRef<int64_t> getParameterShape(Value value) const {
    return cast<ShapedType>(value.getType()).getRank() == 1
               ? ArrayRef(numColumns)
               : columnShape;
  }

  bool has(StringRef name, Value operand, ArrayRef<int64_t> expected) {
    return succeeded(frame.checkShape(op, name, *frame.get(operand), expected));
  }

  bool add(Value result, ArrayRef<int64_t> sizes) {
    results.push_back(frame.allocate(op, getElementTypeOrSelf(result), sizes));
    return succeeded(results.back());
  }

  Operation *op;
  Frame &frame;
  ArrayRef<int64_t> shape, outerShape, columnShape;
  int64_t numInner = 1;
  Real epsilon = 0;
  std::vector<Summation> orders;
  std::vector<FailureOr<Tensor>> results;
  DenseMap<Value, std::vector<IntervalSum>> columnSums;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_MPOPS_ROWS_H
