// The mp-legalize-source pass.

#include "mp/Codegen/Passes.h"

#include "RankReducingSlices.h"
#include "Refusals.h"
#include "Resources.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LEGALIZESOURCEPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;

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
  if (index || !type.hasRank())
    return emitError(dim.getLoc())
           << "'" << dim->getName()
           << "' needs a dimension from 0 to below a known rank";
  mp::Emitter e(dim);
  mp::Index asked = e.index(dim.getDimension()), size = e.index(0);
  e.guard(isBelowUnsigned(asked, type.getRank()),
          dim->getName().getStringRef() +
              ": the dimension must be from 0 to below the rank");
  for (int64_t i = 0; i < type.getRank(); ++i)
    size = e.select(equal(asked, i), e.dim(dim.getShapedValue(), i), size);
  mp::replaceOp(dim, Value(size));
  return success();
}

static LogicalResult legalize(linalg::SoftmaxOp softmax) {
  Type element = getElementTypeOrSelf(softmax.getInput());
  if (mp::isStorageFloat(element) || element.isF80())
    return success();
  return emitError(softmax.getLoc())
         << "'linalg.softmax' needs floats that an mp op can store, but has "
         << element;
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

static LogicalResult legalize(arith::ConstantOp constant) {
  return mp::legalizeResource(constant);
}

/// Tensors may alias each other if none is written. mp-protect-state-reads
/// sees to writes of the memory itself.
static LogicalResult legalize(bufferization::ToTensorOp view) {
  if (view.getWritable() && !view.getRestrict())
    return emitError(view.getLoc(), "a 'bufferization.to_tensor' that says "
                                    "'writable' must also say 'restrict'");
  view.setRestrict(true);
  return success();
}

/// torch-mlir declares the seed of its random numbers, used or not.
static WalkResult legalizeGlobal(ml_program::GlobalOp global) {
  if (!global.symbolKnownUseEmpty(global->getParentOp()))
    return emitError(global.getLoc())
           << "cannot compile the global '" << global.getName()
           << "': a kernel keeps no state of its own, so pass it as an "
              "argument, or as a memref if it changes";
  global.erase();
  return success();
}

static WalkResult legalizeAny(Operation *op) {
  if (auto global = dyn_cast<ml_program::GlobalOp>(op))
    return legalizeGlobal(global);
  if (failed(mp::checkCompilable(op)))
    return failure();
  mp::splitRankReduction(op);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<func::FuncOp, ShapedDimOpInterface, linalg::SoftmaxOp,
            linalg::MapOp, memref::AllocaOp, arith::ConstantOp,
            bufferization::ToTensorOp>(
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
