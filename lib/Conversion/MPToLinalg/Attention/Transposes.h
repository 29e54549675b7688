// Tiles of tensors that transposes lead to or from, read and written in place.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_TRANSPOSES_H
#define MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_TRANSPOSES_H

#include "Steps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::mp {

/// Upstream's `applyPermutationMap` takes only what can be made from a number.
template <typename Range>
auto permute(AffineMap map, const Range &values) {
  return llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned i) {
    return values[map.getDimPosition(i)];
  });
}

Value buildSlice(Emitter &e, Value tensor, ArrayRef<Extent> extents);

/// Makes `tile` that part of a result of `forall`.
void insertInParallel(Emitter &e, scf::ForallOp forall, unsigned result,
                      Value tile, ArrayRef<Extent> extents);

/// A tensor whose elements are those of `source`.
struct Transposed {
  /// The tile at `extents`, for loops that read it at `position`.
  Operand read(Emitter &e, ArrayRef<Extent> extents,
               ArrayRef<AffineExpr> position) const;

  Value source;
  /// From a position in the tensor to that in `source`.
  AffineMap map;
};

/// Follows the linalg ops that only permute dimensions back from `tensor`.
Transposed lookThroughTransposes(Emitter &e, Value tensor);

/// From a position in `result` to that in its transpose, if nothing else uses
/// its elements. Otherwise the identity.
AffineMap chooseLayout(Value result);

/// Takes `built`, which is `result` in `layout`, and gives it to the users of
/// the transpose. Returns `built` as `result` has it.
Value restoreLayout(Emitter &e, Value built, AffineMap layout, Value result);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_TRANSPOSES_H
