// Reads a source from stdin on behalf of libmp, which only asks whether that
// crashes. It prints one byte before reading and one after. An argument is the
// marker between texts that are each read on their own.

#include "mp/Pipelines/Pipelines.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fstream>
#include <sys/resource.h>
#include <unistd.h>

using namespace mlir;

static void limit(int resource, rlim_t amount) {
  rlimit both{amount, amount};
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

static void read(StringRef source, MLIRContext &context) {
  Block block;
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (failed(parseSourceString(source, &block, config)))
    return;
  // Printing visits the attributes that no verifier looks at.
  for (Operation &op : block)
    if (succeeded(verify(&op)))
      op.print(llvm::nulls(), OpPrintingFlags()
                                  .assumeVerified()
                                  .elideLargeElementsAttrs()
                                  .elideLargeResourceString());
}

static void markProgress() { (llvm::outs() << '.').flush(); }

int main(int argc, char **argv) {
  // Text needs a final NUL, and bytecode needs its resources aligned.
  auto input = llvm::MemoryBuffer::getOpenFile(
      STDIN_FILENO, "", /*FileSize=*/-1, /*RequiresNullTerminator=*/true,
      /*IsVolatile=*/false, llvm::Align(4096));
  if (!input)
    return EXIT_FAILURE;
  StringRef source = (*input)->getBuffer();
  StringRef splitMarker = argc > 1 ? argv[1] : "";

  DialectRegistry registry;
  mp::registerSourceDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  // The language server reads on past them, and so can mp-opt.
  context.allowUnregisteredDialects();
  limitResources(source.size());
  markProgress();
  if (splitMarker.empty())
    read(source, context);
  else
    for (StringRef text : llvm::split(source, splitMarker))
      read(text.str(), context);
  markProgress();
  return EXIT_SUCCESS;
}
