// A source file, and the function of it that is run.

#ifndef MP_TOOLS_RUN_PROGRAM_H
#define MP_TOOLS_RUN_PROGRAM_H

#include "Signature.h"
#include "mp/Driver/Source/Parse.h"

#include "llvm/Support/MemoryBuffer.h"

namespace mlir::mp::run {

struct Program {
  std::unique_ptr<llvm::MemoryBuffer> source;
  std::unique_ptr<ParsedSource> parsed;
  func::FuncOp function;
  Signature signature;

  /// `path` may be `-`, for stdin. An empty `entry` stands for the only public
  /// function.
  static Program load(StringRef path, StringRef entry);

  /// Frees all of the module but the function's signature, so that a constant
  /// is not held both here and in the compiler.
  void dropBody();
};

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_PROGRAM_H
