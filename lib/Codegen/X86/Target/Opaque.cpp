#include "Opaque.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::mp;

static Operation *buildEmptyAssembly(Emitter &e, TypeRange results,
                                     Value operand, StringRef constraints) {
  return LLVM::InlineAsmOp::create(
      e, results, operand, /*asm_string=*/"", constraints,
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
      /*operand_attrs=*/nullptr);
}

Value mp::hideValue(Emitter &e, Value value) {
  // LLVM has no register for less than 128 bits of vector.
  if (auto type = dyn_cast<VectorType>(value.getType());
      type && type.getNumElements() * type.getElementTypeBitWidth() < 128)
    return value;
  return buildEmptyAssembly(e, value.getType(), value, "=v,0")->getResult(0);
}

void mp::pinValue(Emitter &e, Value value) {
  buildEmptyAssembly(e, {}, value, "v");
}
