// An operand of a contraction, as a `DotInstruction` steps through it.

#ifndef MP_LIB_CODEGEN_X86_GEMM_OPERAND_H
#define MP_LIB_CODEGEN_X86_GEMM_OPERAND_H

#include "Microkernel/DotInstruction.h"
#include "mp/Codegen/Utils/Contraction/Prologue.h"

namespace mlir::mp {

/// Memory that is to be prefetched, in pairs of cache lines.
struct LinePairs {
  /// `[pair / P, pair % P, element]`.
  Value view;
  Index count;
};

/// Whether the operand runs through memory along `loop`. Several k may share an
/// element, from which a prologue takes them.
bool runsAlong(const Access &access, unsigned loop, bool hasPrologue);

/// How many k of `op` lie in an i32 of its right operand, if they are codes
/// that `Gemv::emitCodes` takes; otherwise 0.
int64_t countCodesPerWord(ContractOp op);

/// Like an `Access`, but it runs any prologue, and the loop over K counts
/// steps. If a step takes several k, its elements come as one packed i32, with
/// zeros for those beyond K.
class GemmOperand {
public:
  GemmOperand(Emitter &e, ContractOp op, DotInstruction::Side side,
              const DotInstruction &dot);
  /// A view of an operand, whose loop `k` has `sizeK` elements.
  GemmOperand(Access view, DotInstruction::Side side, const DotInstruction &dot,
              unsigned k, Index sizeK, Prologue prologue = {});
  /// Its memory as i32, each of which is a step.
  GemmOperand asWords() const;

  const Prologue &getPrologue() const { return prologue; }
  int64_t getStepSize() const { return dotK; }
  /// What an element takes in memory.
  int64_t getStoredBits() const;
  const Access &getAccess() const { return access; }
  const DotInstruction &getDot() const { return dot; }
  /// Of the lanes that `load` gives.
  Type getElementType() const;
  int64_t getElementBits() const {
    return getElementType().getIntOrFloatBitWidth();
  }
  bool isInnermost(unsigned loop) const {
    return runsAlong(access, loop, prologue && loop == k);
  }

  /// How many iterations of `loop` read one cache line.
  int64_t getLine(unsigned loop) const;
  /// How many of `count` iterations of `loop` from `point` on may be loaded as
  /// lanes without a count. A last step that reaches beyond K may not.
  Index countWhole(const Point &point, unsigned loop, Index count) const;

  Value load(Emitter &e, const Point &point, const Lanes &lanes) const;
  /// Runs any prologue on `elements`, which stand at `point`.
  Value compute(Emitter &e, Value elements, const Point &point,
                const Lanes &lanes) const;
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
  /// How many consecutive k share an element.
  int64_t getRepeats() const;
  /// A vector of values, with `point` and `lanes` counted in k.
  Value read(Emitter &e, const Point &point, const Lanes &lanes) const;
  Value loadWords(Emitter &e, const Point &first, const Lanes &lanes) const;
  /// A vector of elements across K.
  Value loadAcross(Emitter &e, const Point &point, const Lanes &lanes) const;

  Access access;
  const DotInstruction &dot;
  DotInstruction::Side side;
  int64_t dotK;
  unsigned k;
  bool isPanels = false, isWords = false;
  Prologue prologue;
  /// In elements.
  Index sizeK;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_OPERAND_H
