// Usage: mp-test-emit <target> asm|load < module.mlir
//
// Takes the LLVM dialect through the last stages, with no lowering before them.

#include "mp/Driver/Emit.h"
#include "mp/Driver/JIT/Load.h"
#include "mp/Driver/Source/Parse.h"

#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::mp;

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  llvm::ExitOnError check("error: ");
  X86Target target = check(X86Target::get(argv[1]));
  bool loads = StringRef(argv[2]) == "load";
  auto input = check(llvm::errorOrToExpected(llvm::MemoryBuffer::getSTDIN()));
  auto parsed = ParsedSource::parse(input->getBuffer(), CompileOptions());
  if (!parsed)
    return 1;
  auto generator = CodeGenerator::create(parsed->getModule(), target);
  if (failed(generator))
    return 1;
  FailureOr<std::string> output =
      (*generator)->emit(loads ? OutputFormat::Object : OutputFormat::Assembly);
  if (failed(output))
    return 1;
  if (loads)
    llvm::outs() << "version "
                 << check(LoadedObject::load(*output))->getKernels().abi_version
                 << "\n";
  else
    llvm::outs() << *output;
}
