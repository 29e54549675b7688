// An mpk.rows on memrefs, as the parts of its lowering share it.
//
// Where rows are not aligned, a thread has stripes in place of each vector, so
// that neighbouring lanes move neighbouring elements. Each column meets the
// same others in the same order, so the bits stay.

#ifndef MP_LIB_CODEGEN_NVVM_ROWS_ROWPROGRAM_H
#define MP_LIB_CODEGEN_NVVM_ROWS_ROWPROGRAM_H

#include "RowValues.h"

namespace mlir::mp::nvvm {

class RowProgram : public RowDims {
public:
  using Piece = RowValues::Piece;

  RowProgram(Emitter &e, RowsOp op);

  GlobalAccess getDest(unsigned i) {
    return getAccess(op, op.getInputs().size() + i);
  }
  /// Whether the operand has other elements for each row and column.
  bool isStreamed(unsigned operand);
  /// The body's arguments for those inputs.
  SmallVector<BlockArgument> getStreamedInputs();

  /// A matrix with a row for each chunk of a reduction over rows. Those read
  /// the results of the other reductions from a matrix of one column.
  void allocateScratch(Value reduction, Index height, Index length);
  bool hasScratch(Value reduction) const { return scratch.contains(reduction); }
  GlobalAccess getScratch(Value reduction) {
    return {scratch[reduction], e.getMultiDimIdentityMap(2)};
  }

  RowValues startRow(Index flat);
  /// `stride` threads share some vectors' worth of columns.
  Piece getPiece(const Point &start, Index at, Index stride);
  /// Does the work of `pass` on one piece, and returns the new `partials`.
  SmallVector<Value> emitPiece(const RowValues &row,
                               const RowPasses::Pass &pass, Piece &piece,
                               ValueRange partials);

  /// The columns of a vector.
  int64_t width;
  Index vectorsPerRow;
  /// Which form is being emitted: whole, aligned vectors, or stripes.
  bool isAligned = false;

private:
  int64_t chooseWidth();

  DenseMap<Value, Value> scratch;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_ROWS_ROWPROGRAM_H
