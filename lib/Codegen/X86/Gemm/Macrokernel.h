// The macrokernel: runs microkernels over a packed block of the left operand
// and one strip of the right, which is `strip_n` columns wide.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MACROKERNEL_H
#define MP_LIB_CODEGEN_X86_GEMM_MACROKERNEL_H

#include "Blocks.h"
#include "Microkernel/AmxMicrokernel.h"
#include "Microkernel/Microkernel.h"

namespace mlir::mp {

struct Macrokernel {
  const Blocks &blocks;
  Microkernels &microkernels;
  /// Null unless the schedule uses AMX.
  AmxMicrokernel *amx;
  const WorkerScratch &own;
  /// Null unless the right operand is panels.
  Value panels;

  const BlockPosition &at;
  Span columns;
  /// Whether the packed right operand has yet to be filled.
  Value lacksRhs;
  /// The accumulators of this leaf of K, from `at.blockColumns.begin` on, and
  /// whether an earlier block has begun them.
  Value accs, resumes;
  /// Up to this column, the last block of K writes the result itself.
  Index inPlaceEnd;
  /// Null if the left operand is packed.
  const Band *band;

  void multiply() const;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MACROKERNEL_H
