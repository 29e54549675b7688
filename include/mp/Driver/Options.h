// What a compilation is asked to do, and how it answers.

#ifndef MP_DRIVER_OPTIONS_H
#define MP_DRIVER_OPTIONS_H

#include "mp-c/Compiler.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"

#include <functional>
#include <optional>
#include <string>

namespace mlir::mp {

/// Takes each diagnostic as finished text: UTF-8 of bounded length, with its
/// location and its notes, and without a final newline.
using DiagnosticSink = std::function<void(MpSeverity, const std::string &)>;

/// Prints errors and warnings to stderr.
void printDiagnostic(MpSeverity severity, const std::string &message);

/// The name of a source that was given none.
inline constexpr llvm::StringLiteral kUnnamedSource = "<source>";

/// $MP_CACHE_DIR, else $XDG_CACHE_HOME/mp, else ~/.cache/mp, else "".
std::string getDefaultCacheDirectory();

struct CompileOptions {
  /// Fills in the defaults of the C API's options, which may be null or of
  /// another version. Diagnoses and refuses those that it cannot honor.
  static std::optional<CompileOptions> get(const MpCompileOptions *options);

  /// Diagnoses an error that has no place in the source.
  void emitError(const llvm::Twine &message) const;

  std::string target = "host";
  std::string sourceName = kUnnamedSource.str();
  /// What diagnostics put before the name, and compiled code leaves out.
  std::string sourceFolder;
  /// Empty for no cache.
  std::string cacheDirectory = getDefaultCacheDirectory();
  DiagnosticSink diagnose = printDiagnostic;
  /// Whether each call checks the ranges that arguments declare.
  bool checkRanges = false;
  /// Whether a NUL follows the source, so that text can be parsed in place.
  bool isSourceTerminated = false;
  /// Whether the caller wants the compilation to end. May be null.
  std::function<bool()> isCancelled;
};

} // namespace mlir::mp

#endif // MP_DRIVER_OPTIONS_H
