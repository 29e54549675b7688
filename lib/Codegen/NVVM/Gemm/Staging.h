// A block's part of one operand in shared memory, and the copies that fill it.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_STAGING_H
#define MP_LIB_CODEGEN_NVVM_GEMM_STAGING_H

#include "ConvertInShared.h"

namespace mlir::mp::nvvm {

/// A ring of stages, each a window as a matrix of 16-byte chunks, which are
/// XOR-swizzled to avoid bank conflicts. What lies beyond the operand's edges
/// is zero. The stages are filled by the first of these that applies:
///
///   - `cp.async`, for aligned rows that are evenly spaced;
///   - `cp.async`, for an image whose pixels are whole chunks of channels;
///   - a `SharedConversion`, which fills only the first stage, and keeps its
///     unconverted chunks in the room of the others;
///   - loads of single elements.
class StagedOperand : public Window {
public:
  /// Emits what the host decides.
  StagedOperand(Emitter &e, const Problem &problem, const Schedule &schedule,
                ContractOp::InputPosition side);
  StagedOperand(const StagedOperand &) = delete;
  StagedOperand &operator=(const StagedOperand &) = delete;

  /// Starts this thread's share of filling `stage` with the step from `k` on.
  void copy(Index stage, Index k) const;
  /// If `isConverted`, completes the step from `k` on, whose copies have
  /// landed.
  void convert(Index k) const;

  /// The byte of chunk `(row + moreRows, chunk + moreChunks)`, counted from
  /// `getOffset`. The constants become the offset of an instruction where they
  /// can.
  Index locate(Index row, Index chunk, int64_t moreRows = 0,
               int64_t moreChunks = 0) const;
  Index getOffset(Index stage) const;

  /// For bytes that `ldmatrix` transposes. It moves them in pairs, so a matrix
  /// takes rows 0, 1, 4, 5, 8, 9, 12, 13, and a fragment every other column.
  bool isInterleaved;
  Value isConverted;
  /// How many steps the copies can run ahead, if `isConverted`.
  int64_t conversionSteps = 0;

private:
  Index locateElement(Index row, Index column) const;
  /// Runs `body(base, isAligned)` for the unconverted chunks of a step.
  void withConversion(Index k, function_ref<void(Index, bool)> body) const;
  void copyDirectly(Index offset, Index k, bool isAtEdge) const;
  Value hasWholeChannels() const;
  void copyChannels(Index offset, Index k) const;
  void copyElements(Index offset, Index k) const;

  int64_t chunksPerRow, stageBytes;
  /// Where the ring begins.
  int64_t start;
  bool isSwizzled, canBeDirect;
  Value isAligned, isDirect;
  std::optional<SharedConversion> conversion;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_STAGING_H
