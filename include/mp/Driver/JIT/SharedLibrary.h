// Opens a shared library that `compileAheadOfTime` made.

#ifndef MP_DRIVER_JIT_SHAREDLIBRARY_H
#define MP_DRIVER_JIT_SHAREDLIBRARY_H

#include "mp-c/Kernel.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <vector>

namespace mlir::mp {

/// What follows a library's prefix in the name of its `MpKernelTable`, of the
/// function that names its target, and of its contracts.
inline constexpr llvm::StringLiteral kTableSuffix = "_mp_kernels",
                                     kTargetSuffix = "_mp_target",
                                     kContractsSuffix = "_mp_contracts";

class SharedLibrary {
public:
  /// An error of the file system has its `std::errc`.
  static llvm::Expected<std::unique_ptr<SharedLibrary>>
  open(llvm::StringRef path);
  SharedLibrary(const SharedLibrary &) = delete;
  SharedLibrary &operator=(const SharedLibrary &) = delete;
  ~SharedLibrary();

  /// Those of all objects that were linked into the library.
  const MpKernelTable &getKernels() const { return table; }

  struct Contracts {
    /// The one that runs here.
    llvm::StringRef target;
    /// Has an array of contracts for each target.
    llvm::StringRef json;
  };
  /// Of each of those objects that can run here.
  std::vector<Contracts> getContracts() const;

private:
  SharedLibrary() = default;

  void *handle = nullptr;
  std::vector<std::string> prefixes;
  std::vector<const MpKernel *> kernels;
  MpKernelTable table = {};
};

} // namespace mlir::mp

#endif // MP_DRIVER_JIT_SHAREDLIBRARY_H
