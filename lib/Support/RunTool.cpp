#include "mp/Support/RunTool.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <cstdlib>
#include <fstream>

using namespace llvm;

Expected<std::string> mlir::mp::runTool(StringRef task,
                                        ArrayRef<StringRef> command,
                                        StringRef inputName, std::string input,
                                        ArrayRef<StringRef> lastArguments) {
  SmallString<128> parent;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  std::string folder = (parent + "/mp-XXXXXX").str();
  // Not `createUniqueDirectory`, which replaces each % in $TMPDIR too.
  if (!mkdtemp(folder.data()))
    return createStringError("cannot make a temporary folder: " +
                             errnoAsErrorCode().message());
  scope_exit cleanup(
      [&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string inputPath = folder + "/" + inputName.str();
  std::string outputPath = folder + "/output", logPath = folder + "/log";

  if (!(std::ofstream(inputPath) << input << std::flush))
    return createStringError(
        inputPath + ": cannot write it: " + errnoAsErrorCode().message());
  std::string().swap(input);

  SmallVector<StringRef> arguments(command);
  arguments.append({inputPath, "-o", outputPath});
  append_range(arguments, lastArguments);
  std::string problem;
  int status =
      sys::ExecuteAndWait(command.front(), arguments, std::nullopt,
                          {StringRef(), logPath, logPath}, 0, 0, &problem);
  if (auto output = MemoryBuffer::getFile(outputPath); output && status == 0)
    return (*output)->getBuffer().str();
  if (auto log = MemoryBuffer::getFile(logPath);
      log && (*log)->getBufferSize() > 0)
    problem = (*log)->getBuffer().trim();
  return createStringError("'" + command.front() + "' failed to " + task +
                           (problem.empty() ? "" : ": ") + problem);
}
