#include "Probes.h"

#include "../SelfCheck/Probe.h"
#include "Library.h"
#include "mp/Driver/Emit.h"
#include "mp/Driver/Source/Parse.h"

using namespace mlir;
using namespace mlir::mp;

llvm::Expected<aot::Probe> aot::addProbe(llvm::Module &library,
                                         const UnprovenPath &path,
                                         StringRef target,
                                         StringRef cacheDirectory) {
  Probe probe{path.describeDifference()};
  if (llvm::Error error = getPortableDigest(path.getProbe(), cacheDirectory)
                              .moveInto(probe.digest))
    return error;

  std::string problem;
  auto parsed = ParsedSource::parse(path.getProbe(), getProbeOptions(problem));
  if (!parsed)
    return failedToCompile(problem);
  FailureOr<LoweredModule> lowered =
      lowerToLLVMDialect(parsed->getModule(), target, /*checkRanges=*/false);
  if (failed(lowered))
    return failedToCompile(problem);
  auto generator = CodeGenerator::create(
      *lowered->module, llvm::cantFail(X86Target::get(target)));
  if (failed(generator))
    return failedToCompile(problem);
  if (llvm::Error error = addKernels(library, (*generator)->getModule(),
                                     (target + "_probe").str())
                              .moveInto(probe.table))
    return error;
  return probe;
}
