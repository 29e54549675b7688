// The mp-hide-x86-halves pass.

#include "mp/Codegen/X86/Passes.h"

#include "PassTarget.h"
#include "mp/Codegen/Utils/NarrowFloats.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::mp {
#define GEN_PASS_DEF_HIDEX86HALVESPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

namespace {
struct HideX86HalvesPass
    : WithX86Target<mp::impl::HideX86HalvesPassBase<HideX86HalvesPass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    hideFloats(getOperation(), [&](Type type) {
      return isSmallFloat(type) || type.isBF16() ||
             (type.isF16() && !target.has("f16c"));
    });
  }
};
} // namespace
