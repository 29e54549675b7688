// Holds the table of unproven paths to what the self-check assumes of it.

#include "../../../lib/Compiler/SelfCheck/Paths.h"
#include "../../../lib/Compiler/SelfCheck/Probe.h"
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
    if (llvm::Error error = runProbe(path.getProbe(), "host:-amx-tile", ""))
      llvm::outs() << "but " << toString(std::move(error)) << "\n";
  }
}
