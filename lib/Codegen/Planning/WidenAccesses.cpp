// The mp-widen-accesses pass.
//
//   %v = vector.load %m[%i] : memref<?xi4>, vector<8xi4>
//
// would read 4 bytes, where the elements take 8. It becomes
//
//   %bytes = unrealized_conversion_cast %m : memref<?xi4> to memref<?xi8>
//   %wide = vector.load %bytes[%i] : memref<?xi8>, vector<8xi8>
//   %v = arith.trunci %wide : vector<8xi8> to vector<8xi4>
//
// Both memrefs have one type in LLVM, so the cast vanishes.

#include "mp/Codegen/Passes.h"

#include "mp/Codegen/Utils/Storage.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_WIDENACCESSESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// `data` is the operand of `op`, if any, that has elements of the memref.
static void widen(Operation *op, OpOperand *data) {
  OpOperand &memref = *llvm::find_if(
      llvm::reverse(op->getOpOperands()), [](OpOperand &operand) {
        return isa<MemRefType>(operand.get().getType());
      });
  auto type = cast<MemRefType>(memref.get().getType());
  Type element = type.getElementType();
  if (!element.isIntOrFloat() ||
      element.getIntOrFloatBitWidth() == 8 * getByteSize(element))
    return;

  Emitter e(op);
  IntegerType storage = e.getIntegerType(8 * getByteSize(element));
  memref.set(
      UnrealizedConversionCastOp::create(e, type.clone(storage), memref.get())
          .getResult(0));
  if (data)
    data->set(Bits(e, data->get()).zeroExtend(storage.getWidth()));

  e.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    result.setType(withElementType(result.getType(), storage));
    Value narrow = fromStorage(e, result, element);
    for (OpOperand *use : uses)
      use->set(narrow);
  }
}

static void widenIfAccess(Operation *any) {
  if (llvm::none_of(any->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return;
  TypeSwitch<Operation *>(any)
      .Case<memref::LoadOp, vector::LoadOp>([](auto op) { widen(op, nullptr); })
      .Case([](memref::StoreOp op) { widen(op, &op.getValueMutable()); })
      .Case<vector::MaskedLoadOp, vector::GatherOp, vector::ExpandLoadOp>(
          [](auto op) { widen(op, &op.getPassThruMutable()); })
      .Case(
          [](vector::TransferReadOp op) { widen(op, &op.getPaddingMutable()); })
      .Case<vector::StoreOp, vector::MaskedStoreOp, vector::ScatterOp,
            vector::CompressStoreOp, vector::TransferWriteOp>(
          [](auto op) { widen(op, &op.getValueToStoreMutable()); });
}

namespace {
struct WidenAccessesPass : mp::impl::WidenAccessesPassBase<WidenAccessesPass> {
  void runOnOperation() override { getOperation().walk(widenIfAccess); }
};
} // namespace
