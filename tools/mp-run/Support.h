// What all parts of mp-run use.

#ifndef MP_TOOLS_RUN_SUPPORT_H
#define MP_TOOLS_RUN_SUPPORT_H

#include "mp/Reference/Tensor.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

namespace mlir::mp::run {

using llvm::Error;
using llvm::Expected;
using reference::SharedTensor;
using reference::Tensor;
using reference::TensorPattern;

template <typename... Args>
Error makeError(const char *format, Args &&...args) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Args>(args)...));
}

/// Ends the tool after a diagnostic that needs no more words. It runs no static
/// destructors, as the threads of the interpreter may still live.
[[noreturn]] inline void exitWithFailure() {
  llvm::outs().flush();
  std::_Exit(EXIT_FAILURE);
}

inline raw_ostream &printError() {
  return llvm::WithColor::error(llvm::errs(), "mp-run");
}

template <typename... Args>
[[noreturn]] void fail(const char *format, Args &&...args) {
  printError() << llvm::formatv(format, std::forward<Args>(args)...) << '\n';
  exitWithFailure();
}

/// Takes the value, or fails with `context` before the error's message.
template <typename T>
T orFail(Expected<T> value, const Twine &context = "") {
  if (!value)
    fail("{0}{1}", context, toString(value.takeError()));
  return std::move(*value);
}

/// Spells `1 file` or `2 files`.
inline std::string formatCount(size_t count, StringRef noun) {
  return llvm::formatv("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_SUPPORT_H
