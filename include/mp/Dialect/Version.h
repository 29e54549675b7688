// The version of the mp dialect, which its bytecode carries.

#ifndef MP_DIALECT_VERSION_H
#define MP_DIALECT_VERSION_H

#include <cstdint>

namespace mlir::mp {

/// Goes up with each release that can write what the one before cannot read.
/// Every older version stays readable: test/Dialect/MP/IR/Inputs/Frozen has
/// samples.
inline constexpr uint64_t kDialectVersion = 2;

} // namespace mlir::mp

#endif // MP_DIALECT_VERSION_H
