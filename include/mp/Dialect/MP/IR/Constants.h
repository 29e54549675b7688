// How much constants take once they are written out. A splat of a few bytes of
// IR can stand for more than any machine holds.

#ifndef MP_DIALECT_MP_IR_CONSTANTS_H
#define MP_DIALECT_MP_IR_CONSTANTS_H

#include "mp/Dialect/MP/IR/Limits.h"

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// These saturate, and take a size of 0 or `?` as 1, since the other sizes
/// still make strides.
uint64_t multiplySizes(ArrayRef<int64_t> shape);
uint64_t countBytes(ShapedType type);

/// The bytes of a constant that is too large to copy freely: one of 1 MiB or
/// more, which the attribute holds just as a kernel reads it. Otherwise empty.
ArrayRef<char> getLargeData(Attribute constant);

/// Refuses the constants of `op`, and names the limit.
LogicalResult refuseConstants(Operation *op);

/// The constant weights that an op packs.
struct ConstantToPack {
  static std::optional<ConstantToPack> get(Operation *op);

  ElementsAttr elements;
  /// `[N, K]`, with N rounded up to whole panels.
  ShapedType paddedType;
};

/// For a pass that writes out packed weights: refuses those that are splats or
/// empty, if they stand for more than `kMaxConstantBytes` in all.
LogicalResult checkSplatsToPack(Operation *root);

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_CONSTANTS_H
