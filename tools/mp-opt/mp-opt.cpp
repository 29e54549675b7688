// mlir-opt with the mp dialect, its passes and its pipelines.

#include "mp/Driver/Files.h"
#include "mp/Driver/Memory.h"
#include "mp/Pipelines/Pipelines.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

static int fail(const Twine &message) {
  llvm::WithColor::error(llvm::errs(), "mp-opt") << message << "\n";
  return EXIT_FAILURE;
}

int main(int argc, char **argv) {
  mp::exitWhenOutOfMemory("mp-opt");
  DialectRegistry registry;
  mp::registerSourceDialects(registry);
  registerAllPasses();
  mp::registerPassesAndPipelines();
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "mp optimizer driver\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputPath, outputPath, registry));

  llvm::InitLLVM init(argc, argv);
  auto input = mp::readSource(inputPath);
  if (!input)
    return fail(toString(input.takeError()));
  if (llvm::Error fault =
          mp::screenSource((*input)->getBuffer(), config.inputSplitMarker()))
    return fail("cannot read " + inputPath + ": " + toString(std::move(fault)));
  // The output may be the input, or an earlier result, which a failure spares.
  bool isStdout = outputPath == "-";
  std::string result;
  llvm::raw_string_ostream os(result);
  if (failed(
          MlirOptMain(isStdout ? static_cast<raw_ostream &>(llvm::outs()) : os,
                      std::move(*input), registry, config)))
    return EXIT_FAILURE;
  if (isStdout)
    return EXIT_SUCCESS;
  if (llvm::Error error = mp::writeFiles(
          mp::FileToWrite{outputPath, "the result",
                          [&](raw_ostream &file) { file << result; }}))
    return fail(toString(std::move(error)));
  return EXIT_SUCCESS;
}
