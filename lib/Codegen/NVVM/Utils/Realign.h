// Vectors at addresses that are not aligned, cut out of those that are.

#ifndef MP_LIB_CODEGEN_NVVM_UTILS_REALIGN_H
#define MP_LIB_CODEGEN_NVVM_UTILS_REALIGN_H

#include "GlobalAccess.h"

namespace mlir::mp::nvvm {

/// The type of an aligned unit of `bytes`: a vector of i32.
VectorType getUnitType(Emitter &e, int64_t bytes);

/// The vector of `type` that begins at `address`, from the aligned units that
/// follow one another from the one that holds this address.
Value realign(ValueRange units, Index address, VectorType type);

/// A load of lanes that may lie anywhere. Those beyond the count get any bits.
class UnalignedLoad {
public:
  UnalignedLoad(Emitter &e, const GlobalAccess &access, const Point &point,
                const Lanes &lanes);

  /// Waits for the data, so start all other loads first.
  Value get() const;

private:
  VectorType type;
  /// Without it, `loaded` is the vector itself.
  std::optional<Index> address;
  SmallVector<Value> loaded;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_UTILS_REALIGN_H
