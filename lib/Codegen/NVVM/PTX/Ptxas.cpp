#include "Ptxas.h"

#include "mp/Support/RunTool.h"

using namespace llvm;

Expected<std::string> mlir::mp::nvvm::assemble(StringRef ptxas, StringRef chip,
                                               StringRef ptx) {
  return runTool("assemble the PTX", {ptxas, "-arch", chip}, "kernels.ptx",
                 ptx.str());
}
