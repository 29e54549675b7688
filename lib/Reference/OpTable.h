// How to evaluate each op that the interpreter covers.
//
// To cover a family of ops, write a file with one `evaluate` function for each
// and an `add...Ops` function that lists them, and call that in `OpTable::get`.

#ifndef MP_LIB_REFERENCE_OPTABLE_H
#define MP_LIB_REFERENCE_OPTABLE_H

#include "mp/Reference/Tensor.h"

#include "mlir/IR/Operation.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp::reference {

class Frame;

/// An elementwise op, at one element.
struct Step {
  /// The types of the elements of the first operand and the first result.
  Type getOperandType() const {
    return getElementTypeOrSelf(op->getOperand(0));
  }
  Type getResultType() const { return getElementTypeOrSelf(op->getResult(0)); }

  Operation *op;
  Frame &frame;
  ArrayRef<Scalar> in;
  MutableArrayRef<Scalar> out;
};

/// What an op makes of an integer operand that is in doubt: whether all of its
/// results are then, or it follows the doubt to the elements that it reaches.
enum class IntegerDoubts : uint8_t { Spread, Followed };

class OpTable {
public:
  using Evaluator = std::function<LogicalResult(Operation *, Frame &)>;
  using ScalarEvaluator = std::function<LogicalResult(const Step &)>;

  struct Entry {
    /// One of these two is set.
    Evaluator evaluate = nullptr;
    ScalarEvaluator evaluateScalar = nullptr;
    /// Set for the ops of `add`.
    std::optional<IntegerDoubts> onTensors = std::nullopt;
  };

  static const OpTable &get();

  /// An op that sees each operand as a dense tensor, as the mp ops do.
  template <typename Op>
  void add(LogicalResult (*evaluate)(Op, Frame &),
           IntegerDoubts doubts = IntegerDoubts::Spread) {
    addUpstream(evaluate);
    entries[TypeID::get<Op>()].onTensors = doubts;
  }

  /// An op that sees each operand as the `Datum` that it is.
  template <typename Op>
  void addUpstream(LogicalResult (*evaluate)(Op, Frame &)) {
    addUpstream<Op>([evaluate](Operation *op, Frame &frame) {
      return evaluate(cast<Op>(op), frame);
    });
  }
  template <typename... Ops>
  void addUpstream(const Evaluator &evaluate) {
    ((entries[TypeID::get<Ops>()].evaluate = evaluate), ...);
  }

  /// Ops on scalars, which also apply to each element of a tensor or a vector.
  template <typename... Ops>
  void addElementwise(const ScalarEvaluator &evaluate) {
    ((entries[TypeID::get<Ops>()].evaluateScalar = evaluate), ...);
  }

  /// Also true of the ops that the op around them evaluates.
  bool covers(Operation *op) const;

  /// Returns null for an op that has no evaluator.
  const Entry *lookup(Operation *op) const {
    auto found = entries.find(op->getName().getTypeID());
    return found == entries.end() ? nullptr : &found->second;
  }

private:
  DenseMap<TypeID, Entry> entries;
};

void addAttentionOps(OpTable &table);
void addCastOps(OpTable &table);
void addContractionOps(OpTable &table);
void addConvolutionOps(OpTable &table);
void addEmbeddingOps(OpTable &table);
void addEmbeddingUpdateOp(OpTable &table);
void addNormOps(OpTable &table);
void addPackingOps(OpTable &table);
void addQuantizedMatmulOp(OpTable &table);
void addQuantizeOps(OpTable &table);
void addStateOps(OpTable &table);

void addConstantOps(OpTable &table);
void addControlOps(OpTable &table);
void addFloatConversionOps(OpTable &table);
void addFloatOps(OpTable &table);
void addIndexedOps(OpTable &table);
void addIntegerOps(OpTable &table);
void addLinalgOps(OpTable &table);
void addMathOps(OpTable &table);
void addMemoryOps(OpTable &table);
void addTensorOps(OpTable &table);
void addVectorOps(OpTable &table);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_OPTABLE_H
