// The mp-legalize-source pass.

#include "mp/Codegen/Passes.h"

#include "RankReducingSlices.h"
#include "mp/Codegen/Utils/Storage.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LEGALIZESOURCEPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;

/// Ops of lower dialects would reach LLVM unchecked, and that aborts on what it
/// cannot select.
constexpr StringLiteral kDialects[] = {
    "affine", "arith",  "bufferization", "builtin", "cf", "complex", "func",
    "index",  "linalg", "math",          "memref",  "mp", "scf",     "tensor",
    "ub",     "vector"};

static LogicalResult legalize(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      isa<func::ReturnOp>(function.front().getTerminator()))
    return success();
  return emitError(function.getLoc())
         << "'" << function.getName() << "' must end in 'return'";
}

/// Upstream's folders index with the dimension as soon as it is a constant.
static LogicalResult legalize(ShapedDimOpInterface dim) {
  auto type = cast<ShapedType>(dim.getShapedValue().getType());
  std::optional<int64_t> index = getConstantIntValue(dim.getDimension());
  if (index && *index >= 0 && (!type.hasRank() || *index < type.getRank()))
    return success();
  return emitError(dim.getLoc())
         << "'" << dim->getName()
         << "' needs a constant dimension, from 0 to below the rank";
}

static LogicalResult legalize(linalg::SoftmaxOp softmax) {
  Type element = getElementTypeOrSelf(softmax.getInput());
  if (isa<FloatType>(element))
    return success();
  return emitError(softmax.getLoc())
         << "'linalg.softmax' needs floats, but has " << element;
}

/// Upstream's analyses take it that a map never reads its destination.
static LogicalResult legalize(linalg::MapOp map) {
  if (map.getBody()->getArguments().back().use_empty())
    return success();
  IRRewriter rewriter(map);
  return linalg::generalizeNamedOp(rewriter, map);
}

/// The stack has no room that a kernel could check, and scratch memory has.
static LogicalResult legalize(memref::AllocaOp alloca) {
  IRRewriter(alloca).replaceOpWithNewOp<memref::AllocOp>(
      alloca, alloca.getType(), alloca.getDynamicSizes(),
      alloca.getSymbolOperands());
  return success();
}

/// LLVM's translation takes no resource of padded elements, such as a mask. It
/// is read as the integers that fill their room.
static void readAsStorage(arith::ConstantOp constant,
                          DenseResourceElementsAttr resource) {
  ShapedType type = resource.getType();
  Type element = type.getElementType();
  if (!element.isSignlessInteger() ||
      element.getIntOrFloatBitWidth() == 8 * mp::getByteSize(element))
    return;
  mp::Emitter e(constant);
  ShapedType storage =
      type.clone(e.getIntegerType(8 * mp::getByteSize(element)));
  Value stored = arith::ConstantOp::create(
      e, DenseResourceElementsAttr::get(storage, resource.getRawHandle()));
  mp::replaceOp(constant, mp::fromStorage(e, stored, element));
}

/// Upstream aborts on a resource of rank 0, which a reshape may also make, and
/// on one of a dynamic shape.
static LogicalResult legalize(arith::ConstantOp constant) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue());
  if (!resource)
    return success();
  if (resource.getType().hasStaticShape() && resource.getNumElements() != 1) {
    readAsStorage(constant, resource);
    return success();
  }
  DenseElementsAttr elements = mp::getConstantElements(constant);
  if (!elements)
    return emitError(constant.getLoc(),
                     "the resource of this constant does not hold its value");
  constant.setValueAttr(elements);
  return success();
}

static bool isScalable(Type type) {
  return type
      .walk([](VectorType vector) {
        return WalkResult(failure(vector.isScalable()));
      })
      .wasInterrupted();
}

static WalkResult legalizeAny(Operation *op) {
  if (!llvm::is_contained(kDialects, op->getName().getDialectNamespace()))
    return emitError(op->getLoc()) << "cannot compile '" << op->getName()
                                   << "': a kernel takes no op of its dialect";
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
  mp::splitRankReduction(op);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<func::FuncOp, ShapedDimOpInterface, linalg::SoftmaxOp,
            linalg::MapOp, memref::AllocaOp, arith::ConstantOp>(
          [](auto typed) { return legalize(typed); })
      .Default(success());
}

namespace {
struct LegalizeSourcePass
    : mp::impl::LegalizeSourcePassBase<LegalizeSourcePass> {
  void runOnOperation() override {
    if (getOperation().walk(legalizeAny).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
