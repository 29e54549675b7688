#include "mp/Driver/JIT/Compiler.h"

#include "../SelfCheck/SelfCheck.h"
#include "mp/Driver/Cache/Cache.h"
#include "mp/Driver/Emit.h"
#include "mp/Driver/Files.h"
#include "mp/Driver/Lower.h"
#include "mp/Driver/Memory.h"
#include "mp/Driver/Source/Parse.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <cstdlib>

using namespace mlir;
using namespace mlir::mp;

/// The path, without a suffix, of this compilation's files in $MP_DUMP_DIR, or
/// "" if none are wanted.
static std::string getDumpStem(const CompileOptions &options, StringRef key) {
  const char *directory = std::getenv("MP_DUMP_DIR");
  if (!directory || !directory[0])
    return "";
  StringRef name = options.sourceName == kUnnamedSource
                       ? "source"
                       : llvm::sys::path::stem(options.sourceName);
  return (Twine(directory) + "/" + name + "-" + key.take_front(8)).str();
}

namespace {
/// Takes one source to loaded code, for one target.
class Compilation {
public:
  Compilation(StringRef source, const CompileOptions &options,
              const Target &target)
      : source(source), options(options), target(target) {}

  MpStatus run(JitModule &module);

private:
  bool loadCached(JitModule &module);
  LogicalResult runStages();
  LogicalResult dump(const FailureOr<std::string> &contents, StringRef suffix);
  /// Asks the caller, until it has said yes.
  bool pollCancellation() {
    isCancelled = isCancelled || (options.isCancelled && options.isCancelled());
    return isCancelled;
  }

  StringRef source;
  const CompileOptions &options;
  const Target &target;
  std::string key = getCacheKey(source, options, target);
  std::string dumpStem = getDumpStem(options, key);
  MemoryCheck memory{options};
  CompiledObject object;
  bool isCancelled = false, sawError = false;
};
} // namespace

LogicalResult Compilation::dump(const FailureOr<std::string> &contents,
                                StringRef suffix) {
  std::string path = dumpStem + suffix.str();
  // The name has the key, so a file that is there already is this dump, or what
  // the user has made of it.
  if (failed(contents) || llvm::sys::fs::exists(path))
    return contents;
  std::error_code error =
      llvm::sys::fs::create_directories(llvm::sys::path::parent_path(path));
  if (!error)
    error = replaceFile(path, *contents);
  if (error)
    options.diagnose(MP_SEVERITY_WARNING, "warning: cannot write '" + path +
                                              "': " + error.message());
  return success();
}

LogicalResult Compilation::runStages() {
  CompileOptions recording = options;
  recording.diagnose = [&](MpSeverity severity, const std::string &text) {
    sawError |= severity == MP_SEVERITY_ERROR;
    object.messages.push_back({severity, text});
    options.diagnose(severity, text);
  };
  if (failed(memory.beforeParsing(source)))
    return failure();
  auto parsed = ParsedSource::parse(source, recording);
  if (!parsed)
    return failure();

  auto mayUse = [&](Operation *root) {
    return pollCancellation() ? failure() : memory.beforeUsing(root);
  };
  auto lowered = lowerToLLVMDialect(parsed->getModule(), options.target,
                                    options.checkRanges, mayUse);
  if (failed(lowered) || failed(mayUse(*lowered->module)))
    return failure();
  object.contracts =
      llvm::formatv("{0}", llvm::json::Value(lowered->contracts));
  object.paths = lowered->paths;
  if (!dumpStem.empty() && target.gpu)
    (void)dump(getPtx(*lowered->module).str(), ".ptx");

  auto generator = CodeGenerator::create(*lowered->module, target.cpu);
  if (failed(generator) || pollCancellation())
    return failure();
  auto emit = [&](OutputFormat format) {
    return (*generator)->emit(format, [&] { return pollCancellation(); });
  };
  if (!dumpStem.empty() && (failed(dump(emit(OutputFormat::LLVMIR), ".ll")) ||
                            failed(dump(emit(OutputFormat::Assembly), ".s"))))
    return failure();
  FailureOr<std::string> bytes = emit(OutputFormat::Object);
  if (failed(bytes))
    return failure();
  object.bytes = std::move(*bytes);
  return success();
}

bool Compilation::loadCached(JitModule &module) {
  std::optional<CompiledObject> cached =
      readCacheEntry(options.cacheDirectory, key);
  std::unique_ptr<LoadedObject> code;
  if (!cached || errorToBool(LoadedObject::load(cached->bytes).moveInto(code)))
    return false;
  for (const CompiledObject::Message &message : cached->messages)
    options.diagnose(message.severity, message.text);
  module = {std::move(code), std::move(cached->contracts), /*wasCached=*/true,
            cached->paths};
  return true;
}

MpStatus Compilation::run(JitModule &module) {
  bool hasCache = !options.cacheDirectory.empty();
  if (hasCache && dumpStem.empty()) {
    if (failed(memory.beforeLoading(
            getCacheEntrySize(options.cacheDirectory, key))))
      return MP_ERROR_MEMORY;
    if (loadCached(module))
      return MP_OK;
  }

  bool hasFailed = failed(runStages());
  if (isCancelled) {
    options.emitError("the compilation of " + options.sourceName +
                      " was cancelled");
    return MP_ERROR_CANCELLED;
  }
  // Upstream passes sometimes fail in silence, or go on after an error.
  if (hasFailed && !sawError && memory.getStatus() != MP_ERROR_MEMORY)
    options.emitError("cannot compile " + options.sourceName +
                      ": a pass failed without a message");
  if (hasFailed || sawError ||
      failed(memory.beforeLoading(object.bytes.size())))
    return memory.getStatus();

  auto code = LoadedObject::load(object.bytes);
  if (!code) {
    options.emitError(llvm::toString(code.takeError()));
    return MP_ERROR_COMPILE;
  }
  module = {std::move(*code), object.contracts, /*wasCached=*/false,
            object.paths};
  if (hasCache)
    writeCacheEntry(options.cacheDirectory, key, std::move(object));
  return MP_OK;
}

MpStatus mp::compileUnchecked(StringRef source, const CompileOptions &options,
                              JitModule &module) {
  llvm::Expected<Target> target = Target::get(options.target);
  if (!target) {
    options.emitError(llvm::toString(target.takeError()));
    return MP_ERROR_VALUE;
  }
  if (auto missing = target->cpu.getFeaturesMissingOnHost(); !missing.empty()) {
    options.emitError("this CPU cannot run code for target '" + options.target +
                      "': it lacks " + llvm::join(missing, ", "));
    return MP_ERROR_UNSUPPORTED;
  }

  return Compilation(source, options, *target).run(module);
}

MpStatus mp::compileAndLoad(StringRef source, const CompileOptions &options,
                            JitModule &module) {
  // Only the last attempt is heard.
  std::vector<CompiledObject::Message> messages;
  CompileOptions attempt = options;
  attempt.diagnose = [&](MpSeverity severity, const std::string &text) {
    messages.push_back({severity, text});
  };
  MpStatus status = compileUnchecked(source, attempt, module);
  while (status == MP_OK && stepAside(module.paths, attempt.target, options)) {
    messages.clear();
    status = compileUnchecked(source, attempt, module);
  }
  for (const CompiledObject::Message &message : messages)
    options.diagnose(message.severity, message.text);
  return status;
}
