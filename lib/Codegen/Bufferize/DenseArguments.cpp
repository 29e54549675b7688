#include "DenseArguments.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/Linalg.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;

Value mp::isDense(Emitter &e, Value memref) {
  ValueRange strides =
      memref::ExtractStridedMetadataOp::create(e, memref).getStrides();
  Value dense = e.boolConstant(true);
  Index reach = e.index(1);
  for (int64_t dim : llvm::reverse(llvm::seq(std::ssize(strides)))) {
    Index size = e.dim(memref, dim);
    dense =
        e.both(dense, e.either(size <= 1, equal(e.index(strides[dim]), reach)));
    reach = reach * size;
  }
  return dense;
}

Value mp::viewDense(Emitter &e, Value memref, MemRefType type,
                    ArrayRef<Index> sizes) {
  // Just what the type has as a number may be given as one.
  auto match = [&](int64_t declared, Index value) -> OpFoldResult {
    if (ShapedType::isStatic(declared))
      return e.getIndexAttr(declared);
    return Value(value);
  };
  SmallVector<int64_t> declared = type.getStridesAndOffset().first;
  SmallVector<OpFoldResult> shape(sizes.size()), strides(sizes.size());
  Index reach = e.index(1);
  for (int64_t dim : llvm::reverse(llvm::seq(type.getRank()))) {
    shape[dim] = match(type.getDimSize(dim), sizes[dim]);
    strides[dim] = match(declared[dim], reach);
    reach = reach * sizes[dim];
  }
  return memref::ReinterpretCastOp::create(e, type, memref, e.getIndexAttr(0),
                                           shape, strides);
}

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
  OpOperand *source = &op.getSrcMutable();
  while (auto expand = source->get().getDefiningOp<tensor::ExpandShapeOp>())
    source = &expand.getSrcMutable();
  Value argument = findArgument(source->get());
  // Dimensions of size 1 alone can mostly be dropped whatever the strides.
  auto countWide = [](RankedTensorType type) {
    return type.getRank() - llvm::count(type.getShape(), 1);
  };
  if (!argument ||
      (countWide(op.getSrcType()) == countWide(op.getResultType()) &&
       llvm::none_of(op->getUsers(), llvm::IsaPred<ContractOp>)))
    return;
  Emitter e(source->getOwner());
  auto tensor = cast<RankedTensorType>(source->get().getType());
  Type element = tensor.getElementType();
  auto type = MemRefType::get(tensor.getShape(), element);
  Value dense = e.choose(
      isDense(e, argument), type,
      [&] { return viewDense(e, argument, type, e.dims(argument)); },
      [&] {
        Value copy = buildLike(e, argument, element);
        memref::CopyOp::create(e, argument, copy);
        return copy;
      });
  source->set(bufferization::ToTensorOp::create(
      e, tensor, dense, /*restrict=*/true, /*writeable=*/false));
}
