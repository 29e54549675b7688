// Proves that `vdpbf16ps` gives the bits of fused multiply-adds.
//
// The instruction is two of those that read and write subnormals as zeros. A
// normal bf16 of exponent e is a multiple of 2^(e - 7). So if the least
// exponents of the two operands add up to -112 or more, every product is a
// multiple of 2^-126. So is every partial sum of a block, which starts from
// zero, and none is subnormal. Ordinary additions combine the blocks.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_SUBNORMALS_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_SUBNORMALS_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// Finds the least exponent of the non-zero bf16 in vectors of packed pairs.
/// Loops carry its state, which is empty unless the search `isNeeded`.
class ExponentSearch {
public:
  ExponentSearch(Emitter &e, int64_t lanes, bool isNeeded = true)
      : e(e), type(VectorType::get(2 * lanes, e.getI16Type())),
        isNeeded(isNeeded) {}

  SmallVector<Value> start() const;
  SmallVector<Value> add(ValueRange state, ValueRange vectors) const;
  /// The exponent's field: 0 for a subnormal, and 256 if all were zeros.
  Index finish(ValueRange state) const;

private:
  Emitter &e;
  VectorType type;
  bool isNeeded;
};

/// Whether operands with these results of `finish` meet the condition.
Value cannotFlush(Index lhsExponent, Index rhsExponent);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_SUBNORMALS_H
