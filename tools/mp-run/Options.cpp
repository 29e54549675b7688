#include "Options.h"

#include "mp/Codegen/NVVM/Target.h"

#include "Inputs.h"
#include "mp/Driver/CommandLine.h"

#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace mlir::mp::run;
namespace cl = llvm::cl;

static Error checkConsistency(const Options &options, bool hasSeed) {
  if (!options.inputs.empty() && (hasSeed || !options.shapes.empty()))
    return makeError("--shape and --seed are for random inputs, and cannot go "
                     "with --input");
  if (options.source == "-" && options.checkAgainst == "-")
    return makeError("only one file can come from stdin");
  if (options.bench && mlir::mp::NVVMTarget::claims(options.target))
    return makeError("--bench would time the copies to the GPU and back: use "
                     "a CPU target, or time the kernel from Python");
  if (!options.targetsInterpreter())
    return options.noFma
               ? makeError("--no-fma is for --target reference; among CPUs, "
                           "--target x86-64 has no fused multiply-add")
               : Error::success();
  if (options.checkRanges)
    return makeError(
        "--check-ranges is for compiled code, so it cannot go with "
        "--target reference");
  if (options.bench)
    return makeError("--bench times compiled code, so it cannot go with "
                     "--target reference");
  if (options.check && options.checkAgainst.empty())
    return makeError("--check would compare --target reference with itself: "
                     "choose a CPU, or use --check-against");
  return Error::success();
}

Expected<Options> Options::parse(int argc, char **argv) {
  removeUpstreamOptions();
  static cl::opt<std::string> source(cl::Positional, cl::Required,
                                     cl::desc("<in.mlir, or - for stdin>"));
  static cl::opt<std::string> entry(
      "entry", cl::value_desc("name"),
      cl::desc("The function to run (default: the only public one)"));
  static cl::list<std::string> inputs(
      "input", cl::value_desc("a.npy"),
      cl::desc("The next argument (default: random values)"));
  static cl::list<std::string> outputs(
      "output", cl::value_desc("c.npy"),
      cl::desc("Where the next result goes (default: it is printed)"));
  static const std::string shapeHelp =
      llvm::formatv("The shape of the next random argument; _ or none makes "
                    "each dynamic size {0}",
                    kDefaultSize);
  static cl::list<std::string> shapes("shape", cl::value_desc("4x768"),
                                      cl::desc(shapeHelp));
  static cl::opt<uint64_t> seed(
      "seed", cl::value_desc("N"),
      cl::desc("The seed of random arguments (default: 0)"));
  static cl::opt<std::string> target(
      "target", cl::init("host"), cl::value_desc("T"),
      cl::desc("host (default), an LLVM x86 CPU name such as x86-64-v3, an "
               "NVIDIA chip such as sm_80, or reference for the interpreter"));
  static cl::opt<unsigned> threads(
      "threads", cl::value_desc("N"),
      cl::desc("How many threads to use (default, or 0: OpenMP's count)"));
  static cl::opt<bool> check(
      "check", cl::desc("Compare the results with the interpreter's"));
  static cl::opt<std::string> checkAgainst(
      "check-against", cl::value_desc("other.mlir"),
      cl::desc("As --check, but interpret that file's function of this name"));
  static cl::opt<bool> checkRanges(
      "check-ranges", cl::desc("Check the ranges that arguments declare"));
  static cl::opt<bool> bench("bench", cl::desc("Time the kernel"));
  static cl::opt<bool> noFma(
      "no-fma", cl::desc("With --target reference, round each product"));
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Compiles a function of an MLIR file and runs it\n",
          &llvm::errs()))
    return makeReportedError();

  // An unset shell variable must not turn the check off.
  if (checkAgainst.getNumOccurrences() > 0 && checkAgainst.empty())
    return makeError("--check-against needs the name of a file");
  Options options{.source = source,
                  .entry = entry,
                  .target = target,
                  .inputs = inputs,
                  .outputs = outputs,
                  .shapes = shapes,
                  .seed = seed,
                  .numThreads = threads,
                  .check = check || !checkAgainst.empty(),
                  .checkAgainst = checkAgainst,
                  .checkRanges = checkRanges,
                  .bench = bench,
                  .noFma = noFma};
  if (Error error = checkConsistency(options, seed.getNumOccurrences() > 0))
    return error;
  return options;
}
