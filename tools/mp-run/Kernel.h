// A compiled function, driven through the C API as any client would.

#ifndef MP_TOOLS_RUN_KERNEL_H
#define MP_TOOLS_RUN_KERNEL_H

#include "Options.h"
#include "Signature.h"
#include "mp-c/Compiler.h"

#include "llvm/Support/MemoryBufferRef.h"

namespace mlir::mp::run {

/// The descriptors of a call's arguments or results, and their memory.
struct Descriptors {
  SmallVector<SharedTensor> parts;
  SmallVector<MpTensor> descriptors;

  void appendPart(SharedTensor part);
  void appendValue(Type type, SharedTensor value, StringRef label);
  SmallVector<SharedTensor> getValues(ArrayRef<Parameter> parameters) const;
};

/// What running a function gave.
struct Execution {
  Descriptors results;
  std::array<int64_t, MP_MAX_WARNINGS> warnings = {};
};

struct Timing {
  double medianSeconds, minSeconds;
  size_t numRuns;
  int64_t numThreads;
};

class Kernel {
public:
  /// Prints all diagnostics to stderr.
  static Kernel compile(llvm::MemoryBufferRef source, const std::string &name,
                        const Options &flags);

  /// Runs on a copy of the state, which ends the execution's results. Returns
  /// nothing after an error that other sizes might avoid.
  std::optional<Execution> run(const Descriptors &args,
                               ArrayRef<Parameter> results) const;

  /// Repeats a call that has succeeded, with its workspace at hand. State
  /// goes on changing in a copy.
  Timing time(const Descriptors &args, const Descriptors &results) const;

private:
  Kernel() = default;

  MpContext makeContext(MpReport &report) const;
  Descriptors copyState(const Descriptors &args) const;

  std::unique_ptr<MpModule, decltype(&mpModuleDestroy)> module{nullptr,
                                                               mpModuleDestroy};
  const MpKernel *kernel = nullptr;
  int64_t numThreads = 0;
};

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_KERNEL_H
