// The command line, which docs/mp-run.md describes.

#ifndef MP_TOOLS_RUN_OPTIONS_H
#define MP_TOOLS_RUN_OPTIONS_H

#include "Inputs.h"

#include "llvm/Support/CommandLine.h"

namespace mlir::mp::run {

namespace cl = llvm::cl;

struct Options {
  /// Exits after `--help`, and refuses options that contradict each other.
  void parse(int argc, char **argv);

  bool targetsInterpreter() const { return target == "reference"; }
  bool checksResults() const { return check || !checkAgainst.empty(); }

  cl::opt<std::string> source{cl::Positional, cl::Required,
                              cl::desc("<in.mlir, or - for stdin>")};
  cl::opt<std::string> entry{
      "entry", cl::value_desc("name"),
      cl::desc("The function to run (default: the only public one)")};
  cl::list<std::string> inputs{
      "input", cl::value_desc("a.npy"),
      cl::desc("The next argument (default: random values)")};
  cl::list<std::string> outputs{
      "output", cl::value_desc("c.npy"),
      cl::desc("Where the next result goes (default: it is printed)")};
  std::string shapeHelp =
      llvm::formatv("The shape of the next random argument; _ or none makes "
                    "each dynamic size {0}",
                    kDefaultSize);
  cl::list<std::string> shapes{"shape", cl::value_desc("4x768"),
                               cl::desc(shapeHelp)};
  cl::opt<uint64_t> seed{"seed", cl::value_desc("N"),
                         cl::desc("The seed of random arguments (default: 0)")};
  cl::opt<std::string> target{
      "target", cl::init("host"), cl::value_desc("T"),
      cl::desc("host (default), an LLVM x86 CPU name such as x86-64-v3, an "
               "NVIDIA chip such as sm_80, or reference for the interpreter")};
  cl::opt<unsigned> numThreads{
      "threads", cl::value_desc("N"),
      cl::desc("How many threads to use (default, or 0: OpenMP's count)")};
  cl::opt<bool> check{"check",
                      cl::desc("Compare the results with the interpreter's")};
  cl::opt<std::string> checkAgainst{
      "check-against", cl::value_desc("other.mlir"),
      cl::desc("As --check, but interpret that file's function of this name")};
  cl::opt<bool> checkRanges{
      "check-ranges", cl::desc("Check the ranges that arguments declare")};
  cl::opt<bool> bench{"bench", cl::desc("Time the kernel")};
  cl::opt<bool> noFma{"no-fma",
                      cl::desc("With --target reference, round each product")};
};

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_OPTIONS_H
