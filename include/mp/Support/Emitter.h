// Helpers that let IR-building code read like the loop nest that it builds.

#ifndef MP_SUPPORT_EMITTER_H
#define MP_SUPPORT_EMITTER_H

#include "mp-c/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"

#include <variant>

namespace mlir::mp {

class Emitter;

/// A size or a position in the IR being built. Operators emit arithmetic at the
/// emitter's insertion point, and fold constants. Division and `>>` are for
/// values that are not negative; comparisons are signed and give an `i1`.
class Index {
public:
  Index(Emitter &emitter, OpFoldResult value)
      : emitter(&emitter), value(value) {}

  operator Value() const;
  OpFoldResult getFolded() const { return value; }
  std::optional<int64_t> getConstant() const;
  Emitter &getEmitter() const { return *emitter; }

private:
  Emitter *emitter;
  OpFoldResult value;
};

/// The right side of an operator: an `Index` or a number.
class IndexLike {
public:
  IndexLike(Index index) : value(index) {}
  IndexLike(int64_t number) : value(number) {}
  Index resolve(Emitter &emitter) const;

private:
  std::variant<Index, int64_t> value;
};

Index operator+(Index a, IndexLike b);
Index operator-(Index a, IndexLike b);
Index operator*(Index a, IndexLike b);
Index operator/(Index a, IndexLike b);
Index operator%(Index a, IndexLike b);
Index operator<<(Index a, IndexLike b);
Index operator>>(Index a, IndexLike b);
Index operator&(Index a, IndexLike b);
Index operator^(Index a, IndexLike b);
Index min(Index a, IndexLike b);
Index max(Index a, IndexLike b);
Index ceilDiv(Index a, IndexLike b);
Index roundUp(Index a, IndexLike multiple);
Index roundDown(Index a, IndexLike multiple);
Value operator<(Index a, IndexLike b);
Value operator<=(Index a, IndexLike b);
Value operator>(Index a, IndexLike b);
Value operator>=(Index a, IndexLike b);
Value equal(Index a, IndexLike b);
Value isBelowUnsigned(Index a, IndexLike b);

/// A part of a guard's message: text, or a signed integer of any width.
struct MessagePart {
  MessagePart(const char *text) : text(text) {}
  MessagePart(StringRef text) : text(text) {}
  MessagePart(std::string text) : text(std::move(text)) {}
  MessagePart(Value value) : value(value) {}
  MessagePart(Index index) : value(index) {}

  std::string text;
  Value value;
};

/// A builder with a location, index arithmetic and structured control flow.
class Emitter : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Inserts before `op`, at its location.
  explicit Emitter(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Index index(int64_t number) { return {*this, getIndexAttr(number)}; }
  Index index(OpFoldResult value) { return {*this, value}; }
  /// Converts a signed integer of any width.
  Index toIndex(Value integer);
  SmallVector<Index> indices(ArrayRef<OpFoldResult> values);
  /// A size of a tensor or a memref.
  Index dim(Value shaped, int64_t dimension);
  SmallVector<Index> dims(Value shaped);
  /// In the body of a linalg op: where one of its loops stands.
  Index loopIndex(int64_t loop);
  Index evaluate(AffineExpr expr, ArrayRef<Index> dims,
                 ValueRange symbols = {});

  /// A constant of a scalar type, or a splat of a shaped type.
  Value splat(Type type, TypedAttr scalar);
  Value zero(Type type) {
    return arith::ConstantOp::create(*this, getZeroAttr(type));
  }
  Value floatConstant(Type type, double value);
  Value intConstant(Type type, int64_t value);
  Value boolConstant(bool value) { return intConstant(getI1Type(), value); }
  /// Extends or rounds a float, or a vector of them, to `elementType`.
  Value convertFloat(Value value, Type elementType);
  Value bitcast(Value value, Type elementType);
  /// Converts between `index` and a signed integer type, or two of those.
  Value convertInteger(Value value, Type type);

  Value both(Value a, Value b) { return createOrFold<arith::AndIOp>(a, b); }
  Value either(Value a, Value b) { return createOrFold<arith::OrIOp>(a, b); }
  Value negate(Value a) {
    return createOrFold<arith::XOrIOp>(a, boolConstant(true));
  }
  Index select(Value condition, IndexLike a, IndexLike b);
  /// `condition ? a : b`, for scalars or vectors of any type. It never folds.
  Value where(Value condition, Value a, Value b) {
    return arith::SelectOp::create(*this, condition, a, b);
  }
  Value compare(arith::CmpIPredicate predicate, Value a, Value b) {
    return arith::CmpIOp::create(*this, predicate, a, b);
  }
  Value compare(arith::CmpFPredicate predicate, Value a, Value b) {
    return arith::CmpFOp::create(*this, predicate, a, b);
  }
  Value isNaN(Value x) { return compare(arith::CmpFPredicate::UNO, x, x); }
  Value isNonZero(Value integer);

  /// A memref of `sizes` followed by `staticSizes`. Like those of
  /// bufferization, it is left to a later pass to free.
  Value allocate(Type element, ArrayRef<Index> sizes,
                 ArrayRef<int64_t> staticSizes = {},
                 IntegerAttr alignment = {});
  /// An element of a tensor or a memref.
  Value load(Value array, ArrayRef<Index> at);
  /// Stores an element, or a vector of consecutive ones.
  void store(Value value, Value memref, ArrayRef<Index> at);
  /// As in LLVM, `locality` 3 is L1, 2 is L2, and 0 is non-temporal.
  void prefetch(Value memref, ArrayRef<Index> at, unsigned locality,
                bool forWrite = false);

  /// Fails the kernel with `message` unless `condition` holds.
  void guard(Value condition, const Twine &message);
  /// The same, with a status other than MP_ERROR_VALUE or with run-time
  /// integers. These add a function to the module, as the next two do, so only
  /// a pass on modules may use them.
  void guard(Value condition, MpStatus status, ArrayRef<MessagePart> message);
  /// Counts `count` warnings of `kind`, an `MP_WARNING_*`.
  void warn(int kind, Index count);
  /// Calls the module's private function that has the attribute `key = name`.
  /// If there is none, `body` emits it and gives its results.
  ValueRange
  callMarked(StringRef key, StringRef name, TypeRange results,
             ValueRange arguments,
             function_ref<SmallVector<Value>(Emitter &, ValueRange)> body);

  /// `for (i = begin; i < end; i += step) body(i)`.
  void loop(IndexLike begin, IndexLike end, IndexLike step,
            function_ref<void(Index)> body);
  /// The same, carrying values from each iteration to the next.
  SmallVector<Value>
  loop(IndexLike begin, IndexLike end, IndexLike step, ValueRange carried,
       function_ref<SmallVector<Value>(Index, ValueRange)> body);
  /// The same, for one value.
  Value carry(IndexLike begin, IndexLike end, IndexLike step, Value initial,
              function_ref<Value(Index, Value)> body);
  Index carry(IndexLike begin, IndexLike end, IndexLike step, IndexLike initial,
              function_ref<Index(Index, Index)> body);
  /// Runs `body` at least once, for `i` from 0, and `gap` between each two
  /// runs. Each takes what the other gave. Returns the last `i` and what `body`
  /// gave for it.
  std::pair<Index, SmallVector<Value>>
  loopWithGaps(IndexLike end, IndexLike step, ValueRange carried,
               function_ref<SmallVector<Value>(Index, ValueRange)> body,
               function_ref<SmallVector<Value>(Index, ValueRange)> gap);

  /// Emits only one branch if `condition` is a constant.
  void when(Value condition, function_ref<void()> then,
            function_ref<void()> otherwise = nullptr);
  SmallVector<Value> choose(Value condition, TypeRange types,
                            function_ref<SmallVector<Value>()> then,
                            function_ref<SmallVector<Value>()> otherwise);
  Value choose(Value condition, Type type, function_ref<Value()> then,
               function_ref<Value()> otherwise);
  /// What `compute` emits if `condition` holds, and otherwise `fallback`.
  SmallVector<Value> computeIf(Value condition, ValueRange fallback,
                               function_ref<SmallVector<Value>()> compute);
  Value computeIf(Value condition, Value fallback,
                  function_ref<Value()> compute);
  /// Runs `body(value)`, which is emitted once for each value in
  /// `[first, last]`.
  void dispatch(Index value, int64_t first, int64_t last,
                function_ref<void(int64_t)> body);
  /// Moves the ops of `body` here, and erases its terminator.
  void inlineBody(Block &body);
};

SmallVector<Value> toValues(ArrayRef<Index> indices);

/// `elementType`, or as many of it as the vector `type` has lanes.
Type withElementType(Type type, Type elementType);

/// Gives the users of `op` the `results` instead, and erases it.
void replaceOp(Operation *op, ValueRange results);
inline void replaceOp(Operation *op, Value result) {
  replaceOp(op, ValueRange(result));
}

} // namespace mlir::mp

#endif // MP_SUPPORT_EMITTER_H
