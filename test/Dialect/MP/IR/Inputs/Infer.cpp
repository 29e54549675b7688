// Usage: mp-test-infer < module.mlir
//
// Prints the shapes that each op infers, which no upstream pass shows.

#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Driver/Source/Parse.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::mp;

int main() {
  llvm::ExitOnError check("error: ");
  auto input = check(llvm::errorOrToExpected(llvm::MemoryBuffer::getSTDIN()));
  auto parsed = ParsedSource::parse(input->getBuffer(), CompileOptions());
  if (!parsed)
    return 1;
  WalkResult walk = parsed->getModule().walk([](InferShapedTypeOpInterface op) {
    SmallVector<ShapedTypeComponents> results;
    if (failed(op.inferReturnTypeComponents(
            op->getContext(), op->getLoc(), op->getOperands(),
            op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
            op->getRegions(), results)))
      return WalkResult::interrupt();
    llvm::outs() << op->getName();
    for (const ShapedTypeComponents &result : results) {
      llvm::outs() << " " << formatShape(result.getDims());
      if (result.getElementType())
        llvm::outs() << result.getElementType();
    }
    llvm::outs() << "\n";
    return WalkResult::advance();
  });
  return walk.wasInterrupted() ? 1 : 0;
}
