// Adds functions and constants of the LLVM dialect to a module.

#ifndef MP_LIB_CONVERSION_KERNELTOLLVM_LLVMSYMBOLS_H
#define MP_LIB_CONVERSION_KERNELTOLLVM_LLVMSYMBOLS_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::mp {

/// Adds internal functions and constants to a module, under fresh names.
class LLVMSymbols {
public:
  explicit LLVMSymbols(ModuleOp module) : module(module), symbols(module) {}

  /// Adds a function with an empty entry block.
  LLVM::LLVMFuncOp addFunction(Location loc, const Twine &name, Type result,
                               ArrayRef<Type> arguments);
  /// Adds a constant, whose value `build` emits.
  LLVM::GlobalOp addConstant(const Twine &name,
                             function_ref<Value(Emitter &)> build);

  /// Adds `text` and a final NUL.
  LLVM::GlobalOp addString(StringRef text);

  /// Each emits the address of a new constant.
  Value addressOfString(Emitter &e, StringRef text);
  Value addressOfIntegers(Emitter &e, ArrayRef<int64_t> values);
  /// An array of `element(i)` for each `i < count`, or null if there is none.
  Value addressOfArray(Emitter &e, const Twine &name, size_t count,
                       function_ref<Value(Emitter &, size_t)> element);

  /// Calls a function of mp/Runtime/Core/Interface.h. `result` may be null.
  Value callRuntime(Emitter &e, StringRef name, Type result,
                    ValueRange arguments);

private:
  ModuleOp module;
  SymbolTable symbols;
};

/// Emits an LLVM struct of `fields`.
Value buildStruct(Emitter &e, ValueRange fields);

Value buildInteger(Emitter &e, unsigned bits, int64_t value);
Value buildNull(Emitter &e);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_KERNELTOLLVM_LLVMSYMBOLS_H
