#include "mp/Driver/JIT/Compiler.h"

#include "../Cancellation.h"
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

/// The name has the key, so a file that is there already is this dump, or what
/// the user has made of it.
static std::error_code writeFile(const std::string &path, StringRef contents) {
  if (llvm::sys::fs::exists(path))
    return {};
  std::error_code error =
      llvm::sys::fs::create_directories(llvm::sys::path::parent_path(path));
  return error ? error : replaceFile(path, contents);
}

static LogicalResult dump(const FailureOr<std::string> &contents,
                          const std::string &path,
                          const CompileOptions &options) {
  if (failed(contents))
    return failure();
  if (std::error_code error = writeFile(path, *contents))
    options.diagnose(MP_SEVERITY_WARNING, "warning: cannot write '" + path +
                                              "': " + error.message());
  return success();
}

static FailureOr<CompiledObject>
compile(StringRef source, const CompileOptions &options, const Target &target,
        const std::string &dumpStem, MemoryCheck &memory,
        Cancellation &cancellation) {
  CompiledObject object;
  bool sawError = false;
  CompileOptions recording = options;
  recording.diagnose = [&](MpSeverity severity, const std::string &text) {
    sawError |= severity == MP_SEVERITY_ERROR;
    object.messages.push_back({severity, text});
    options.diagnose(severity, text);
  };
  auto runStages = [&]() -> FailureOr<std::string> {
    if (failed(memory.beforeParsing(source)))
      return failure();
    auto parsed = ParsedSource::parse(source, recording);
    if (!parsed)
      return failure();
    auto lowered = lowerToLLVMDialect(
        parsed->getModule(), options.target, options.checkRanges,
        cancellation.beforePasses(memory.beforePasses()));
    if (failed(lowered) || cancellation.poll() ||
        failed(memory.beforeUsing(*lowered->module)))
      return failure();
    object.contracts =
        llvm::formatv("{0}", llvm::json::Value(lowered->contracts));
    object.paths = lowered->paths;
    ModuleOp module = *lowered->module;
    if (!dumpStem.empty() && target.gpu)
      (void)dump(getPtx(module).str(), dumpStem + ".ptx", options);
    auto generator = CodeGenerator::create(module, target.cpu);
    if (failed(generator) || cancellation.poll())
      return failure();
    auto emit = [&](OutputFormat format) {
      return (*generator)->emit(format, [&] { return cancellation.poll(); });
    };
    if (!dumpStem.empty() &&
        (failed(dump(emit(OutputFormat::LLVMIR), dumpStem + ".ll", options)) ||
         failed(dump(emit(OutputFormat::Assembly), dumpStem + ".s", options))))
      return failure();
    return emit(OutputFormat::Object);
  };

  // Upstream passes sometimes fail in silence, or go on after an error.
  FailureOr<std::string> bytes = runStages();
  if (cancellation.hasHappened())
    return failure();
  if (failed(bytes) && !sawError && memory.getStatus() != MP_ERROR_MEMORY)
    options.emitError("cannot compile " + options.sourceName +
                      ": a pass failed without a message");
  if (failed(bytes) || sawError)
    return failure();
  object.bytes = std::move(*bytes);
  return object;
}

static std::optional<JitModule> loadCached(const CompileOptions &options,
                                           StringRef key) {
  std::optional<CompiledObject> object =
      readCacheEntry(options.cacheDirectory, key);
  if (!object)
    return std::nullopt;
  auto code = LoadedObject::load(object->bytes);
  if (!code) {
    llvm::consumeError(code.takeError());
    return std::nullopt;
  }
  for (const CompiledObject::Message &message : object->messages)
    options.diagnose(message.severity, message.text);
  return JitModule{std::move(*code), std::move(object->contracts),
                   /*wasCached=*/true, object->paths};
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

  std::string key = getCacheKey(source, options, *target);
  std::string dumpStem = getDumpStem(options, key);
  bool hasCache = !options.cacheDirectory.empty();
  MemoryCheck memory(options);
  if (hasCache && dumpStem.empty()) {
    if (failed(memory.beforeLoading(
            getCacheEntrySize(options.cacheDirectory, key))))
      return MP_ERROR_MEMORY;
    if (std::optional<JitModule> cached = loadCached(options, key)) {
      module = std::move(*cached);
      return MP_OK;
    }
  }

  Cancellation cancellation(options);
  FailureOr<CompiledObject> object =
      compile(source, options, *target, dumpStem, memory, cancellation);
  if (cancellation.hasHappened()) {
    options.emitError("the compilation of " + options.sourceName +
                      " was cancelled");
    return MP_ERROR_CANCELLED;
  }
  if (failed(object) || failed(memory.beforeLoading(object->bytes.size())))
    return memory.getStatus();
  auto code = LoadedObject::load(object->bytes);
  if (!code) {
    options.emitError(llvm::toString(code.takeError()));
    return MP_ERROR_COMPILE;
  }
  module = {std::move(*code), object->contracts, /*wasCached=*/false,
            object->paths};
  if (hasCache)
    writeCacheEntry(options.cacheDirectory, key, std::move(*object));
  return MP_OK;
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
