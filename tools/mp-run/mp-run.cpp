// Compiles one function of an MLIR file and runs it. See docs/mp-run.md.

#include "Inputs.h"
#include "Oracle.h"
#include "Outputs.h"
#include "mp/Driver/CommandLine.h"
#include "mp/Driver/Memory.h"

#include "llvm/Support/InitLLVM.h"

#include <csignal>

using namespace mlir;
using namespace mlir::mp::run;

/// Loads the file of `--check-against`, whose static sizes `program` takes on.
static Program loadCounterpart(Program &program, StringRef path) {
  StringRef name = program.function.getName();
  Program other = Program::load(path, name);
  program.signature.merge(
      other.signature,
      llvm::formatv("cannot check against @{0} of {1}: ", name, path).str());
  return other;
}

static Descriptors makeArguments(ArrayRef<Parameter> args,
                                 const Options &options) {
  auto values = options.inputs.empty()
                    ? drawInputs(args, options.shapes, options.seed)
                    : readInputs(args, options.inputs);
  Descriptors descriptors;
  for (auto [arg, value] : llvm::zip_equal(args, values))
    descriptors.appendValue(arg.type, value, arg.label);
  return descriptors;
}

static void printTiming(const Timing &timing) {
  llvm::outs() << llvm::formatv(
      "bench: median {0:f2} us, fastest {1:f2} us, {2} runs on {3}\n",
      timing.medianSeconds * 1e6, timing.minSeconds * 1e6, timing.numRuns,
      formatCount(timing.numThreads, "thread"));
}

static void printWarnings(const Execution &execution) {
  auto warn = []() -> raw_ostream & {
    return llvm::WithColor::warning(llvm::errs(), "mp-run");
  };
  if (int64_t count = execution.warnings[MP_WARNING_CLAMPED])
    warn() << "packing clamped " << formatCount(count, "weight")
           << " to the range of the storage type\n";
  if (int64_t count = execution.warnings[MP_WARNING_OFFSET])
    warn() << "repaired " << formatCount(count, "offset") << "\n";
  if (int64_t count = execution.warnings[MP_WARNING_INDEX])
    warn() << "took row 0 for " << formatCount(count, "lookup")
           << " outside the table\n";
}

static void execute(Program &program, const Program &oracle,
                    const Descriptors &args, const Options &options) {
  std::optional<Kernel> kernel;
  if (!options.targetsInterpreter())
    kernel = Kernel::compile(*program.source, program.function.getName().str(),
                             options);

  ArrayRef<Parameter> results = program.signature.results;
  std::optional<Execution> execution =
      kernel ? kernel->run(args, results) : interpret(program, args, options);
  if (!execution) {
    if (options.inputs.empty() &&
        usesDefaultSize(program.signature.args, options.shapes))
      llvm::WithColor::note(llvm::errs(), "mp-run")
          << "each dynamic size was taken to be " << kDefaultSize
          << "; choose others with one --shape for each argument\n";
    exitWithFailure();
  }
  printWarnings(*execution);

  SmallVector<SharedTensor> values = execution->results.getValues(results);
  if (options.outputs.empty())
    for (auto [result, value] : llvm::zip_equal(results, values))
      printResult(llvm::outs(), result, *value);
  if (options.checksResults())
    check(oracle, args, execution->results, options);
  if (options.bench && kernel)
    printTiming(kernel->time(args, execution->results));
  // Last, so that a run that fails writes nothing.
  writeOutputs(results, values, options.outputs);
}

int main(int argc, char **argv) {
  mp::exitWhenOutOfMemory("mp-run");
  llvm::InitLLVM init(argc, argv);
  // LLVM's handler would report a limit on the size of files as a crash.
  std::signal(SIGXFSZ, SIG_IGN);
  // Keeps the two streams in order where they go to one place.
  llvm::errs().tie(&llvm::outs());
  mp::removeUpstreamOptions();
  Options options;
  options.parse(argc, argv);

  Program program = Program::load(options.source, options.entry);
  std::optional<Program> counterpart;
  if (!options.checkAgainst.empty())
    counterpart = loadCounterpart(program, options.checkAgainst);
  const Program &oracle = counterpart ? *counterpart : program;
  if (options.checksResults())
    verifyCheckable(oracle);
  else if (!options.targetsInterpreter())
    program.dropBody();

  const Signature &signature = program.signature;
  if (!options.outputs.empty() &&
      options.outputs.size() != signature.results.size())
    fail("expected {0}, one for each result, but got {1}{2}",
         formatCount(signature.results.size(), "--output file"),
         options.outputs.size(), listTypes(signature.results));
  execute(program, oracle, makeArguments(signature.args, options), options);
  return EXIT_SUCCESS;
}
