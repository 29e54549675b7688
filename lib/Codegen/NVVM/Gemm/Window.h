// The part of an operand that a block multiplies in one step of K.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_WINDOW_H
#define MP_LIB_CODEGEN_NVVM_GEMM_WINDOW_H

#include "../Utils/Launch.h"
#include "Problem.h"
#include "Schedule.h"

namespace mlir::mp::nvvm {

/// `value`, in a form that seems to change with `k`. What rare paths compute
/// from it would otherwise be hoisted out of the loop over K, and hold
/// registers that the large tiles cannot spare.
inline Index tieToStep(Index value, Index k) {
  return value + k / (int64_t{1} << 62);
}

/// A matrix whose rows run in the direction in which the operand is contiguous.
/// `k` is always the first of a step.
class Window {
public:
  /// Emits what the host decides.
  Window(Emitter &e, const Problem &problem, const Schedule &schedule,
         ContractOp::InputPosition side);

  /// The block has the operand's rows, or its columns, from `from` on.
  void place(const Thread &own, const Point &at, Index from);

  /// May be out of bounds, as may the address.
  Point getPoint(Index row, Index column, Index k) const;
  Index getAddress(const GlobalAccess &access, Index row, Index column,
                   Index k) const;
  /// The same in the operand itself, if it `hasEvenRows`.
  Index getEvenAddress(Index row, Index column, Index k) const;

  /// How many rows and columns lie inside the operand: at least one of each.
  std::pair<Index, Index> countValid(Index k) const;
  /// Whether all do.
  Value isWhole(Index k) const;

  Emitter &e;
  const Problem &problem;
  const GemmOperand &operand;
  /// The elements' type in shared memory, and how many fill a 16-byte chunk.
  Type type;
  int64_t elementBytes, width;
  /// Whether a row runs along K.
  bool isKMajor;
  /// The loop along a row.
  unsigned loop;
  int64_t numRows, numColumns, numThreads;
  /// Whether the rows are all `rowBytes` apart.
  Value hasEvenRows;
  Index rowBytes;
  Index thread;

private:
  void measureRows(ArrayRef<unsigned> loops, ArrayRef<Index> sizes);

  Index first;
  Point origin;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_WINDOW_H
