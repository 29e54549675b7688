// The mp-narrow-indices pass.

#include "mp/Transforms/Passes.h"

#include "mp/Analysis/RangeAnalysis.h"
#include "mp/Dialect/MP/IR/DeclaredRange.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Emitter.h"
#include "mp/Support/Walk.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_NARROWINDICESPASS
#include "mp/Transforms/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static bool isWide(Value value) {
  Type type = getElementTypeOrSelf(value);
  return type.isIndex() || type.isSignlessInteger(64);
}

static Type getNarrowType(Value value) {
  Type i32 = IntegerType::get(value.getContext(), 32);
  auto shaped = dyn_cast<ShapedType>(value.getType());
  return shaped ? shaped.clone(i32) : i32;
}

/// Whether `op` gives the same numbers in i32.
static bool canNarrow(Operation *op, const RangeAnalysis &ranges) {
  // Sign extension keeps the order of unsigned numbers, but not their values.
  bool isUnsigned =
      isa<arith::DivUIOp, arith::CeilDivUIOp, arith::RemUIOp, arith::ShRUIOp>(
          op);
  bool shifts = isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op);
  bool divides = isa<arith::DivSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp,
                     arith::RemSIOp>(op);
  if (!isUnsigned && !shifts && !divides &&
      !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp,
           arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp, arith::AndIOp,
           arith::OrIOp, arith::XOrIOp, arith::CmpIOp, arith::SelectOp>(op))
    return false;
  if (!isWide(op->getOperands().back()))
    return false;
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    NumericRange range = ranges.lookup(value, op);
    if (!range.fits(32) || (isUnsigned && range.lo < 0))
      return false;
  }
  NumericRange a = ranges.lookup(op->getOperand(0), op);
  NumericRange b = ranges.lookup(op->getOperand(1), op);
  if (shifts && (b.lo < 0 || b.hi > 31))
    return false;
  // The least i32 over -1 traps, even for a remainder.
  return !divides || !a.contains(INT32_MIN) || !b.contains(-1);
}

/// The indices of an mp op that says `index i64`, or null.
static OpOperand *getWideIndices(Operation *op) {
  return TypeSwitch<Operation *, OpOperand *>(op)
      .Case<EmbeddingBagOp, EmbeddingBagWeightsGradOp, EmbeddingBagRowsGradOp,
            EmbeddingBagUpdateOp, LookupWeightsOp>([](auto op) {
        return isWide(op.getIndices()) ? &op.getIndicesMutable() : nullptr;
      })
      .Default(nullptr);
}

static void narrowOperand(Emitter &e, OpOperand &operand) {
  Value value = operand.get();
  Type type = getNarrowType(value);
  Operation *source = value.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::IndexCastOp>(source) &&
      source->getOperand(0).getType() == type) {
    operand.set(source->getOperand(0));
    if (source->use_empty())
      source->erase();
  } else if (getElementTypeOrSelf(value).isIndex()) {
    operand.set(e.createOrFold<arith::IndexCastOp>(type, value));
  } else {
    operand.set(e.createOrFold<arith::TruncIOp>(type, value));
  }
}

static void narrow(Operation *op) {
  Emitter e(op);
  if (OpOperand *indices = getWideIndices(op)) {
    narrowOperand(e, *indices);
    op->setAttr("index_type", TypeAttr::get(e.getI32Type()));
    return;
  }
  for (OpOperand &operand : op->getOpOperands())
    if (isWide(operand.get()))
      narrowOperand(e, operand);
  Value result = op->getResult(0);
  if (!isWide(result))
    return;
  Type wide = result.getType();
  result.setType(getNarrowType(result));
  e.setInsertionPointAfter(op);
  Operation *extension =
      getElementTypeOrSelf(wide).isIndex()
          ? arith::IndexCastOp::create(e, wide, result)
          : arith::ExtSIOp::create(e, wide, result).getOperation();
  result.replaceAllUsesExcept(extension->getResult(0), extension);
}

/// The ops that compute the indices of affine ops. What comes from an i32 would
/// be no valid symbol there.
static DenseSet<Operation *> findAffineIndices(Operation *root) {
  auto users = collect(root, [](Operation *op) {
    return isa_and_present<affine::AffineDialect>(op->getDialect());
  });
  DenseSet<Operation *> found;
  while (!users.empty())
    for (Value operand : users.pop_back_val()->getOperands())
      if (Operation *producer = operand.getDefiningOp();
          producer && operand.getType().isIndex() &&
          found.insert(producer).second)
        users.push_back(producer);
  return found;
}

namespace {
struct NarrowIndicesPass : mp::impl::NarrowIndicesPassBase<NarrowIndicesPass> {
  void runOnOperation() override {
    // These see the values that break a declared range.
    SetVector<Operation *> checks;
    BackwardSliceOptions options;
    options.omitBlockArguments = true;
    getOperation()->walk([&](cf::AssertOp guard) {
      if (guard->hasAttr(kRangeCheckAttr))
        (void)getBackwardSlice(guard.getOperation(), &checks, options);
    });
    DenseSet<Operation *> symbols = findAffineIndices(getOperation());

    RangeAnalysis ranges(getOperation());
    SmallVector<Operation *> proved;
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (checks.contains(op))
        return WalkResult::skip();
      OpOperand *indices = getWideIndices(op);
      if (indices ? ranges.lookup(indices->get()).fits(32)
                  : !symbols.contains(op) && canNarrow(op, ranges))
        proved.push_back(op);
      return WalkResult::advance();
    });
    llvm::for_each(proved, narrow);
  }
};
} // namespace
