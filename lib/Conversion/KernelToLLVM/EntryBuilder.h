// Builds the bodies of a kernel's LLVM functions. Values cross between LLVM
// types and others through casts, which vanish when the rest of the module is
// converted.

#ifndef MP_LIB_CONVERSION_KERNELTOLLVM_ENTRYBUILDER_H
#define MP_LIB_CONVERSION_KERNELTOLLVM_ENTRYBUILDER_H

#include "LLVMSymbols.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace mlir::mp {

/// The arguments of `MpKernelImpl::plan` and `MpKernelImpl::run`.
enum EntryArgument : uint8_t { kCall, kViews, kNumThreads, kPlanOrBuffers };

/// The fields of `MpView`.
enum ViewField : uint8_t { kData, kShape, kStrides, kNumViewFields };

struct EntryBuilder {
  explicit EntryBuilder(ModuleOp module);

  Value cast(Value value, Type type);
  Value toLLVM(Value value);
  /// The address of the first element.
  Value getData(Value memref);
  /// A copy of `value` on the stack of `entry`.
  Value spill(Value value);
  /// Calls the runtime with the `MpCall` of `entry`, and then `arguments`.
  Value callRuntime(StringRef name, Type result, ValueRange arguments);
  /// Unless `condition` holds, `entry` returns the status that `fail` emits.
  void returnUnless(Value condition, function_ref<Value()> fail);
  /// A memref of `type` at `data`. `dynamic` gives each size and stride that
  /// the type leaves open.
  Value buildMemRef(MemRefType type, Value data,
                    function_ref<Value(ViewField, int64_t)> dynamic);

  LLVMSymbols symbols;
  LLVMTypeConverter converter;
  Emitter e;
  Type pointer, i64;
  /// The function that is being built.
  LLVM::LLVMFuncOp entry;
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_KERNELTOLLVM_ENTRYBUILDER_H
