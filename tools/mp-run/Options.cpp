#include "Options.h"

#include "mp/Codegen/NVVM/Target.h"

using namespace mlir::mp;

void run::Options::parse(int argc, char **argv) {
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Compiles a function of an MLIR file and runs it\n",
          &llvm::errs()))
    exitWithFailure();
  // An unset shell variable must not turn the check off.
  if (checkAgainst.getNumOccurrences() > 0 && checkAgainst.empty())
    fail("--check-against needs the name of a file");
  if (!inputs.empty() && (seed.getNumOccurrences() > 0 || !shapes.empty()))
    fail(
        "--shape and --seed are for random inputs, and cannot go with --input");
  if (source == "-" && checkAgainst == "-")
    fail("only one file can come from stdin");
  if (bench && NVVMTarget::claims(target))
    fail("--bench would time the copies to the GPU and back: use a CPU target, "
         "or time the kernel from Python");
  if (noFma && !targetsInterpreter())
    fail("--no-fma is for --target reference; among CPUs, --target x86-64 has "
         "no fused multiply-add");
  if (!targetsInterpreter())
    return;
  if (checkRanges)
    fail("--check-ranges is for compiled code, so it cannot go with --target "
         "reference");
  if (bench)
    fail(
        "--bench times compiled code, so it cannot go with --target reference");
  if (check && checkAgainst.empty())
    fail("--check would compare --target reference with itself: choose a CPU, "
         "or use --check-against");
}
