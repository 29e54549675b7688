// Keeps large constants out of LLVM, which would copy each into its IR, its
// bitcode and its assembler. LLVM gets a placeholder instead, in a section that
// is named after a digest of the data. The data goes from the MLIR context
// straight into that section of the finished object.

#ifndef MP_DRIVER_LARGECONSTANTS_H
#define MP_DRIVER_LARGECONSTANTS_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::mp {

class LargeConstants {
public:
  /// Leaves placeholders in `module`, which is in the LLVM dialect.
  void takeFrom(ModuleOp module);
  /// For a module into which that of `other` has been linked.
  void add(const LargeConstants &other);

  /// Merges the placeholders of equal data. For an object it fills them with
  /// zeros, and for text with the data. Returns how many bytes they take.
  size_t prepare(llvm::Module &module, bool isObject) const;
  /// Replaces those zeros.
  void writeInto(std::string &object) const;

private:
  llvm::StringMap<StringRef> bySection;
};

} // namespace mlir::mp

#endif // MP_DRIVER_LARGECONSTANTS_H
