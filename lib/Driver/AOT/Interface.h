// What a library exports, from which its entry points, its header and its
// report are all made.

#ifndef MP_LIB_DRIVER_AOT_INTERFACE_H
#define MP_LIB_DRIVER_AOT_INTERFACE_H

#include "mp/Driver/JIT/SharedLibrary.h"
#include "mp/Runtime/Core/Library.h"

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class Constant;
class GlobalVariable;
} // namespace llvm

namespace mlir::mp::aot {

/// An argument or a result. Packed weights are one, though they have several
/// descriptors.
struct Operand {
  enum class Kind { Tensor, State, Scalar, Packed };

  /// Such as "f16" and "u8".
  std::string getElementTypeName() const;

  Kind kind;
  /// The name in the IR, if any, and that of the C parameter.
  std::string name, identifier;
  /// Those of the first descriptor.
  MpDataType dtype;
  SmallVector<int64_t> shape;
  /// For packed weights: the `layout` of the specs, and the type in the IR.
  std::string layout, packedType;
};

/// A parameter of an exported function, after the context.
struct Parameter {
  /// As in C, with the name.
  std::string declaration;
  /// The type of a scalar that is passed by value; others are pointers.
  std::optional<MpDataType> byValue;
};

inline constexpr MpEntry kEntries[] = {MpEntry::Call, MpEntry::ResultShapes,
                                       MpEntry::WorkspaceSize};

struct Kernel {
  std::string getSymbol(MpEntry entry) const;
  /// That of its `MpKernel`.
  std::string getRecordSymbol() const { return symbol + "_kernel"; }
  SmallVector<Parameter> getParameters(MpEntry entry) const;

  std::string name, symbol;
  std::vector<Operand> arguments, results;
};

struct Interface {
  /// `table` is the `MpKernelTable` that `source` was compiled to.
  static Interface read(llvm::GlobalVariable &table, ModuleOp source,
                        StringRef prefix);

  std::string getTableSymbol() const { return prefix + kTableSuffix.str(); }
  std::string getTargetSymbol() const { return prefix + kTargetSuffix.str(); }
  std::string getContractsSymbol() const {
    return prefix + kContractsSuffix.str();
  }

  /// Every symbol above, and those of the kernels.
  std::vector<std::string> getSymbols() const;
  /// A second name for `symbol`, which no other library has. The header makes
  /// its callers use it.
  std::string getUniqueName(StringRef symbol) const;

  std::string prefix;
  std::vector<Kernel> kernels;
  /// Of the library's code and constants.
  uint64_t digest = 0;
};

/// The `MpKernel` of each kernel of `table`.
SmallVector<llvm::Constant *> getKernelRecords(llvm::GlobalVariable &table);

/// The positions of the fields of `MpKernel`.
enum KernelField : unsigned {
  kKernelName,
  kNumArgs,
  kNumResults,
  kArgSpecs,
  kResultSpecs,
  kFirstEntry
};

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_INTERFACE_H
