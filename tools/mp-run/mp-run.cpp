// Compiles one function of an MLIR file and runs it. See docs/mp-run.md.

#include "Inputs.h"
#include "Oracle.h"
#include "Outputs.h"
#include "mp/Driver/Memory.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace mlir;
using namespace mlir::mp::run;

static void printError(Error error) {
  if (std::string message = toString(std::move(error)); !message.empty())
    llvm::WithColor::error(llvm::errs(), "mp-run") << message << '\n';
}

/// Loads the file of `--check-against`, whose static sizes `program` takes on.
static Expected<Program> loadCounterpart(Program &program, StringRef path) {
  StringRef name = program.function.getName();
  Expected<Program> other = Program::load(path, name);
  if (!other)
    return other;
  if (Error error = program.signature.merge(other->signature))
    return makeError("cannot check against @{0} of {1}: {2}", name, path,
                     toString(std::move(error)));
  return other;
}

static Expected<Descriptors> makeArguments(ArrayRef<Parameter> args,
                                           const Options &options) {
  auto values = options.inputs.empty()
                    ? drawInputs(args, options.shapes, options.seed)
                    : readInputs(args, options.inputs);
  if (!values)
    return values.takeError();
  Descriptors descriptors;
  for (auto [arg, value] : llvm::zip_equal(args, *values))
    if (Error error = descriptors.appendValue(arg.type, value))
      return makeError("{0}: {1}", arg.label, toString(std::move(error)));
  return descriptors;
}

static Error printTiming(const Kernel &kernel, const Descriptors &args,
                         const Descriptors &results) {
  Expected<Timing> timing = kernel.time(args, results);
  if (!timing)
    return timing.takeError();
  llvm::outs() << llvm::formatv(
      "bench: median {0:f2} us, fastest {1:f2} us, {2} runs on {3}\n",
      timing->medianSeconds * 1e6, timing->minSeconds * 1e6, timing->numRuns,
      formatCount(timing->numThreads, "thread"));
  return Error::success();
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

static Error execute(Program &program, const Program &oracle,
                     const Descriptors &args, const Options &options) {
  std::optional<Kernel> kernel;
  if (!options.targetsInterpreter())
    if (Error error = Kernel::compile(*program.source,
                                      program.function.getName().str(), options)
                          .moveInto(kernel))
      return error;

  ArrayRef<Parameter> results = program.signature.results;
  Expected<Execution> execution =
      kernel ? kernel->run(args, results) : interpret(program, args, options);
  if (!execution) {
    printError(execution.takeError());
    if (options.inputs.empty() &&
        usesDefaultSize(program.signature.args, options.shapes))
      llvm::WithColor::note(llvm::errs(), "mp-run")
          << "each dynamic size was taken to be " << kDefaultSize
          << "; choose others with one --shape for each argument\n";
    return makeReportedError();
  }
  printWarnings(*execution);

  auto values = execution->results.getValues(results);
  if (!values)
    return values.takeError();
  if (options.outputs.empty())
    for (auto [result, value] : llvm::zip_equal(results, *values))
      printResult(llvm::outs(), result, *value);
  if (options.check)
    if (Error error = check(oracle, args, execution->results, options))
      return error;
  if (options.bench && kernel)
    if (Error error = printTiming(*kernel, args, execution->results))
      return error;
  // Last, so that a run that fails writes nothing.
  return writeOutputs(results, *values, options.outputs);
}

static Error runTool(int argc, char **argv) {
  Expected<Options> options = Options::parse(argc, argv);
  if (!options)
    return options.takeError();
  Expected<Program> program = Program::load(options->source, options->entry);
  if (!program)
    return program.takeError();

  std::optional<Program> counterpart;
  if (!options->checkAgainst.empty())
    if (Error error = loadCounterpart(*program, options->checkAgainst)
                          .moveInto(counterpart))
      return error;
  const Program &oracle = counterpart ? *counterpart : *program;
  if (options->check)
    if (Error error = verifyCheckable(oracle))
      return error;
  if (!options->check && !options->targetsInterpreter())
    if (Error error = program->dropBody())
      return error;

  const Signature &signature = program->signature;
  if (!options->outputs.empty() &&
      options->outputs.size() != signature.results.size())
    return makeError("expected {0}, one for each result, but got {1}{2}",
                     formatCount(signature.results.size(), "--output file"),
                     options->outputs.size(), listTypes(signature.results));
  Expected<Descriptors> args = makeArguments(signature.args, *options);
  if (!args)
    return args.takeError();
  return execute(*program, oracle, *args, *options);
}

int main(int argc, char **argv) {
  mp::exitWhenOutOfMemory("mp-run");
  llvm::InitLLVM init(argc, argv);
  // LLVM's handler would report a limit on the size of files as a crash.
  std::signal(SIGXFSZ, SIG_IGN);
  // Keeps the two streams in order where they go to one place.
  llvm::errs().tie(&llvm::outs());
  Error error = runTool(argc, argv);
  if (!error)
    return EXIT_SUCCESS;
  printError(std::move(error));
  return EXIT_FAILURE;
}
