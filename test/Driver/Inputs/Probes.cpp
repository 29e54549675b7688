// Holds the table of unproven paths to what the self-check assumes of it.

#include "../../../lib/Driver/SelfCheck/Paths.h"
#include "../../../lib/Driver/SelfCheck/Probe.h"
#include "../../../lib/Driver/SelfCheck/SelfCheck.h"
#include "mp/Driver/Source/Parse.h"

using namespace mlir;
using namespace mlir::mp;

/// A probe fails to compile for a CPU that this one is not. It takes a machine
/// with AMX, or the simulator, to get that far.
static int failTwice() {
  CompileOptions options;
  options.diagnose = [](MpSeverity, const std::string &text) {
    llvm::outs() << text << "\n";
  };
  for (int program = 0; program < 2; ++program) {
    std::string target = "bdver2";
    if (!stepAside(PathSet{1}, target, options))
      return 1;
  }
  return 0;
}

int main(int argc, char **argv) {
  if (argc > 1 && StringRef(argv[1]) == "--fail-twice")
    return failTwice();
  for (const UnprovenPath &path : getUnprovenPaths()) {
    auto parsed = ParsedSource::parse(path.getProbe(), {});
    if (!parsed)
      return 1;
    FailureOr<LoweredModule> lowered = lowerToLLVMDialect(
        parsed->getModule(), "sapphirerapids", /*checkRanges=*/false);
    if (failed(lowered))
      return 1;
    llvm::outs() << path.name << " takes";
    for (const UnprovenPath *taken : getMembers(lowered->paths))
      llvm::outs() << " [" << taken->name << "]";
    llvm::outs() << "\n";

    // AMX would need permission.
    llvm::Expected<bool> matches =
        matchesPortableCode(path.getProbe(), "host:-amx-tile", "");
    if (!matches)
      llvm::outs() << "but " << toString(matches.takeError()) << "\n";
    else if (!*matches)
      llvm::outs() << "but its results differ\n";
  }
}
