// The order of a float sum. The code that emits a sum also records its order,
// and every error bound starts from that record.

#ifndef MP_ANALYSIS_NUMERICS_SUMMATION_H
#define MP_ANALYSIS_NUMERICS_SUMMATION_H

#include "mp/Analysis/Numerics/Formula.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"

#include <vector>

namespace mlir::mp {

/// docs/numerics.md states the model of each.
enum class Arithmetic : uint8_t { Nearest, Flushing, TensorCores };

/// The blocked order. Each block of consecutive terms is a chain from +0, each
/// group is a chain from +0 of its blocks, and a `SumTree` adds the groups.
inline constexpr int64_t kBlockTerms = 64, kGroupTerms = 2048;

/// The row order has the same groups. Term k of a group joins chain
/// `k % kRowChains`, and one `SumTree` adds all chains of all groups.
inline constexpr int64_t kRowChains = 32;

/// Whether a sum in `acc` takes the blocked order. In 16 bits it is one chain.
inline bool sumsInBlocks(Type acc) { return acc.isF32() || acc.isF64(); }

/// How a kernel adds K terms, as stages that each sum the results of the last.
struct Summation {
  /// One chain, from the first term to the last.
  static Summation sequential();
  /// The blocked order if `acc` takes it, and else one chain.
  static Summation inBlocks(Type acc);
  static Summation inRowOrder();
  /// For a sum of which nothing is known.
  static Summation unknown();
  /// `operand` is the type that the instruction reads.
  static Summation onTensorCores(FloatType operand);

  /// Each adds a stage. `items` is a plural, such as "blocks".
  Summation &addChain(const Formula &length, const Twine &items);
  Summation &addTree(const Formula &width, const Twine &items);
  /// The last stage of a sum whose earlier ones each take one group.
  Summation &addTreeOfGroups();

  /// The most additions that round any one term.
  Formula getDepth() const;

  std::vector<std::string> stages;
  /// The batch sizes that take this order, unless all do.
  std::string when;
  Arithmetic arithmetic = Arithmetic::Nearest;
  FloatType tensorCoreOperand;
  bool fusesProducts = false;
  /// Whether parts of the sum are multiplied by their weights' scale.
  bool scalesParts = false;
  /// Whether a term is a row of the batch, and not a column of one row.
  bool isAcrossRows = false;

private:
  Formula additions;
};

/// The k of one instruction of the tensor cores.
inline constexpr int64_t kTensorCoreStep = 16;

/// Tells the `SumLog`, if there is one, how the sum at `loc` is being emitted.
/// A sum that has several paths takes one call for each.
void recordSum(Location loc, const Summation &order);

/// The orders that the definition of `op` allows, whatever the schedule.
std::vector<Summation> getAllowedOrders(Operation *op, bool hasTensorCores);

} // namespace mlir::mp

#endif // MP_ANALYSIS_NUMERICS_SUMMATION_H
