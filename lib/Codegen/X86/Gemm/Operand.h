// An operand of a contraction, as a `DotInstruction` steps through it.

#ifndef MP_LIB_CODEGEN_X86_GEMM_OPERAND_H
#define MP_LIB_CODEGEN_X86_GEMM_OPERAND_H

#include "Microkernel/DotInstruction.h"
#include "mp/Codegen/Utils/Access.h"

namespace mlir::mp {

/// Memory that is to be prefetched, in pairs of cache lines.
struct LinePairs {
  /// `[pair / P, pair % P, element]`.
  Value view;
  Index count;
};

/// Like an `Access`, but the loop over K counts steps. If a step takes several
/// k, its elements come as one packed i32, with zeros for those beyond K.
class GemmOperand {
public:
  GemmOperand(Emitter &e, ContractOp op, DotInstruction::Side side,
              const DotInstruction &dot);
  /// A view of an operand, whose loop `k` has `sizeK` elements.
  GemmOperand(Access view, DotInstruction::Side side, const DotInstruction &dot,
              unsigned k, Index sizeK);

  const Access &getAccess() const { return access; }
  const DotInstruction &getDot() const { return dot; }
  /// Of the lanes that `load` gives.
  Type getElementType() const;
  int64_t getElementBits() const {
    return getElementType().getIntOrFloatBitWidth();
  }
  bool isInnermost(unsigned loop) const { return access.isInnermost(loop); }

  /// How many iterations of `loop` read one cache line.
  int64_t getLine(unsigned loop) const;
  /// How many of `count` iterations of `loop` from `point` on may be loaded as
  /// lanes without a count. A last step that reaches beyond K may not.
  Index countWhole(const Point &point, unsigned loop, Index count) const;

  Value load(Emitter &e, const Point &point, const Lanes &lanes) const;
  /// Turns what `load` gives into an operand of the dot instruction.
  Value widen(Emitter &e, Value loaded) const;
  /// Prefetches what a load along `loop` would start with.
  void prefetch(Emitter &e, const Point &point, unsigned loop) const;
  /// The memory of `width` iterations of the loop `n` and `steps` of K, from
  /// `point` on. The operand must be contiguous along one of the two.
  LinePairs findLines(Emitter &e, const Point &point, unsigned n, int64_t width,
                      Index steps) const;

  /// `packed`, without the elements of `step` that lie beyond K.
  Value clearBeyondK(Emitter &e, Value packed, Index step) const;

private:
  Point toElements(Point point) const;
  /// A vector of elements across K.
  Value loadAcross(Emitter &e, const Point &point, const Lanes &lanes) const;

  Access access;
  const DotInstruction &dot;
  DotInstruction::Side side;
  int64_t dotK;
  unsigned k;
  bool isPanels = false;
  /// In elements.
  Index sizeK;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_OPERAND_H
