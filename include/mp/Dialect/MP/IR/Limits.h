// The limits on a program that more than one layer relies on.

#ifndef MP_DIALECT_MP_IR_LIMITS_H
#define MP_DIALECT_MP_IR_LIMITS_H

#include <cstdint>

namespace mlir::mp {

/// Object code reaches its data by 32-bit offsets.
inline constexpr uint64_t kMaxConstantBytes = uint64_t{1} << 30;

/// Bounds the stack of whatever follows calls.
inline constexpr int kMaxCallDepth = 200;

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_LIMITS_H
