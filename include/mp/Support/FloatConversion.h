// Emits conversions between the storage types, on scalars or on vectors.

#ifndef MP_SUPPORT_FLOATCONVERSION_H
#define MP_SUPPORT_FLOATCONVERSION_H

#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// A conversion as `mp.cast` defines it. `arith.extf` and `arith.truncf` are
/// left only between f32 and f64, f16 or bf16, to nearest: LLVM ignores other
/// roundings, lacks fp8, and may round f64 twice. The rest is done on the bits.
struct FloatConversion {
  FloatRounding rounding = FloatRounding::NearestEven;
  bool saturate = false;
  /// For stochastic rounding, an i32 for each element.
  Value draw = nullptr;
  /// If false, that type too is converted on the bits.
  bool hasF16 = true, hasBF16 = true;

  Value emit(Emitter &e, Value x, Type to) const;
};

/// Whether `x`, an f32 or f64 that holds every value of `storage`, is beyond
/// the largest finite one. NaN is not.
Value buildIsOutOfRange(Emitter &e, Value x, Type storage);

/// Clamps such an `x` to the finite range of `storage`, and keeps NaN.
Value buildClampToRange(Emitter &e, Value x, Type storage);

} // namespace mlir::mp

#endif // MP_SUPPORT_FLOATCONVERSION_H
