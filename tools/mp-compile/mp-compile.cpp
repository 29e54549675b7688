// Compiles an MLIR file to a library for programs that have no MLIR.

#include "mp/Driver/AOT/Aot.h"
#include "mp/Driver/CommandLine.h"
#include "mp/Driver/Files.h"
#include "mp/Driver/Memory.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mlir::mp;

namespace {
struct Flags {
  cl::opt<std::string> source{cl::Positional, cl::Required,
                              cl::desc("<in.mlir, or - for stdin>")};
  cl::opt<std::string> output{
      "o", cl::Required, cl::value_desc("out.{o,a,so,s,ll,ptx}"),
      cl::desc("Where the code goes; the suffix gives its kind")};
  cl::opt<std::string> header{"header", cl::value_desc("out.h"),
                              cl::desc("Where the C header goes")};
  cl::opt<std::string> report{
      "report", cl::value_desc("out.json"),
      cl::desc("Where a report of signatures and schedules goes")};
  cl::list<std::string> targets{
      "target", cl::CommaSeparated, cl::value_desc("T"),
      cl::desc("host (default), an LLVM x86 CPU name such as x86-64-v3, or an "
               "NVIDIA chip such as sm_90; of several CPUs, the library runs "
               "the best that its CPU can")};
  cl::opt<std::string> prefix{
      "prefix", cl::value_desc("name"),
      cl::desc("What each symbol starts with (default: the source's stem)")};
  cl::opt<bool> singleThreaded{"single-threaded",
                               cl::desc("Never look for OpenMP")};
  cl::opt<bool> checkRanges{
      "check-ranges",
      cl::desc("Make each call check the ranges that arguments declare")};
};
} // namespace

static Expected<AotFormat> getFormat(StringRef path) {
  auto format =
      StringSwitch<std::optional<AotFormat>>(sys::path::extension(path))
          .Case(".o", AotFormat::Object)
          .Case(".a", AotFormat::Archive)
          .Case(".so", AotFormat::SharedLibrary)
          .Case(".s", AotFormat::Assembly)
          .Case(".ll", AotFormat::LLVMIR)
          .Case(".ptx", AotFormat::Ptx)
          .Default(std::nullopt);
  if (!format)
    return createStringError(
        "-o must end in .o, .a, .so, .s, .ll or .ptx, but is '" + path + "'");
  return *format;
}

static Error checkFlags(const Flags &flags) {
  // An unset shell variable must not pass for a flag that was left out.
  for (const auto *flag : {&flags.header, &flags.report, &flags.prefix})
    if (flag->getNumOccurrences() > 0 && flag->empty())
      return createStringError("--" + flag->ArgStr + " needs a value");
  for (const auto *flag : {&flags.output, &flags.header, &flags.report})
    if (flags.source != "-" && sys::fs::equivalent(*flag, flags.source))
      return createStringError(*flag + " is the source, which would be lost");
  return Error::success();
}

static Error write(const Flags &flags, const AotOutput &output) {
  std::vector<FileToWrite> files;
  auto add = [&](const std::string &path, const char *label, StringRef bytes) {
    if (!path.empty())
      files.push_back({path, label, [bytes](raw_ostream &os) { os << bytes; }});
  };
  add(flags.output, "the code", output.code);
  add(flags.header, "the header", output.header);
  add(flags.report, "the report", output.report);
  return writeFiles(files);
}

int main(int argc, char **argv) {
  exitWhenOutOfMemory("mp-compile");
  InitLLVM llvm(argc, argv);
  removeUpstreamOptions();
  Flags flags;
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Compiles the public functions of an MLIR file\n",
          &errs()))
    return 1;

  ExitOnError check("mp-compile: error: ");
  check(checkFlags(flags));
  AotOptions aotOptions{.format = check(getFormat(flags.output)),
                        .targets = flags.targets,
                        .prefix = flags.prefix,
                        .singleThreaded = flags.singleThreaded};
  std::unique_ptr<MemoryBuffer> source = check(readSource(flags.source));
  CompileOptions options;
  options.sourceName = source->getBufferIdentifier();
  options.isSourceTerminated = true;
  options.checkRanges = flags.checkRanges;
  std::optional<AotOutput> output =
      compileAheadOfTime(source->getBuffer(), options, aotOptions);
  if (!output)
    return 1;
  check(write(flags, *output));
  return 0;
}
