// Floats below 32 bits, on targets that have few instructions for them.

#ifndef MP_CODEGEN_UTILS_NARROWFLOATS_H
#define MP_CODEGEN_UTILS_NARROWFLOATS_H

#include "mp/Support/FloatConversion.h"

namespace mlir::mp {

/// Whether `type` is a float of at most 8 bits, which LLVM does not have.
inline bool isSmallFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() <= 8;
}

/// If `op` computes with narrow floats, makes it compute wider and round once.
void widenNarrowArithmetic(Operation *op);

/// What an `arith.extf` or `arith.truncf` asks for. One that cannot be honoured
/// gets an error, which names `target`.
FailureOr<FloatConversion> matchFloatConversion(Operation *op,
                                                StringRef target);

/// Turns each float type that `isHidden` into an integer type, in IR of the
/// LLVM dialect that only moves such values.
void hideFloats(Operation *root, function_ref<bool(Type)> isHidden);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_NARROWFLOATS_H
