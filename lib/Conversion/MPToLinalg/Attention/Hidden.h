// Keeps hidden pairs of a query and a key out of attention's products.
//
// A hidden pair has the weight zero, which is enough unless the other operand
// is infinite or NaN. The contraction itself stays as it is, and one of two
// repairs follows it. With hidden data of any kind, each gives the bits that
// finite data would.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_HIDDEN_H
#define MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_HIDDEN_H

#include "Steps.h"

namespace mlir::mp {

/// A product that sums over the keys, or over the queries. Its loops are the
/// dimensions of its result, and then the summed one.
struct PairProduct {
  /// The steps on the scores that the weights belong to.
  AttentionSteps &steps;
  Operand weights, rhs;
  /// How many heads of the weights read one of `rhs`.
  Index group;
  bool sumsQueries;
  /// `finish` makes an element of the result from a sum and the elements of
  /// `extras`. Those of a lower rank are repeated along the last dimension.
  SmallVector<Value> extras;
  AttentionSteps::Body finish;
  /// Whether a sum is known to have at most `kGroupTerms` terms.
  bool isOneGroup = false;
};

/// The repair for a CPU, where a product takes the blocked order. A non-finite
/// element of `rhs` spoils a whole column of `result`, so checking one row of
/// each head is enough. `probe` is `result`, or holds sums of such rows.
///
///   if the first row of any head of `probe` is not finite
///     forall rows: for each pair that is seen: acc += weight * rhs
Value redoIfNotFinite(Emitter &e, const PairProduct &product, Value result,
                      Value probe);

/// `rhs`, with zeros for infinities and NaN if `isNeeded`.
Value buildFinite(Emitter &e, AttentionSteps &steps, Value rhs, Value isNeeded);

/// The repair for a GPU, whose host would have to wait for a branch. The
/// contraction that gives `accumulators` has read `buildFinite` of `rhs`.
///
///   for each element whose column of `rhs` is not all finite
///     chain = the sum over the pairs that are seen
///     if chain is not finite, it takes the place of the element
Value restoreNonFinite(Emitter &e, const PairProduct &product, Value isNeeded,
                       Value accumulators, Value init);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_HIDDEN_H
