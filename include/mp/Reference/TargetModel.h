// The freedom that a target has in what it computes.

#ifndef MP_REFERENCE_TARGETMODEL_H
#define MP_REFERENCE_TARGETMODEL_H

#include "mp/Analysis/Numerics/Summation.h"

namespace mlir::mp::reference {

/// What the ops leave to the target.
struct TargetModel {
  /// Whether an f32 or f64 accumulator rounds a multiply-add once. Narrower
  /// ones always round the product and the sum separately.
  bool fusesMultiplyAdd = true;
  /// Whether a float contraction may leave the blocked order without
  /// saying `reassociate`, and use tensor cores.
  bool reordersSums = false;
  /// The orders in which the kernel under test sums for an op. Where this is
  /// null or gives none, it may take any that the op allows.
  std::function<std::vector<Summation>(Operation *)> findOrders = nullptr;

  std::vector<Summation> getOrders(Operation *op) const {
    std::vector<Summation> orders;
    if (findOrders)
      orders = findOrders(op);
    return orders.empty() ? getAllowedOrders(op, reordersSums) : orders;
  }
};

} // namespace mlir::mp::reference

#endif // MP_REFERENCE_TARGETMODEL_H
