// Conversions between the [N, K] values of packed weights and their parts. They
// are written from the layouts' documentation, so that they check the
// compiler's idea of it. The message of an error continues a sentence that
// names the weights.

#ifndef MP_LIB_REFERENCE_MPOPS_PACKEDPARTS_H
#define MP_LIB_REFERENCE_MPOPS_PACKEDPARTS_H

#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Reference/Tensor.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::mp::reference {

template <typename... Args>
llvm::Error makeError(const char *format, Args &&...args) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Args>(args)...));
}

SmallVector<TensorPattern> getPackedPatterns(PackedType type);

/// Quantizes `matrix` if the type has scales.
llvm::Expected<SmallVector<Tensor>> splitPacked(PackedType type,
                                                const Tensor &matrix);

/// `parts` must fit the patterns.
llvm::Expected<Tensor> joinPacked(PackedType type, ArrayRef<Tensor> parts);

/// The values that a type with scales holds for a matrix of floats.
llvm::Expected<Tensor> quantizeWeights(PackedType type, const Tensor &matrix);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_MPOPS_PACKEDPARTS_H
