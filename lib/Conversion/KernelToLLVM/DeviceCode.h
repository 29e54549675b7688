// Connects the launches of a module to the runtime of mp/Runtime/CUDA/Cuda.h.

#ifndef MP_LIB_CONVERSION_KERNELTOLLVM_DEVICECODE_H
#define MP_LIB_CONVERSION_KERNELTOLLVM_DEVICECODE_H

#include "EntryBuilder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::mp {

/// The `MpDeviceCode` of a module that has a `gpu.binary`.
class DeviceCode {
public:
  /// Adds the record, for the launches and constants of `functions`.
  DeviceCode(LLVMSymbols &symbols, ModuleOp module,
             ArrayRef<func::FuncOp> functions);

  /// Null for a module without a binary.
  LLVM::GlobalOp getRecord() const { return record; }

  /// Turns the launches, copies and constants of `b.entry` into calls.
  void lowerCalls(EntryBuilder &b) const;

private:
  /// Positions in the record's arrays.
  int64_t getFunction(StringAttr name) const {
    return sharedBytes.find(name) - sharedBytes.begin();
  }
  int64_t getConstant(StringAttr name) const {
    return constantBytes.find(name) - constantBytes.begin();
  }

  llvm::MapVector<StringAttr, int64_t> sharedBytes, constantBytes;
  LLVM::GlobalOp record;
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_KERNELTOLLVM_DEVICECODE_H
