// A linalg op on memrefs, as the parts of the general path share it.

#ifndef MP_LIB_CODEGEN_X86_GENERIC_NEST_H
#define MP_LIB_CODEGEN_X86_GENERIC_NEST_H

#include "../Threading/Partition.h"
#include "mp/Codegen/Utils/Lockstep/Analysis.h"
#include "mp/Codegen/Utils/Lockstep/LinalgLoops.h"
#include "mp/Codegen/X86/Target.h"

namespace mlir::mp {

struct Nest : LinalgLoops {
  Nest(Emitter &e, linalg::LinalgOp op, const X86Target &target);

  /// Runs `body` on threads, for each of `rows` and a part of its `columns`,
  /// which starts at a multiple of `granule`.
  void forEachRow(const LoopGroup &rows, Index columns,
                  std::optional<int64_t> granule,
                  function_ref<void(const Point &, Span)> body) const;
  /// The same for each iteration of the parallel loops.
  void forEachResult(function_ref<void(const Point &)> body) const;

  /// The lanes of a vector along `loop`: two registers, or fewer if it is
  /// short.
  int64_t chooseWidth(unsigned loop) const;
  /// Runs `body` on each whole vector of `span` along `loop`, and then on the
  /// rest. Only a span that ends with the loop has a rest.
  SmallVector<Value> forEachVector(
      const Point &start, unsigned loop, Span span, int64_t width,
      ValueRange carried,
      function_ref<SmallVector<Value>(const Point &, const Lanes &, ValueRange)>
          body) const;

  /// How many copies of the body are worth their code.
  int64_t countCopies() const;

  const X86Target &target;
  /// The ops of the body.
  int64_t bodySize = 0;
  bool isSequential;
  /// If every result is a float sum that takes the row order: their terms.
  SmallVector<Value> sumTerms;
};

/// How the lanes are results. `tileLoop` is the loop along which operands that
/// are not contiguous along the lanes are transposed, if any.
void emitResultLanes(const Nest &nest, const LockstepAnalysis &analysis,
                     std::optional<unsigned> tileLoop);
/// Whether `emitResultLanes` would transpose `operand`.
bool isTiled(OpOperand &operand, unsigned laneLoop, unsigned tileLoop);

/// Whether the lanes can be iterations of the last serial loop.
bool canTakeTermLanes(const Nest &nest, const LockstepAnalysis &analysis);
void emitTermLanes(const Nest &nest, const LockstepAnalysis &analysis);

/// Memory for the thread that runs what `e` emits.
Value allocateOnStack(Emitter &e, ArrayRef<int64_t> shape, Type element);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GENERIC_NEST_H
