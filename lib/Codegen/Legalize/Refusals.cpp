#include "Refusals.h"

#include "mp/Codegen/Utils/NarrowFloats.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Ops of lower dialects would reach LLVM unchecked, and that aborts on what it
/// cannot select.
constexpr StringLiteral kDialects[] = {
    "affine", "arith",  "bufferization", "builtin", "cf",     "complex",
    "func",   "index",  "linalg",        "math",    "memref", "mp",
    "scf",    "tensor", "tm_tensor",     "ub",      "vector"};

static bool hasBadDivisor(Operation *op) {
  auto findInMap = [](AffineMapAttr map) {
    bool found = false;
    map.getValue().walkExprs([&](AffineExpr expr) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
      if (!binary || expr.getKind() == AffineExprKind::Add ||
          expr.getKind() == AffineExprKind::Mul)
        return;
      auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
      found |= divisor && divisor.getValue() <= 0;
    });
    return WalkResult(failure(found));
  };
  return op->getAttrDictionary().walk(findInMap).wasInterrupted();
}

/// Why `op` is refused, or "".
static StringRef findObstacle(Operation *op) {
  if (!llvm::is_contained(kDialects, op->getName().getDialectNamespace()))
    return "a kernel takes no op of its dialect";
  if (isa<vector::PrintOp>(op))
    return "a kernel does not print";
  if (isa<tensor::ReshapeOp>(op) &&
      llvm::any_of(
          llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()),
          llvm::IsaPred<UnrankedTensorType>))
    return "its source and its result must have a rank";
  if (isa<vector::ReductionOp, vector::MultiDimReductionOp,
          vector::ContractionOp, vector::OuterProductOp, vector::FMAOp>(op) &&
      isSmallFloat(getElementTypeOrSelf(op->getOperand(0))))
    return "extend floats of 8 bits or less first";
  if (isa<memref::GenericAtomicRMWOp>(op) &&
      isa<FloatType>(op->getResult(0).getType()))
    return "for floats, use 'memref.atomic_rmw'";
  if (auto loop = dyn_cast<affine::AffineParallelOp>(op))
    for (auto kind :
         loop.getReductions().getAsRange<arith::AtomicRMWKindAttr>())
      if (kind.getValue() == arith::AtomicRMWKind::assign)
        return "\"assign\" is no reduction";
  if (isa<affine::AffineDialect>(op->getDialect()) && hasBadDivisor(op))
    return "an affine divisor must be positive";
  return "";
}

static bool isScalable(Type type) {
  return type
      .walk([](VectorType vector) {
        return WalkResult(failure(vector.isScalable()));
      })
      .wasInterrupted();
}

LogicalResult mp::checkCompilable(Operation *op) {
  if (StringRef obstacle = findObstacle(op); !obstacle.empty())
    return emitError(op->getLoc())
           << "cannot compile '" << op->getName() << "': " << obstacle;
  // Later passes would take it for their own work, and skip that.
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (attribute.getName().strref().starts_with("mpk."))
      return emitError(op->getLoc())
             << "a source cannot have '" << attribute.getName().strref()
             << "', which is internal to the pipelines";
  if (isa<vector::VectorScaleOp>(op) ||
      llvm::any_of(op->getResultTypes(), isScalable))
    return emitError(op->getLoc(), "no target has scalable vectors");
  for (Type type : op->getResultTypes())
    if (Type element = getElementTypeOrSelf(type);
        isa<ShapedType>(type) && !element.isIntOrIndexOrFloat() &&
        !isa<ComplexType, VectorType>(element))
      return emitError(op->getLoc())
             << "cannot compile elements of type " << element
             << ": a kernel stores numbers and vectors";
  return success();
}
