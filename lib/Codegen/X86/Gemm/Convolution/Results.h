// Runs the epilogue of a convolution, in either channel order.

#ifndef MP_LIB_CODEGEN_X86_GEMM_CONVOLUTION_RESULTS_H
#define MP_LIB_CODEGEN_X86_GEMM_CONVOLUTION_RESULTS_H

#include "../Blocks.h"

namespace mlir::mp {

/// Whether the result is contiguous from pixel to pixel, and so takes vectors
/// along the rows of the accumulators.
bool transposesResults(const Problem &problem);

/// Whether the rows of the result are evenly spaced, as those of a tile must
/// be.
Value hasEvenRows(const Problem &problem);

/// Finishes `columns` of the block `at`. `plain` takes one k in a step.
void writeResults(const BlockPosition &at, Span columns,
                  const WorkerScratch &own, const DotInstruction &plain);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_CONVOLUTION_RESULTS_H
