// What the evaluation of an op sees of the interpreter.

#ifndef MP_LIB_REFERENCE_FRAME_H
#define MP_LIB_REFERENCE_FRAME_H

#include "OpTable.h"
#include "View.h"
#include "mp/Reference/Interpreter.h"

#include "llvm/ADT/DenseMap.h"

#include <map>
#include <variant>

namespace mlir::mp::reference {

/// A scalar; a tensor, a vector or packed weights; or a memref.
using Datum = std::variant<Scalar, SharedTensor, View>;
using Data = SmallVector<Datum, 2>;

/// What the frames of one run share.
struct Run {
  const TargetModel &target;
  Purpose purpose;
  Outcome outcome = {};
  /// How often the ops in progress have called `Frame::doubt`.
  int64_t numDoubts = 0;
  /// The memory of each `memref.global`.
  std::map<Operation *, SharedTensor> globals = {};
};

/// The values of one call of one function.
class Frame {
public:
  explicit Frame(Run &run) : run(run) {}

  Run &getRun() const { return run; }
  const TargetModel &getTarget() const { return run.target; }

  //===--------------------------------------------------------------------===//
  // Reading values

  const Datum &getDatum(Value value) const { return values.at(value); }
  const Scalar &getScalar(Value value) const {
    return std::get<Scalar>(getDatum(value));
  }
  /// What a tensor stores for a scalar or a vector. The lanes of a vector lie
  /// side by side, and share one allowance.
  Scalar getElement(Value value) const { return toElement(getDatum(value)); }
  static Scalar toElement(const Datum &datum);
  /// To an op of `OpTable::add`, scalars and memrefs are tensors too.
  const SharedTensor &get(Value value) const {
    return std::get<SharedTensor>(getDatum(value));
  }
  /// The same, or null for an operand that the op lacks.
  const Tensor *find(Value value) const {
    return value ? get(value).get() : nullptr;
  }
  /// An element of such a tensor, or 0 for an operand that the op lacks.
  int64_t getInteger(Value value, int64_t position = 0) const {
    return value ? get(value)->getBits(position).getSExtValue() : 0;
  }
  /// An f64 attribute or operand, such as the epsilon of a norm.
  APFloat getNumber(OpFoldResult number) const;
  /// The elements of a memref, for an op of `OpTable::add` to write.
  Tensor &getState(Value memref) const {
    return const_cast<Tensor &>(*get(memref));
  }
  /// A memref, or all of a tensor.
  View getView(Value value) const;

  /// An integer that steers the op, such as a position or a bound. If it is in
  /// doubt, so is all that the op computes.
  const APInt &steer(Value integer);
  int64_t getIndex(OpFoldResult index);
  SmallVector<int64_t> getIndices(ValueRange indices);
  /// `sizes`, whose dynamic entries are those of `dynamic`.
  SmallVector<int64_t> getIndices(ArrayRef<int64_t> sizes, ValueRange dynamic);

  /// The value of an operand. The frame gives it up if this is its last use.
  Datum take(OpOperand &operand);
  Data take(MutableArrayRef<OpOperand> operands);
  /// A memref, or a tensor with the operand's elements that nothing else holds.
  FailureOr<View> takeToWrite(OpOperand &operand);

  //===--------------------------------------------------------------------===//
  // Defining values

  void setScalar(Value value, Scalar scalar) {
    values[value] = std::move(scalar);
  }
  /// Fails if the type of `value` has other static sizes. A tensor may stand
  /// for a scalar or for new memory, a view for a copy of its elements, and an
  /// element for a vector.
  LogicalResult set(Value value, Datum datum);
  LogicalResult set(Value value, FailureOr<Tensor> tensor) {
    return failed(tensor) ? failure() : set(value, share(std::move(*tensor)));
  }
  LogicalResult setAll(ValueRange targets, FailureOr<Data> data);

  /// Defines the result of `op` as zeros of `sizes`, which `fill` overwrites.
  LogicalResult build(Operation *op, ArrayRef<int64_t> sizes,
                      function_ref<void(Tensor &)> fill);
  /// Defines `result`, of which `element` gives each from its index and its
  /// position.
  LogicalResult
  generate(Value result, ArrayRef<int64_t> sizes,
           function_ref<FailureOr<Scalar>(Indices, int64_t)> element);
  /// Defines the result of an op that wrote `dest`. On a memref it has none.
  LogicalResult finishWrite(Operation *op, const View &dest) {
    return op->getNumResults() > 0 ? set(op->getResult(0), dest) : success();
  }

  /// Defines the results of `op` as the first of `tensors`. Results that
  /// nothing uses may be left out at the end.
  LogicalResult setResults(Operation *op,
                           MutableArrayRef<FailureOr<Tensor>> tensors);

  /// Makes a tensor of zeros, or emits an error at `op`.
  FailureOr<Tensor> allocate(Operation *op, Type elementType,
                             ArrayRef<int64_t> shape);
  /// Makes a tensor of the elements of `view`.
  FailureOr<Tensor> copy(Operation *op, const View &view);
  /// `datum` as a tensor, which is a copy only if it must be. `type` is that of
  /// a scalar.
  FailureOr<SharedTensor> toTensor(Operation *op, Type type,
                                   const Datum &datum);

  //===--------------------------------------------------------------------===//
  // Guards

  /// Starts the error that ends the run with `status`.
  InFlightDiagnostic fail(Operation *op, MpStatus status = MP_ERROR_VALUE);

  /// Fails unless `tensor`, which messages call `name`, has `shape`.
  LogicalResult checkShape(Operation *op, StringRef name, const Tensor &tensor,
                           ArrayRef<int64_t> shape);

  /// The position in the base of `view` of its element at `index`.
  FailureOr<int64_t> locate(Operation *op, const View &view,
                            ArrayRef<int64_t> index);

  /// Says that a correct kernel may take another path through the op in
  /// progress. Its results and the memory that it writes can then be anything.
  void doubt() { ++run.numDoubts; }

  void warn(int kind, int64_t count) { run.outcome.warnings[kind] += count; }

  //===--------------------------------------------------------------------===//
  // Evaluating ops

  LogicalResult evaluate(Operation *op);
  LogicalResult
  evaluateElementwise(Operation *op,
                      function_ref<LogicalResult(const Step &)> evaluator);
  /// Returns the operands of the terminator that leaves `region`.
  FailureOr<Data> evaluate(Region &region, Data args = {});

  /// Lets `datum` have any value. That of a memref is the memory.
  LogicalResult doubtAll(Operation *op, Datum &datum);

private:
  LogicalResult evaluateOnTensors(Operation *op, const OpTable::Entry &entry);
  LogicalResult doubtEffects(Operation *op);

  Run &run;
  DenseMap<Value, Datum> values;
};

/// The operands through which `op`, or an op in it, may write memory.
SmallVector<Value> getWrittenMemory(Operation *op);

/// Reads the elements of the constant `value` of `op`.
FailureOr<Tensor> readConstant(Operation *op, TypedAttr value, Frame &frame);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_FRAME_H
