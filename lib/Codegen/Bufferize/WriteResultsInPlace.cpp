// The mp-write-results-in-place pass.

#include "mp/Codegen/Passes.h"

#include "LateGuards.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mp {
#define GEN_PASS_DEF_WRITERESULTSINPLACEPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Spells each concatenation that is a result as insertions into one tensor.
static void decomposeConcats(func::FuncOp function) {
  bool changed = false;
  for (auto copy :
       function.getOps<bufferization::MaterializeInDestinationOp>()) {
    auto concat = copy.getSource().getDefiningOp<tensor::ConcatOp>();
    // The verifier takes a slice without elements for one out of bounds.
    if (!concat || !copy.getRestrict() ||
        llvm::any_of(concat.getInputs().getTypes(), [](Type input) {
          return llvm::is_contained(cast<ShapedType>(input).getShape(), 0);
        }))
      continue;
    IRRewriter rewriter(concat);
    if (auto parts = concat.decomposeOperation(rewriter); succeeded(parts)) {
      rewriter.replaceOp(concat, *parts);
      changed = true;
    }
  }
  // The size of a result must not be read from the caller's memory.
  if (changed)
    resolveSizes(function);
}

/// If `tensor` is the result of a loop that amends another op's, and whatever
/// else reads that takes single elements before the loop, returns that.
static Value lookThroughAmendment(Value tensor) {
  auto loop = tensor.getDefiningOp<scf::ForallOp>();
  if (!loop)
    return tensor;
  OpOperand *init = loop.getTiedOpOperand(cast<OpResult>(tensor));
  auto isHarmless = [&](OpOperand &use) {
    Operation *reader =
        loop->getBlock()->findAncestorOpInBlock(*use.getOwner());
    return &use == init || isa<tensor::DimOp>(use.getOwner()) ||
           (isa<tensor::ExtractOp>(use.getOwner()) && reader &&
            reader->isBeforeInBlock(loop));
  };
  return init->get().getDefiningOp<DestinationStyleOpInterface>() &&
                 llvm::all_of(init->get().getUses(), isHarmless)
             ? init->get()
             : tensor;
}

/// The first of the insertions that fill `tensor`, or else `tensor` itself.
static Value findFirstWrite(Value tensor) {
  tensor = lookThroughAmendment(tensor);
  while (auto insert = tensor.getDefiningOp<tensor::InsertSliceOp>()) {
    Value dest = insert.getDest();
    if (!dest.hasOneUse() || !dest.getDefiningOp<tensor::InsertSliceOp>())
      break;
    tensor = dest;
  }
  return tensor;
}

namespace {
struct WriteResultsInPlacePass
    : mp::impl::WriteResultsInPlacePassBase<WriteResultsInPlacePass> {
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    decomposeConcats(getOperation());
    Operation *guard = findLastLateGuard(getOperation().front());
    for (auto copy :
         getOperation().getOps<bufferization::MaterializeInDestinationOp>()) {
      auto result = dyn_cast<OpResult>(findFirstWrite(copy.getSource()));
      auto producer =
          result ? dyn_cast<DestinationStyleOpInterface>(result.getOwner())
                 : nullptr;
      if (!producer || !copy.getRestrict() ||
          !isa<BlockArgument>(copy.getDest()) ||
          (guard && !guard->isBeforeInBlock(producer)))
        continue;
      OpOperand *init = producer.getTiedOpOperand(result);
      if (!init->get().getDefiningOp<tensor::EmptyOp>())
        continue;
      Emitter e(producer);
      auto buffer = cast<MemRefType>(copy.getDest().getType());
      Value dest = bufferization::ToTensorOp::create(
          e, RankedTensorType::get(buffer.getShape(), buffer.getElementType()),
          copy.getDest(), /*restrict=*/true, /*writeable=*/true);
      init->set(e.createOrFold<tensor::CastOp>(result.getType(), dest));
      copy.setRestrict(false);
    }
  }
};
} // namespace
