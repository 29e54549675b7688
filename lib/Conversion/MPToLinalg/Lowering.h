// What the parts of mp-to-linalg share.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_LOWERING_H
#define MP_LIB_CONVERSION_MPTOLINALG_LOWERING_H

#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Linalg.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::mp {

/// Packed weights after conversion.
struct Panels {
  Panels(PackedType type, ValueRange parts)
      : type(type), data(parts[0]), rows(parts[1]),
        sizeK(type.isPackedI32() ? parts[2] : nullptr),
        scales(type.hasScales() ? parts[3] : nullptr) {}

  /// K.
  Index getK(Emitter &e) const {
    return sizeK ? e.index(sizeK) : e.dim(data, 1);
  }

  PackedType type;
  /// The last two are null if the type has no such part.
  Value data, rows, sizeK, scales;
};

/// A tensor and where the loops of a `linalg.generic` read it. It may also be a
/// scalar, or null for an operand that the op lacks.
struct Operand {
  Value value;
  SmallVector<AffineExpr> position = {};
};

/// A float, with operators that round each result.
class Float {
public:
  Float(Emitter &e, Value value) : e(&e), value(value) {}
  /// The nearest `type` to `count`.
  static Float fromIndex(Type type, Index count);

  operator Value() const { return value; }
  /// Extends, or rounds once.
  Float to(Type type) const;
  Float constant(double number) const {
    return {*e, e->floatConstant(value.getType(), number)};
  }

  Float operator+(Value other) const { return apply<arith::AddFOp>(other); }
  Float operator-(Value other) const { return apply<arith::SubFOp>(other); }
  Float operator*(Value other) const { return apply<arith::MulFOp>(other); }
  Float operator/(Value other) const { return apply<arith::DivFOp>(other); }
  Float sqrt() const;

private:
  template <typename Op>
  Float apply(Value other) const {
    return {*e, Op::create(*e, value, other)};
  }

  Emitter *e;
  Value value;
};

/// Inserts a `cf.assert` for each constraint of `op` on a dynamic size or a
/// scalar.
void insertGuards(Operation *op);

/// Inserts those for the values of the parameters and the weights of `op`.
void insertValueGuards(Operation *op);

/// The operands of `Op` after conversion. Each is a range of values, since
/// packed weights have several parts.
template <typename Op>
using Converted = typename OpConversionPattern<Op>::OneToNOpAdaptor;

/// The pattern that replaces an `Op` by `lower(e, op, operands)`: its one
/// result, or the parts of that.
template <typename Op, auto lower>
struct Lowering : OpConversionPattern<Op> {
  using OpConversionPattern<Op>::OpConversionPattern;

  LogicalResult
  matchAndRewrite(Op op, Converted<Op> operands,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
    SmallVector<Value> parts{lower(e, op, operands)};
    rewriter.replaceOpWithMultiple(op, {parts});
    return success();
  }
};

void populateCastPatterns(const TypeConverter &converter,
                          RewritePatternSet &patterns);

void populateContractionPatterns(const TypeConverter &converter,
                                 RewritePatternSet &patterns);

void populateConvolutionPatterns(const TypeConverter &converter,
                                 RewritePatternSet &patterns);

void populateQuantizedPatterns(const TypeConverter &converter,
                               RewritePatternSet &patterns);

void populatePackingPatterns(const TypeConverter &converter,
                             RewritePatternSet &patterns);

/// How much of a row op's formula goes into one `linalg.generic`.
enum class RowForm {
  /// All that one reduction, one value for each row, or one result needs.
  Fused,
  /// One arithmetic op or one cast.
  Decomposed,
};

/// Replaces each row op under `root` by its guards and linalg.
void lowerRowOps(Operation *root, RowForm form);

/// Replaces attention and its gradient under `root` by their guards and linalg.
/// Unless attention is `tiled`, its products are `mp.matmul` ops.
void lowerAttentionOps(Operation *root, bool tiled);

/// Replaces each op on a slice of state by its guards and a view.
void lowerStateOps(ModuleOp module);

/// Replaces each embedding op in `module` by its guards and upstream ops.
void lowerEmbeddingOps(ModuleOp module);

/// The `[N, K]` tensor of `type` that `panels` hold.
Value buildUnpacked(Emitter &e, Panels panels, RankedTensorType type);

/// Unpacks the integer at `[n, k]`, and multiplies it by its scale if it has
/// one.
Value buildUnpackedInteger(Emitter &e, Panels panels, Index n, Index k);

/// A tensor of panels whose element in row n is `body(n, step)`, rounded to
/// `type`, or zero in the padding. `body` must read within bounds.
Value buildLanes(Emitter &e, RankedTensorType type, Index rows, Index steps,
                 function_ref<Value(Index, Index)> body);

/// The parts of packed integer weights. The first packs at run time, and the
/// second at compile time.
SmallVector<Value> packIntegers(Emitter &e, PackedType type, Value weights,
                                bool transposed);
SmallVector<Value> packConstantIntegers(Emitter &e, PackedType type,
                                        DenseElementsAttr weights);

/// `clamp(round(x) + zeroPoint)` as an i32, for an f32 or f64 `x` and an i32
/// zero point within `range`, or none. NaN gives the least value.
Value buildQuantized(Emitter &e, Value x, Value zeroPoint, IntegerRange range);

/// One step of a contraction: `total + a * b` in the type of `total`. `order`
/// is added to the flags of the sum.
Value buildMultiplyAdd(Emitter &e, Value total, Value a, Value b,
                       arith::FastMathFlags order = {});

/// Gives `op` the `kInBoundsAttr`.
void markInBounds(Operation *op);

/// An f64 attribute or value, rounded to the float `type`.
Value buildRounded(Emitter &e, OpFoldResult number, Type type);

/// A tensor of `type` without values. `sizes` has an entry for each dimension.
Value buildEmpty(Emitter &e, RankedTensorType type, ArrayRef<Index> sizes);

/// The result of `buildGeneric` over `numLoops` loops, of which the first index
/// `init`. In what `body` gets, a scalar stands for itself and an absent
/// operand is null.
Value buildLoops(Emitter &e, unsigned numLoops, ArrayRef<Operand> inputs,
                 Value init, function_ref<Value(ValueRange)> body);

/// `tensor`, read at the position of the first loops.
Operand readInPlace(Value tensor);

/// A tensor of `type` whose element at each position is `body(position)`.
Value buildGenerated(Emitter &e, RankedTensorType type, ArrayRef<Index> sizes,
                     function_ref<Value(ArrayRef<Index>)> body);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_LOWERING_H
