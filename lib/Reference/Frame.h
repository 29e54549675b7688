// What the evaluation of an op sees of the interpreter.
//
// To cover a family of ops, write a file with one `evaluate` function for each
// and an `add...Ops` function that lists them, and call that in `getOpTable`.

#ifndef MP_LIB_REFERENCE_FRAME_H
#define MP_LIB_REFERENCE_FRAME_H

#include "mp/Reference/Interpreter.h"

#include "llvm/ADT/DenseMap.h"

namespace mlir::mp::reference {

/// The values of one call of one function.
class Frame {
public:
  Frame(const TargetModel &target, Outcome &outcome)
      : target(target), outcome(outcome) {}

  const TargetModel &getTarget() const { return target; }

  const SharedTensor &get(Value value) const { return values.at(value); }

  /// The elements of a memref, to be written.
  Tensor &getState(Value memref) const {
    return const_cast<Tensor &>(*get(memref));
  }

  /// Defines `result`. Fails if its type has other static sizes than `tensor`.
  LogicalResult set(Value result, SharedTensor tensor);
  LogicalResult set(Value result, Tensor tensor) {
    return set(result, share(std::move(tensor)));
  }

  /// Defines the results of `op` as the first of `tensors`. Results that
  /// nothing uses may be left out at the end.
  LogicalResult setResults(Operation *op,
                           MutableArrayRef<FailureOr<Tensor>> tensors);

  /// Fails unless `tensor`, which messages call `name`, has `shape`.
  LogicalResult checkShape(Operation *op, StringRef name, const Tensor &tensor,
                           ArrayRef<int64_t> shape);

  /// Makes a tensor of zeros, or emits an error at `op`.
  FailureOr<Tensor> allocate(Operation *op, Type elementType,
                             ArrayRef<int64_t> shape);

  /// Starts the error that ends the run with `status`.
  InFlightDiagnostic fail(Operation *op, MpStatus status = MP_ERROR_VALUE);

  void warn(int kind, int64_t count) { outcome.warnings[kind] += count; }
  void countClamped(int64_t count) { warn(MP_WARNING_CLAMPED, count); }

  /// Evaluates `function` in a frame of its own.
  FailureOr<SmallVector<SharedTensor>> call(func::FuncOp function,
                                            ArrayRef<SharedTensor> args);

private:
  const TargetModel &target;
  Outcome &outcome;
  DenseMap<Value, SharedTensor> values;
};

/// How to evaluate each op that the interpreter covers.
class OpTable {
public:
  using Evaluator = std::function<LogicalResult(Operation *, Frame &)>;

  template <typename Op>
  void add(LogicalResult (*evaluate)(Op, Frame &)) {
    evaluators[TypeID::get<Op>()] = [evaluate](Operation *op, Frame &frame) {
      return evaluate(cast<Op>(op), frame);
    };
  }

  /// Returns null for an op that is not covered.
  const Evaluator *lookup(Operation *op) const {
    auto found = evaluators.find(op->getName().getTypeID());
    return found == evaluators.end() ? nullptr : &found->second;
  }

private:
  DenseMap<TypeID, Evaluator> evaluators;
};

void addAttentionOps(OpTable &table);
void addCastOps(OpTable &table);
void addContractionOps(OpTable &table);
void addEmbeddingOps(OpTable &table);
void addEmbeddingUpdateOp(OpTable &table);
void addNormOps(OpTable &table);
void addPackingOps(OpTable &table);
void addQuantizedMatmulOp(OpTable &table);
void addQuantizeOps(OpTable &table);
void addStateOps(OpTable &table);
void addUpstreamOps(OpTable &table);

/// Reads the elements of the constant `value` of `op`.
FailureOr<Tensor> readConstant(Operation *op, TypedAttr value, Frame &frame);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_FRAME_H
