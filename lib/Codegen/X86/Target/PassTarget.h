// Resolves the `cpu` option that every x86 pass has.

#ifndef MP_LIB_CODEGEN_X86_TARGET_PASSTARGET_H
#define MP_LIB_CODEGEN_X86_TARGET_PASSTARGET_H

#include "mp/Codegen/X86/Target.h"

#include "mlir/IR/Diagnostics.h"

namespace mlir::mp {

/// The base of a pass that runs on a known `X86Target`.
template <typename Base>
struct WithX86Target : Base {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    llvm::Expected<X86Target> found = X86Target::get(this->cpu);
    if (!found)
      return emitError(UnknownLoc::get(context),
                       llvm::toString(found.takeError()));
    target = *found;
    return success();
  }

  X86Target target;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_TARGET_PASSTARGET_H
