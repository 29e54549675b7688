#include "EntryBuilder.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::mp;

EntryBuilder::EntryBuilder(ModuleOp module)
    : symbols(module), converter(module.getContext()),
      e(module.getLoc(), module.getContext()),
      pointer(LLVM::LLVMPointerType::get(module.getContext())),
      i64(e.getI64Type()) {}

Value EntryBuilder::cast(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(e, type, value).getResult(0);
}

Value EntryBuilder::toLLVM(Value value) {
  return cast(value, converter.convertType(value.getType()));
}

Value EntryBuilder::getData(Value memref) {
  return MemRefDescriptor(toLLVM(memref))
      .bufferPtr(e, e.getLoc(), converter,
                 llvm::cast<MemRefType>(memref.getType()));
}

Value EntryBuilder::spill(Value value) {
  // In the entry block, so that a loop around it does not grow the stack.
  Emitter start(e.getLoc(), e.getContext());
  start.setInsertionPointToStart(&entry.front());
  Value slot = LLVM::AllocaOp::create(start, pointer, value.getType(),
                                      start.intConstant(i64, 1));
  LLVM::StoreOp::create(e, value, slot);
  return slot;
}

Value EntryBuilder::callRuntime(StringRef name, Type result,
                                ValueRange arguments) {
  SmallVector<Value> all = {entry.getArgument(kCall)};
  llvm::append_range(all, arguments);
  return symbols.callRuntime(e, name, result, all);
}

void EntryBuilder::returnUnless(Value condition, function_ref<Value()> fail) {
  Block *before = e.getBlock();
  Block *passed = before->splitBlock(e.getInsertionPoint());
  Block *refused =
      e.createBlock(before->getParent(), before->getParent()->end());
  LLVM::ReturnOp::create(e, fail());
  e.setInsertionPointToEnd(before);
  cf::CondBranchOp::create(e, condition, passed, refused);
}

Value EntryBuilder::buildMemRef(
    MemRefType type, Value data,
    function_ref<Value(ViewField, int64_t)> dynamic) {
  Location loc = e.getLoc();
  auto memref = MemRefDescriptor::poison(e, loc, converter.convertType(type));
  memref.setAllocatedPtr(e, loc, data);
  memref.setAlignedPtr(e, loc, data);
  memref.setConstantOffset(e, loc, 0);
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  for (int64_t dim = 0; dim < type.getRank(); ++dim) {
    auto known = [&](int64_t value, ViewField field) -> Value {
      if (ShapedType::isDynamic(value))
        return dynamic(field, dim);
      return LLVM::ConstantOp::create(e, i64, value);
    };
    memref.setSize(e, loc, dim, known(type.getDimSize(dim), kShape));
    memref.setStride(e, loc, dim, known(strides[dim], kStrides));
  }
  return cast(memref, type);
}
