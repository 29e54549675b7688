// A compiled module, with what the interpreter needs to check its kernels.

#ifndef MP_PYTHON_MODULE_H
#define MP_PYTHON_MODULE_H

#include "Support/Errors.h"

#include "mp-c/Compiler.h"

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace mp::python {

class Module {
public:
  /// Compiles without the GIL. Raises the errors and issues the warnings.
  /// `text` is a str or bytes.
  Module(const nb::object &text, std::string target,
         std::optional<std::string> sourceName, bool checkRanges);

  /// Loads a library that mp-compile made.
  explicit Module(const char *path);

  /// Raises what the verifier finds in `source`, as TypeError or ValueError.
  static void explain(const std::string &source);

  static void keepForEver(const std::shared_ptr<const Module> &module);

  std::span<const MpKernel *const> getKernels() const;
  std::vector<std::string> getRemarks() const;
  /// JSON, or null for a library that this CPU cannot run.
  const char *findContract(const MpKernel &kernel) const;
  /// Whether it came from a library, which has a runtime of its own.
  bool wasLoaded() const { return target.empty(); }

  /// Raises AssertionError unless the interpreter agrees with `results`.
  void check(const MpKernel &kernel, const MpTensor *args,
             const MpTensor *results) const;

private:
  struct Diagnostics;
  MpCompileOptions getOptions(Diagnostics &diagnostics) const;

  /// Owns `source`, which is not copied, since it may hold large constants.
  nb::object text;
  std::string_view source;
  std::string target;
  std::optional<std::string> sourceName;
  bool checkRanges = false;
  std::unique_ptr<MpModule, void (*)(MpModule *)> module{nullptr,
                                                         mpModuleDestroy};
};

} // namespace mp::python

#endif // MP_PYTHON_MODULE_H
