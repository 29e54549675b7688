// Converts an operand in shared memory, if `cp.async` cannot put it where the
// warps read it: it is not aligned, or must be widened or unpacked. Aligned
// 16-byte chunks are copied unchanged, ahead of their step of K. In that step,
// the block shifts and converts them into the stage.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_CONVERTINSHARED_H
#define MP_LIB_CODEGEN_NVVM_GEMM_CONVERTINSHARED_H

#include "Window.h"

namespace mlir::mp::nvvm {

/// What a window has of one memref, as lines of neighbouring elements: rows, or
/// their parts in each panel. A line that is not aligned spills into one more
/// chunk. Those lie apart, so that the others keep clear of each other's banks.
class RawLines {
public:
  /// Fails unless lines are whole chunks.
  static std::optional<RawLines> get(const Window &window,
                                     const GlobalAccess &access);

  int64_t getBytes() const { return numLines * (chunks + 1) * kVectorBytes; }
  /// Starts this thread's share of the copies to byte `base`.
  void copy(Index base, Index k, bool isAligned) const;
  /// `width` elements of the window, once the copies have landed.
  Value read(Index base, Index k, Index row, Index column, int64_t width,
             bool isAligned) const;

  /// How many rows of the window read one line, as those in a packed i32 do.
  int64_t sharingRows;

private:
  RawLines(const Window &window, const GlobalAccess &access, int64_t length);
  Index locate(Index line, Index byte) const;
  void copyOuterChunk(Index to, Index from, Index begin, Value bytes) const;

  const Window &window;
  GlobalAccess access;
  /// Of a line.
  int64_t length, chunks;
  int64_t linesPerRow, numLines;
};

struct SharedConversion {
  /// Fails if the operand has no vectors.
  static std::optional<SharedConversion> get(const Window &window);

  /// What one step takes in shared memory.
  int64_t getBytes() const;
  void copy(Index base, Index k, bool isAligned) const;
  /// Hands this thread's share of the window to `store(values, row, column)`.
  void convert(Index base, Index k, bool isAligned,
               function_ref<void(Value, Index, Index)> store) const;

  const Window &window;
  RawLines data;
  std::optional<RawLines> scales;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_CONVERTINSHARED_H
