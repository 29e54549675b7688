// Replaces the embedding ops by their checks and their loops.

#include "Lookup.h"
#include "Update.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

/// Marks what `emit` puts before `point` as in bounds.
static void emitInBounds(Operation *point, function_ref<void()> emit) {
  Operation *last = point->getPrevNode();
  emit();
  for (Operation *op = point->getPrevNode(); op != last; op = op->getPrevNode())
    if (op->getNumRegions() > 0 || isa<tensor::ExtractOp, memref::LoadOp,
                                       memref::StoreOp, memref::SubViewOp>(op))
      markInBounds(op);
}

/// A memref for `result`, whose type may be more static than `sizes`.
static Value allocateResult(const Bags &bags, Value result,
                            ArrayRef<Index> sizes) {
  auto type = cast<RankedTensorType>(result.getType());
  SmallVector<Value> dynamic;
  for (auto [declared, size] : llvm::zip_equal(type.getShape(), sizes))
    if (ShapedType::isDynamic(declared))
      dynamic.push_back(size);
  return memref::AllocOp::create(
      bags.e, MemRefType::get(type.getShape(), type.getElementType()), dynamic);
}

static void replaceResult(Emitter &e, Value result, Value memref) {
  result.replaceAllUsesWith(bufferization::ToTensorOp::create(
      e, result.getType(), memref, /*restrict=*/true, /*writeable=*/true));
}

static void emitBody(const Bags &bags, EmbeddingBagOp op) {
  Index columns = bags.e.index(op.getColumns());
  bags.checkColumns(columns);
  Value result = allocateResult(bags, op, {bags.getResultRows(), columns});
  emitLookup(bags, result);
  replaceResult(bags.e, op, result);
}

static void emitBody(const Bags &bags, EmbeddingBagWeightsGradOp op) {
  bags.checkColumns(bags.e.dim(bags.grad, 1));
  Value result = allocateResult(bags, op, bags.numIndices);
  emitWeightsGradient(bags, result);
  replaceResult(bags.e, op, result);
}

static void emitBody(const Bags &bags, EmbeddingBagRowsGradOp op) {
  Emitter &e = bags.e;
  Index width = e.index(op.getMaxWidth());
  bags.checkColumns(e.dim(bags.grad, 1));
  Value rows =
      allocateResult(bags, op.getRows(), {bags.numIndices, e.index(2)});
  Value sums = allocateResult(bags, op.getSums(), {bags.numIndices, width});
  op.getCount().replaceAllUsesWith(emitRowsGradient(bags, width, rows, sums));
  replaceResult(e, op.getRows(), rows);
  replaceResult(e, op.getSums(), sums);
}

static void emitBody(const Bags &bags, EmbeddingBagUpdateOp op) {
  bags.checkColumns(bags.e.dim(bags.grad, 1));
  emitUpdate(bags, op);
}

void mp::lowerEmbeddingOps(ModuleOp module) {
  module.walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<EmbeddingBagOp, EmbeddingBagWeightsGradOp, EmbeddingBagRowsGradOp,
              EmbeddingBagUpdateOp>([](auto typed) {
          insertGuards(typed);
          Emitter e(typed);
          emitInBounds(typed,
                       [&] { emitBody(Bags(e, BagOperands(typed)), typed); });
          typed.erase();
        });
  });
}
