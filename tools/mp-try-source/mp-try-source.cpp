// Reads a source from stdin on behalf of libmp, which only asks whether that
// ends in a signal.

#include "mp/Pipelines/Pipelines.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fstream>
#include <sys/resource.h>
#include <unistd.h>

using namespace mlir;

/// At a hard limit the signal would be SIGKILL, which says nothing of its
/// cause.
static void limit(int resource, rlim_t amount) {
  rlimit both{amount, amount + 1};
  setrlimit(resource, &both);
}

/// Turns a hang, a huge count or deep nesting into a signal.
static void limitResources(size_t inputBytes) {
  size_t mappedPages = 0;
  if (std::ifstream("/proc/self/statm") >> mappedPages)
    limit(RLIMIT_AS,
          mappedPages * getpagesize() + (size_t{1} << 29) + 256 * inputBytes);
  limit(RLIMIT_CPU, 5 + (inputBytes >> 16));
  limit(RLIMIT_STACK, 2 << 20);
  limit(RLIMIT_CORE, 0);
}

int main() {
  auto input = llvm::MemoryBuffer::getSTDIN();
  if (!input)
    return EXIT_FAILURE;
  // Resources are read in place, and must be aligned.
  StringRef bytes = (*input)->getBuffer();
  auto aligned = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      bytes.size(), "", llvm::Align(4096));
  if (!aligned)
    return EXIT_FAILURE;
  llvm::copy(bytes, aligned->getBufferStart());

  DialectRegistry registry;
  mp::registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  limitResources(bytes.size());
  Block block;
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (failed(parseSourceString(aligned->getMemBufferRef().getBuffer(), &block,
                               config)))
    return EXIT_FAILURE;
  // Printing visits the attributes that no verifier looks at.
  for (Operation &op : block)
    if (succeeded(verify(&op)))
      op.print(llvm::nulls(), OpPrintingFlags()
                                  .assumeVerified()
                                  .elideLargeElementsAttrs()
                                  .elideLargeResourceString());
  return EXIT_SUCCESS;
}
