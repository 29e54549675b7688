// The tile and block sizes of a contraction. Passes.td describes each.

#ifndef MP_LIB_CODEGEN_X86_GEMM_SCHEDULE_H
#define MP_LIB_CODEGEN_X86_GEMM_SCHEDULE_H

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Schedule.h"

namespace mlir::mp {

/// Blocks of K and of columns are multiples of this many elements, which no
/// vector exceeds. So a whole vector always fits at the edge of scratch memory.
inline constexpr int64_t kBlockMultiple = 16;

/// So many accumulators hide the latency of a multiply-add on two ports.
inline constexpr int64_t kMultiplyAddChains = 8;

/// An AMX tile has this many rows, each of as many i32. The AMX microkernel
/// computes two by two of them.
inline constexpr int64_t kAmxSide = 16, kAmxMicrokernelSide = 2 * kAmxSide;

enum class RhsLayout : uint8_t {
  /// Packed: read as `(..., n floordiv W, k, n mod W)`, W a multiple of a
  /// vector.
  Panels,
  /// Panels whose packed i32 hold several steps, for an `Unpacker`.
  DensePanels,
  /// Contiguous along K.
  AlongK,
  /// The same, in a sum that may take any order.
  AlongKUnordered,
  /// Contiguous along K, as narrow codes that a prologue dequantizes.
  Codes,
  /// Contiguous along N, or along nothing; or panels of which AMX takes two
  /// rows in a step.
  AlongN
};

/// Whether both operands are integers that a signed one of `bits` holds.
bool operandsFitSigned(ContractOp op, unsigned bits);

/// Whether the right operand is panels, in whose rows a vector of `lanes` fits.
bool readsPanels(ContractOp op, int64_t lanes);

/// The most k that a lane of `op` may take in one step.
int64_t getLargestDotK(ContractOp op);

/// Whether AMX multiplies the types of `op`.
bool fitsAmx(ContractOp op);

/// Whether the result is known to have no elements.
bool isEmpty(ContractOp op);
/// Whether `op` may get a branch to a kernel for special sizes. A user's
/// schedule for `cpu` is meant for the op as it is. In a parallel loop, as in
/// attention, products are tiles of something larger. An empty result has no
/// first column to view.
bool maySpecialize(ContractOp op, StringRef cpu);

struct Schedule : X86Schedule {
  RhsLayout getRhsLayout(ContractOp op) const;

  /// How many steps of K are summed from zero before they are scaled, if there
  /// are scales, and added to the accumulators. 1 if the sum is one chain.
  int64_t getSegment(ContractOp op) const;
  /// The steps in a group of the blocked order, if the sum takes it.
  std::optional<int64_t> getGroupSteps(ContractOp op) const;
  /// With unrolling that divides a segment, and blocks of K that cut no segment
  /// and cross no group. Only one row's block along K may be two whole groups.
  Schedule fitToOrder(ContractOp op) const;

  /// Whether vectors take two bf16 in each step.
  bool takesFloatPairs(ContractOp op) const {
    return dotK > 1 && !op.isInteger() && !usesAmx();
  }

  bool usesAmx() const { return tileK == kAmxSide; }
  /// Whether the entries that are set allow that.
  bool allowsAmx(ContractOp op) const;
  /// Whether AMX also takes a small M, which otherwise runs on vectors.
  bool usesOnlyAmx(ContractOp op) const;

  /// Up to this M, the right operand is read in place and `few` holds.
  int64_t getMaxSmallM(ContractOp op) const;
  /// The same, if a larger M would take pairs of bf16.
  int64_t getMaxUnpairedM(ContractOp op) const;
  /// The width of the one tile that then holds all rows, if it reads panels.
  int64_t getSmallMWidth(int64_t rows, RhsLayout layout) const;
  /// Blocks of columns are multiples of these.
  int64_t getLargeMGranule() const { return std::max(tileN, kBlockMultiple); }
  int64_t getSmallMGranule() const {
    return std::max(
        {getSmallMWidth(1, RhsLayout::Panels), 2 * lanes, kBlockMultiple});
  }

  /// Takes the entries that `op` has for `cpu`, and leaves the others.
  LogicalResult read(ContractOp op, StringRef cpu);
  void write(ContractOp op);
  /// Checks that the lowering can obey this.
  LogicalResult verify(ContractOp op);
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_SCHEDULE_H
