// The mp-expand-reshapes pass.

#include "mp/Codegen/Passes.h"

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EXPANDRESHAPESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static void expand(memref::ExpandShapeOp op) {
  if (op.getOutputShape().size() < 2)
    return;
  Emitter e(op);
  MemRefType type = op.getResultType();
  auto source = memref::ExtractStridedMetadataOp::create(e, op.getSrc());
  auto conform = [&](int64_t declared, Value value) -> OpFoldResult {
    if (ShapedType::isStatic(declared))
      return e.getIndexAttr(declared);
    return value;
  };
  auto [declaredStrides, declaredOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape(), strides(sizes);
  for (auto [group, first] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Index stride = e.index(first);
    for (int64_t dim : llvm::reverse(group)) {
      strides[dim] = conform(declaredStrides[dim], stride);
      stride = stride * e.index(sizes[dim]);
    }
  }
  OpFoldResult offset = conform(declaredOffset, source.getOffset());
  replaceOp(op, memref::ReinterpretCastOp::create(
                    e, type, source.getBaseBuffer(), offset, sizes, strides));
}

namespace {
struct ExpandReshapesPass
    : mp::impl::ExpandReshapesPassBase<ExpandReshapesPass> {
  void runOnOperation() override { getOperation().walk(expand); }
};
} // namespace
