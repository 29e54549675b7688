// What a function says of the values of an argument.

#ifndef MP_DIALECT_MP_IR_DECLAREDRANGE_H
#define MP_DIALECT_MP_IR_DECLAREDRANGE_H

#include "mlir/Interfaces/FunctionInterfaces.h"

#include <optional>

namespace mlir::mp {

/// On an argument: `[low, high]`. The caller vouches that on entry each of its
/// values lies in between, and is no NaN.
inline constexpr llvm::StringLiteral kRangeAttr = "mp.range";

/// On a `cf.assert`: it checks such a range, so no pass may assume the range in
/// order to simplify it.
inline constexpr llvm::StringLiteral kRangeCheckAttr = "mp.range_check";

struct DeclaredRange {
  /// Of the type of the argument's values: a float is rounded to it.
  TypedAttr low, high;
  /// How the bits of integers are read.
  bool isUnsigned = false;
};

/// Absent if `value` is no argument of a function, or has no valid range.
std::optional<DeclaredRange> getDeclaredRange(Value value);

/// For an argument that has the attribute.
LogicalResult verifyDeclaredRange(FunctionOpInterface function,
                                  unsigned position);

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_DECLAREDRANGE_H
