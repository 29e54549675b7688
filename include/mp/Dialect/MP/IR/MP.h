// The mp dialect: its types and operations.

#ifndef MP_DIALECT_MP_IR_MP_H
#define MP_DIALECT_MP_IR_MP_H

#include "mp/Dialect/MP/IR/Quantization.h"
#include "mp/Dialect/MP/IR/RowSignature.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::mp {

struct SizeExpr;
using ShapeExpr = std::vector<SizeExpr>;

/// What Constraints.td derives from an op's `describe`.
LogicalResult verifyConstraints(Operation *op);
LogicalResult reifyDescribedShapes(Operation *op, OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes);
template <typename Op>
struct ReifiesShapes : OpTrait::TraitBase<Op, ReifiesShapes> {};
template <typename Op>
struct InfersShapeOfOperand : OpTrait::TraitBase<Op, InfersShapeOfOperand> {};

/// Whether no operand or result of `op` has a dynamic size.
bool hasStaticSizes(Operation *op);

template <typename Op>
struct SpeculatableIfStatic : OpTrait::TraitBase<Op, SpeculatableIfStatic> {
  Speculation::Speculatability getSpeculatability() {
    return hasStaticSizes(this->getOperation()) ? Speculation::Speculatable
                                                : Speculation::NotSpeculatable;
  }
};

/// Speculatable if the sizes of `op` are static and `number` is not an SSA
/// value, which a guard would check.
Speculation::Speculatability getSpeculatabilityWith(Operation *op,
                                                    OpFoldResult number);

/// The first of `values` whose type is a `T`, or null.
template <typename T>
Value findOfType(ValueRange values) {
  auto found =
      llvm::find_if(values, [](Value v) { return isa<T>(v.getType()); });
  return found == values.end() ? nullptr : *found;
}

} // namespace mlir::mp

#include "mp/Dialect/MP/IR/Constraints.h.inc"
#include "mp/Dialect/MP/IR/MPDialect.h.inc"
#include "mp/Dialect/MP/IR/MPEnums.h.inc"
#include "mp/Dialect/MP/IR/RowOpInterface.h.inc"

#define GET_TYPEDEF_CLASSES
#include "mp/Dialect/MP/IR/MPTypes.h.inc"

#define GET_OP_CLASSES
#include "mp/Dialect/MP/IR/MPOps.h.inc"

namespace mlir::mp {

/// Whether `type` is one of the float types that `mp` ops store values in.
inline bool isStorageFloat(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type, Float16Type, BFloat16Type,
             Float32Type, Float64Type>(type);
}

/// Whether every value of `narrow` is a value of `wide`.
bool holdsExactly(FloatType wide, FloatType narrow);

/// The type in which a formula computes on values of `type`, where no `acc`
/// says: f64 for f64, and f32 for any other.
FloatType getRealType(Type type);

/// The value of the float `type` that is nearest to `value`, with ties to even.
APFloat roundTo(APFloat value, Type type);

/// Whether two sizes, each possibly dynamic, can be equal at run time.
inline bool sizesAgree(int64_t a, int64_t b) {
  return ShapedType::isDynamic(a) || ShapedType::isDynamic(b) || a == b;
}

/// Spells a shape for a message: `[?, 768]`.
std::string formatShape(ArrayRef<int64_t> shape);

/// The shape of a tensor or a memref, or the N and K of packed weights.
ArrayRef<int64_t> getSizes(Value value);

/// The type of the values in a tensor or in packed weights.
Type getValueType(Value value);

/// The elements of a constant tensor, held inline or in a resource. Null if
/// `value` is not a constant or its data is absent.
DenseElementsAttr getConstantElements(Value value);

/// Gives each of `sizes` the form that reification asks for: an attribute
/// exactly where `type` is static.
SmallVector<OpFoldResult> conformSizes(OpBuilder &builder, Location loc,
                                       RankedTensorType type,
                                       SmallVector<OpFoldResult> sizes);

/// Which dimension of a matmul operand plays which part.
struct MatmulOperandDims {
  /// The leading dimensions, which broadcast.
  int64_t numBatch;
  /// M for the left operand and N for the right. A 1-D operand has none.
  std::optional<int64_t> free;
  /// K.
  int64_t reduced;

  static MatmulOperandDims ofLhs(int64_t rank, bool transposed);
  static MatmulOperandDims ofRhs(int64_t rank, bool transposed) {
    return ofLhs(rank, !transposed);
  }
};

/// The operands of an op whose shapes follow those of `mp.matmul`.
struct MatmulOperands {
  /// From an op or its adaptor. A packed `rhs` counts as transposed.
  template <typename Op>
  explicit MatmulOperands(Op op)
      : lhs(op.getLhs()), rhs(op.getRhs()), bias(op.getBias()),
        transposeA(op.getTransposeA()),
        transposeB(op.getTransposeB() || isa<PackedType>(rhs.getType())),
        a(MatmulOperandDims::ofLhs(std::ssize(getSizes(lhs)), transposeA)),
        b(MatmulOperandDims::ofRhs(std::ssize(getSizes(rhs)), transposeB)) {}

  /// Checks the ranks, as the other methods assume, and adds the constraints on
  /// the sizes of the operands.
  LogicalResult describe(std::optional<Location> loc, Constraints &c) const;
  ShapeExpr getResultShape() const;
  LogicalResult
  inferShape(std::optional<Location> loc,
             SmallVectorImpl<ShapedTypeComponents> &results) const;
  /// K, which is static if it is so in either operand.
  int64_t getK() const;

  Value lhs, rhs, bias;
  bool transposeA, transposeB;
  MatmulOperandDims a, b;
};

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_MP_H
