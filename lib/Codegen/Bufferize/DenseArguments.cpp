#include "DenseArguments.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/Linalg.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;

/// The memory of `tensor`, if that is a tensor argument of a kernel.
static Value findArgument(Value tensor) {
  auto source = tensor.getDefiningOp<bufferization::ToTensorOp>();
  auto argument =
      source ? dyn_cast<BlockArgument>(source.getBuffer()) : nullptr;
  FunctionType type =
      argument ? getKernelType(argument.getOwner()->getParentOp()) : nullptr;
  return type && argument.getArgNumber() < type.getNumInputs() &&
                 isa<TensorType>(type.getInput(argument.getArgNumber()))
             ? argument
             : nullptr;
}

void mp::collapseArgumentInPlace(tensor::CollapseShapeOp op) {
  Value argument = findArgument(op.getSrc());
  // Dimensions of size 1 alone can mostly be dropped whatever the strides.
  auto countWide = [](RankedTensorType type) {
    return type.getRank() - llvm::count(type.getShape(), 1);
  };
  if (!argument ||
      (countWide(op.getSrcType()) == countWide(op.getResultType()) &&
       llvm::none_of(op->getUsers(), llvm::IsaPred<ContractOp>)))
    return;
  Emitter e(op);
  ValueRange actual =
      memref::ExtractStridedMetadataOp::create(e, argument).getStrides();
  ArrayRef<int64_t> shape = op.getSrcType().getShape();
  SmallVector<OpFoldResult> sizes(shape.size()), strides(shape.size());
  Value isDense = e.boolConstant(true);
  Index reach = e.index(1);
  for (int64_t dim : llvm::reverse(llvm::seq(std::ssize(shape)))) {
    Index size = e.dim(argument, dim);
    isDense = e.both(isDense,
                     e.either(size <= 1, equal(e.index(actual[dim]), reach)));
    sizes[dim] = size.getFolded();
    strides[dim] = ShapedType::isStaticShape(shape.drop_front(dim + 1))
                       ? e.getIndexAttr(*reach.getConstant())
                       : reach.getFolded();
    reach = reach * size;
  }

  Type element = op.getType().getElementType();
  auto type = MemRefType::get(shape, element);
  Value dense = e.choose(
      isDense, type,
      [&] {
        return memref::ReinterpretCastOp::create(
            e, type, argument, e.getIndexAttr(0), sizes, strides);
      },
      [&] {
        Value copy = buildLike(e, argument, element);
        memref::CopyOp::create(e, argument, copy);
        return copy;
      });
  op.getSrcMutable().assign(bufferization::ToTensorOp::create(
      e, op.getSrcType(), dense, /*restrict=*/true, /*writeable=*/false));
}
