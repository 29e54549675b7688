#include "Ptxas.h"

#include "mp/Support/TemporaryFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace llvm;

static Expected<std::string> readFile(const std::string &path) {
  auto buffer = MemoryBuffer::getFile(path);
  if (!buffer)
    return createFileError(path, buffer.getError());
  return (*buffer)->getBuffer().str();
}

static Expected<std::string> assembleIn(const std::string &directory,
                                        StringRef ptxas, StringRef chip,
                                        StringRef ptx) {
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

Expected<std::string> mlir::mp::nvvm::assemble(StringRef ptxas, StringRef chip,
                                               StringRef ptx) {
  return withTemporaryFolder([&](const std::string &folder) {
    return assembleIn(folder, ptxas, chip, ptx);
  });
}
