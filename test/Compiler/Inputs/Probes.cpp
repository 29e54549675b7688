// Holds the table of unproven paths to what the self-check assumes of it.

#include "../../../lib/Compiler/SelfCheck/Paths.h"
#include "../../../lib/Compiler/SelfCheck/Probe.h"
#include "../../../lib/Compiler/SelfCheck/SelfCheck.h"
#include "mp/Compiler/Parse.h"

using namespace mlir;
using namespace mlir::mp;

int main() {
  DenseSet<const char *> probed;
  for (const UnprovenPath &path : getUnprovenPaths()) {
    auto parsed = ParsedSource::parse(path.getProbe(), {});
    if (!parsed)
      return 1;
    StringRef cpu = path.feature == "avxvnni" ? "alderlake" : "sapphirerapids";
    FailureOr<LoweredModule> lowered = lowerToLLVMDialect(
        parsed->getModule(), path.isolate(cpu), /*checkRanges=*/false);
    if (failed(lowered))
      return 1;
    llvm::outs() << path.name << " takes";
    for (const UnprovenPath *taken : getMembers(lowered->paths))
      llvm::outs() << " [" << taken->name << "]";
    llvm::outs() << "\n";

    if (!probed.insert(path.getProbe().data()).second)
      continue;
    // AMX would need permission.
    llvm::Expected<bool> matches =
        matchesPortableCode(path.getProbe(), "host:-amx-tile", "");
    if (!matches)
      llvm::outs() << "but " << toString(matches.takeError()) << "\n";
    else if (!*matches)
      llvm::outs() << "but its results differ\n";
  }

  // A probe fails to compile for a CPU that this one is not.
  CompileOptions options;
  options.diagnose = [](MpSeverity, const std::string &text) {
    llvm::outs() << text << "\n";
  };
  for (int program = 0; program < 2; ++program) {
    std::string target = "bdver2";
    if (!stepAside(PathSet{1} << (getUnprovenPaths().size() - 1), target,
                   options))
      return 1;
  }
}
