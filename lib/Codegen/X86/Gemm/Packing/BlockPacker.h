// Brings the blocks of both operands into a worker's scratch memory.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PACKING_BLOCKPACKER_H
#define MP_LIB_CODEGEN_X86_GEMM_PACKING_BLOCKPACKER_H

#include "../Blocks.h"
#include "Unpacking.h"

namespace mlir::mp {

struct BlockPacker {
  Emitter &e;
  const Schedule &schedule;
  const WorkerScratch &own;
  const BlockPosition &at;
  const Problem &problem = at.problem;

  /// From the `band` of a convolution, or else from the operand itself. Also
  /// does what OperandSums.h describes.
  void packLhs(const Band *band) const;
  /// Packs `columns`, the first of which goes to the column `place`.
  void packRhs(Span columns, Index place) const;
  /// The same from panels of sub-byte elements. With a large M, unpacking them
  /// once here is cheaper than unpacking them in every microkernel.
  void unpackRhs(const Unpacker &unpacker, Value panels, Span columns,
                 Index place) const;

  /// Whether all packed values meet the condition of Subnormals.h.
  Value cannotFlush() const;
  /// The least exponent in some packed rows, or in a packed column of tiles.
  Index scanLhs(Span rows) const;
  Index scanRhs(Index place) const;
  /// What was found in all that is packed of an operand.
  Index loadExponent(DotInstruction::Side side) const;

private:
  void storeExponent(Index exponent, DotInstruction::Side side) const;
  void copyLhs() const;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_PACKING_BLOCKPACKER_H
