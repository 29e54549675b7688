// The order of a float sum. The code that emits a sum also records its order,
// and every error bound starts from that record.

#ifndef MP_ANALYSIS_NUMERICS_SUMMATION_H
#define MP_ANALYSIS_NUMERICS_SUMMATION_H

#include "mp/Analysis/Numerics/Formula.h"
#include "mp/Dialect/Kernel/IR/KernelAttrs.h"

#include <vector>

namespace mlir::mp {

/// The blocked order. Each block of consecutive terms is a chain from +0, each
/// group is a chain from +0 of its blocks, and a `SumTree` adds the groups.
inline constexpr int64_t kBlockTerms = 64, kGroupTerms = 2048;

/// The row order has the same groups. Term k of a group joins chain
/// `k % kRowChains`, and one `SumTree` adds all chains of all groups.
inline constexpr int64_t kRowChains = 32;

/// Whether a sum in `acc` takes the blocked order. In 16 bits it is one chain.
inline bool sumsInBlocks(Type acc) { return acc.isF32() || acc.isF64(); }

/// How many items a stage of a sum of K terms adds: `ceil(K / per) * times`,
/// but at least `least`, and at most `most` unless that is 0.
struct ItemCount {
  static ItemCount exactly(int64_t n) { return {.most = n, .least = n}; }
  /// One for each `per` terms among the first `terms`.
  static ItemCount within(int64_t terms, int64_t per) {
    return {per, llvm::divideCeilSigned(terms, per)};
  }

  Formula getFormula() const;
  bool operator==(const ItemCount &) const = default;

  int64_t per = 1, most = 0, least = 1, times = 1;
};

struct SumStage {
  bool operator==(const SumStage &) const = default;

  SumShape shape;
  SumItems items;
  ItemCount count;
};

/// How a kernel adds K terms, as stages that each sum the results of the last.
/// In IR it is a `SumOrderAttr`.
struct Summation {
  static Summation get(SumOrderAttr attribute);
  /// One chain, from the first term to the last.
  static Summation sequential();
  /// The blocked order if `acc` takes it, and else one chain.
  static Summation inBlocks(Type acc);
  static Summation inRowOrder();
  /// For a sum of which nothing is known.
  static Summation unknown();
  /// `operand` is the type that the instruction reads.
  static Summation onTensorCores(FloatType operand);

  /// Each adds a stage, unless it would have one item.
  Summation &addChain(SumItems items, ItemCount count);
  Summation &addTree(SumItems items, ItemCount count);
  /// The last stage of a sum whose earlier ones each take one group.
  Summation &addTreeOfGroups();

  /// The most additions that round any one term.
  Formula getDepth() const;
  bool operator==(const Summation &) const = default;

  std::vector<SumStage> stages;
  /// The calls that take this order, and the row count that divides them.
  SumCondition when = SumCondition::Always;
  int64_t rows = 0;
  Arithmetic arithmetic = Arithmetic::Nearest;
  FloatType tensorCoreOperand;
  bool fusesProducts = false;
  /// Whether parts of the sum are multiplied by their weights' scale.
  bool scalesParts = false;
  /// Whether a term is a row of the batch, and not a column of one row.
  bool isAcrossRows = false;
};

/// The k of one instruction of the tensor cores.
inline constexpr int64_t kTensorCoreStep = 16;

/// States with an `mpk.sum_order` how `sum` is being emitted. A sum that has
/// several paths takes one call for each.
void recordSum(Operation *sum, const Summation &order);

/// The orders that the definition of `op` allows, whatever the schedule.
std::vector<Summation> getAllowedOrders(Operation *op, bool hasTensorCores);

} // namespace mlir::mp

#endif // MP_ANALYSIS_NUMERICS_SUMMATION_H
