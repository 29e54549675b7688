// The mp-expand-aggregates pass.

#include "mp/Codegen/Passes.h"

#include "Expansions.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EXPANDAGGREGATESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

SmallVector<OpFoldResult> mp::toFolded(ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices, std::mem_fn(&Index::getFolded));
}

Value Expander::empty(ArrayRef<Index> sizes, Type element) {
  return tensor::EmptyOp::create(*this, toFolded(sizes), element);
}

Value Expander::castTo(Type type, Value tensor) {
  return tensor.getType() == type ? tensor
                                  : tensor::CastOp::create(*this, type, tensor);
}

Value Expander::loadInBounds(Value tensor, ArrayRef<Index> at) {
  Value element = load(tensor, at);
  element.getDefiningOp()->setDiscardableAttr(kInBoundsAttr, getUnitAttr());
  return element;
}

Value Expander::apply(Block &body, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &inner : body.without_terminator())
    clone(inner, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

static void expandAny(Operation *any) {
  TypeSwitch<Operation *>(any)
      .Case<linalg::PackOp, linalg::UnPackOp, tensor::ReshapeOp,
            tensor::BitcastOp, tensor::GatherOp, tensor::ScatterOp,
            tm_tensor::ScatterOp, tm_tensor::SortOp, tm_tensor::ScanOp>(
          [](auto op) {
            // Bufferization refuses what has no rank.
            if (llvm::any_of(llvm::concat<Type>(op->getOperandTypes(),
                                                op->getResultTypes()),
                             llvm::IsaPred<UnrankedTensorType>))
              return;
            Expander e(op);
            replaceOp(op, expand(e, op));
          })
      .Case([](linalg::AggregatedOpInterface op) {
        IRRewriter rewriter(op);
        if (auto results = op.decomposeOperation(rewriter); succeeded(results))
          rewriter.replaceOp(op, *results);
      });
}

namespace {
struct ExpandAggregatesPass
    : mp::impl::ExpandAggregatesPassBase<ExpandAggregatesPass> {
  void runOnOperation() override { getOperation().walk(expandAny); }
};
} // namespace
