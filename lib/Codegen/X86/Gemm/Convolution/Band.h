// The part of a convolution's image that some rows of the result read.
//
// A worker copies it to scratch memory with its padding, in the microkernel's
// type, and with the channels innermost. Element (row, k) of the left operand
// is then `band[rowOffsets[row] + stepOffsets[k]]`, whatever the strides, the
// dilations and the order of the sum. Microkernels read it there, so no im2col
// matrix is ever written.

#ifndef MP_LIB_CODEGEN_X86_GEMM_CONVOLUTION_BAND_H
#define MP_LIB_CODEGEN_X86_GEMM_CONVOLUTION_BAND_H

#include "../../Threading/Partition.h"
#include "mp/Codegen/Utils/Contraction/Taps.h"

namespace mlir::mp {

/// Whether microkernels read the band. Otherwise each block of it is packed as
/// any left operand, which integers need for their sums and for AMX.
inline bool readsBand(ContractOp op) {
  return op.isConvolution() && (!op.isInteger() || op.isDepthwise());
}

/// Runs `body` on each part of `rows` in which only the innermost loop moves.
void forEachLine(const Problem &problem, const Point &matrix, Span rows,
                 function_ref<void(const Point &start, Span line)> body);

/// How the padded image would lie if all of it were copied. A band is a run of
/// its pixels.
struct BandLayout {
  BandLayout(const Problem &problem, const Schedule &schedule);

  struct Dim {
    /// Of the image.
    unsigned number;
    /// Only every `step`-th index is copied, where no window needs the others.
    int64_t step;
    Index extent;
    /// In pixels.
    Index stride;
  };

  /// Whether microkernels read the image itself, with its own strides.
  Value checkInPlace(int64_t tileN) const;
  /// The pixel at which the window of `point` starts.
  Index locate(const Point &point) const;
  /// The elements between two iterations of a tap.
  Index getTapStride(unsigned tap) const;

  const Problem &problem;
  Emitter &e = problem.e;
  Taps taps;
  /// The dimension within a pixel, if any, and the others, outermost first.
  std::optional<unsigned> channel;
  SmallVector<Dim> dims;
  /// The most columns and rows of the result that share a band.
  Index columns = unset(e), rows = unset(e);
  /// The elements of a pixel, and the pixels of a window after its first.
  Index pixel = unset(e), halo = unset(e);
  Type element;
  /// The most elements of a band. Pairs of bf16 take several `planes` of them.
  Index size = unset(e);
  int64_t planes = 1;
  /// Tiles may run so many rows beyond a block.
  int64_t spareRows;
  Value isInPlace;
};

/// One worker's band, and its tables.
struct BandScratch {
  Value elements, rowOffsets, stepOffsets;
};

class Band {
public:
  /// Fills `stepOffsets`. `plain` takes one k in a step.
  Band(const BandLayout &layout, const BandScratch &own,
       const DotInstruction &plain, const Point &matrix);

  /// Copies what these results read, and fills `rowOffsets`.
  /// Returns the least exponent if there are pairs; see Subnormals.h.
  std::optional<Index> fill(Span rows, Span columns);

  /// The views that a microkernel takes, for a tile at `column`, whose rows and
  /// steps are counted from `row` and `step`.
  BandScratch view(Index row, Index step, Index column) const;
  /// Copies a block to `[row, k]`, and clears the rest of its last step.
  void pack(Span block, Span steps, Value packed) const;

private:
  /// How far `point` lies from the image's own start, if it is read in place.
  Index locateInImage(Point point) const;
  void fillStepOffsets() const;
  void copyLine(Index line, Span span, Index firstPixel) const;
  Index getDistanceToNext(unsigned tap) const;
  Value hasPairsAcross(unsigned tap) const;
  Index makePairs(Index count) const;

  const BandLayout &layout;
  const Problem &problem = layout.problem;
  Emitter &e = problem.e;
  const LoopGroup &taps = layout.taps.group;
  BandScratch own;
  const DotInstruction &plain;
  Point matrix;
  Index zero = e.index(0);
  /// Of the results that the band is for.
  Span rows = {zero, zero}, columns = {zero, zero};
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_CONVOLUTION_BAND_H
