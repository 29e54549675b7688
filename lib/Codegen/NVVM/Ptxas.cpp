#include "Ptxas.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <cstdlib>

using namespace llvm;

static Expected<std::string> readFile(const std::string &path) {
  auto buffer = MemoryBuffer::getFile(path);
  if (!buffer)
    return createFileError(path, buffer.getError());
  return (*buffer)->getBuffer().str();
}

Expected<std::string> mlir::mp::nvvm::assemble(StringRef ptxas, StringRef chip,
                                               StringRef ptx) {
  SmallString<128> parent;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  std::string directory = (parent + "/mp-XXXXXX").str();
  // Not `createUniqueDirectory`, which replaces each % in $TMPDIR too.
  if (!mkdtemp(directory.data()))
    return createFileError("a temporary folder", errnoAsErrorCode());
  scope_exit remove(
      [&] { std::ignore = sys::fs::remove_directories(directory); });
  std::string input = directory + "/kernels.ptx";
  std::string output = directory + "/kernels.cubin";
  std::string log = directory + "/log";
  if (std::error_code error = sys::writeFileWithEncoding(input, ptx))
    return createFileError(input, error);

  std::string problem;
  if (sys::ExecuteAndWait(ptxas, {ptxas, "-arch", chip, input, "-o", output},
                          std::nullopt, {StringRef(), log, log}, 0, 0,
                          &problem) == 0)
    return readFile(output);
  std::string said = expectedToOptional(readFile(log)).value_or("");
  return createStringError("'" + ptxas + "' failed: " +
                           StringRef(said.empty() ? problem : said).rtrim());
}
