#include "Probe.h"

#include "mp/Driver/JIT/Compiler.h"
#include "mp/Runtime/Core/Probe.h"

using namespace llvm;
using namespace mlir::mp;

namespace {
struct Outcome {
  MpStatus status = MP_OK;
  uint64_t digest = 0;
  MpReport report = {};
};
} // namespace

CompileOptions mlir::mp::getProbeOptions(std::string &problem) {
  CompileOptions options;
  options.sourceName = "self-check";
  options.diagnose = [&](MpSeverity severity, const std::string &text) {
    if (severity == MP_SEVERITY_ERROR)
      problem = text;
  };
  return options;
}

Error mlir::mp::failedToCompile(StringRef problem) {
  return createStringError("its check failed to compile: " + problem);
}

static Expected<Outcome> run(StringRef source, StringRef target,
                             StringRef cacheDirectory) {
  std::string problem;
  CompileOptions options = getProbeOptions(problem);
  options.target = target;
  options.cacheDirectory = cacheDirectory;
  JitModule module;
  if (compileUnchecked(source, options, module) != MP_OK)
    return failedToCompile(problem);
  Outcome outcome;
  outcome.status = ::mp::runtime::runProbe(module.code->getKernels(),
                                           outcome.digest, &outcome.report);
  if (outcome.status == MP_ERROR_MEMORY)
    return createStringError("there is no memory for its check");
  return outcome;
}

Expected<uint64_t> mlir::mp::getPortableDigest(StringRef source,
                                               StringRef cacheDirectory) {
  Expected<Outcome> outcome = run(source, "x86-64", cacheDirectory);
  if (!outcome)
    return outcome.takeError();
  if (outcome->status != MP_OK)
    return createStringError(Twine("its check failed to run: ") +
                             outcome->report.message);
  return outcome->digest;
}

Expected<bool> mlir::mp::matchesPortableCode(StringRef source, StringRef target,
                                             StringRef cacheDirectory) {
  Expected<uint64_t> expected = getPortableDigest(source, cacheDirectory);
  if (!expected)
    return expected.takeError();
  Expected<Outcome> found = run(source, target, cacheDirectory);
  if (!found)
    return found.takeError();
  return found->status == MP_OK && found->digest == *expected;
}
