#include "mp/Codegen/Utils/ReplaceBuffer.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;

bool mp::acceptsAnyLayout(Value memref) {
  return llvm::all_of(memref.getUsers(), [](Operation *user) {
    if (isa<memref::SubViewOp, memref::CastOp>(user))
      return isa<MemRefType>(user->getResult(0).getType()) &&
             acceptsAnyLayout(user->getResult(0));
    return isa<memref::LoadOp, memref::StoreOp, memref::PrefetchOp,
               memref::CopyOp, memref::DimOp, memref::DeallocOp,
               bufferization::ToTensorOp, linalg::LinalgOp, ContractOp, RowsOp>(
        user);
  });
}

/// The type of `view` if its source has the type `source`.
static MemRefType getViewType(Operation *view, MemRefType source) {
  auto type = cast<MemRefType>(view->getResult(0).getType());
  llvm::SmallBitVector dropped(source.getRank());
  if (auto subview = dyn_cast<memref::SubViewOp>(view)) {
    dropped = subview.getDroppedDims();
    source = memref::SubViewOp::inferResultType(
        source, subview.getStaticOffsets(), subview.getStaticSizes(),
        subview.getStaticStrides());
  }
  auto [strides, offset] = source.getStridesAndOffset();
  SmallVector<int64_t> kept;
  for (auto [dim, stride] : llvm::enumerate(strides))
    if (!dropped[dim])
      kept.push_back(stride);
  return MemRefType::Builder(type).setLayout(
      StridedLayoutAttr::get(type.getContext(), offset, kept));
}

/// Children first, as the dimensions that a subview drops are inferred from its
/// old types.
static void retypeViews(Value memref, MemRefType type) {
  for (Operation *user : llvm::make_early_inc_range(memref.getUsers())) {
    if (isa<memref::DeallocOp>(user)) {
      user->erase();
    } else if (isa<memref::SubViewOp, memref::CastOp>(user)) {
      MemRefType viewType = getViewType(user, type);
      retypeViews(user->getResult(0), viewType);
      user->getResult(0).setType(viewType);
    }
  }
}

void mp::replaceBuffer(Value memref, Value replacement) {
  retypeViews(memref, cast<MemRefType>(replacement.getType()));
  memref.replaceAllUsesWith(replacement);
}
