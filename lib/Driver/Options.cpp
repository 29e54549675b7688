#include "mp/Driver/Options.h"

#include "Diagnostics.h"
#include "mp/Driver/ForkGuard.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/Path.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace mlir;
using namespace mlir::mp;

void mp::printDiagnostic(MpSeverity severity, const std::string &message) {
  // Not llvm::errs(), which ends the process at exit if a write has failed.
  if (severity != MP_SEVERITY_REMARK)
    std::fprintf(stderr, "%s\n", message.c_str());
}

std::string mp::getDefaultCacheDirectory() {
  if (const char *directory = std::getenv("MP_CACHE_DIR"))
    return directory;
  // The XDG specification says to ignore an empty or relative path.
  const char *xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg && llvm::sys::path::is_absolute(xdg))
    return std::string(xdg) + "/mp";
  llvm::SmallString<128> home;
  if (!llvm::sys::path::home_directory(home) || home.empty())
    return "";
  return (home + "/.cache/mp").str();
}

void CompileOptions::emitError(const llvm::Twine &message) const {
  diagnose(MP_SEVERITY_ERROR, "error: " + abridge(message.str()));
}

std::optional<CompileOptions>
CompileOptions::get(const MpCompileOptions *options) {
  CompileOptions result;
  if (!options)
    return result;

  // Options that claim to be larger were never initialized.
  constexpr size_t kMaxSize = 4096;
  size_t size = options->size;
  if (size == 0 || size % alignof(MpCompileOptions) != 0 || size > kMaxSize) {
    result.emitError("the size of the compile options must be "
                     "sizeof(MpCompileOptions), but is " +
                     llvm::Twine(size));
    return std::nullopt;
  }
  MpCompileOptions known = {};
  std::memcpy(&known, options, std::min(size, sizeof(known)));

  if (known.target)
    result.target = known.target;
  if (known.source_name && known.source_name[0])
    result.sourceName = known.source_name;
  if (known.cache_dir)
    result.cacheDirectory = known.cache_dir;
  result.checkRanges = known.check_ranges != 0;
  result.isSourceTerminated = known.source_is_terminated != 0;
  if (known.diagnose)
    result.diagnose = [known](MpSeverity severity, const std::string &text) {
      ForkGuard suspended(/*blocksForks=*/false);
      known.diagnose(known.user, severity, text.c_str());
    };
  if (known.is_cancelled)
    result.isCancelled = [known] {
      ForkGuard suspended(/*blocksForks=*/false);
      return known.is_cancelled(known.user) != 0;
    };

  llvm::StringRef bytes(reinterpret_cast<const char *>(options), size);
  size_t unknown = bytes.find_first_not_of('\0', sizeof(known));
  if (unknown != llvm::StringRef::npos) {
    result.emitError("the compile options set a field at byte " +
                     llvm::Twine(unknown) +
                     ", but this library knows only the first " +
                     llvm::Twine(sizeof(known)));
    return std::nullopt;
  }
  return result;
}
