// The loops of a linalg op on memrefs, and which of them may run in any order.

#ifndef MP_CODEGEN_UTILS_LOCKSTEP_LINALGLOOPS_H
#define MP_CODEGEN_UTILS_LOCKSTEP_LINALGLOOPS_H

#include "mp/Codegen/Utils/Access.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::mp {

/// Whether two memrefs may share memory.
bool mayOverlap(Value a, Value b);

/// Whether each iteration of `loop` has an index of its own in `dest`.
bool separates(const Access &dest, unsigned loop);

/// Why all iterations of `op` must run in order, or nothing. It completes "as".
std::optional<StringRef> findDependence(linalg::LinalgOp op);

/// Reports that `op` is not vectorized. `reason` completes "as".
void remarkOnPlainLoops(linalg::LinalgOp op, const Twine &reason);

/// Loops whose size is a static 1 are neither parallel nor serial.
struct LinalgLoops {
  LinalgLoops(Emitter &e, linalg::LinalgOp op);

  LoopGroup getGroup(ArrayRef<unsigned> loops) const;
  Point getOrigin() const { return Point(sizes.size(), e.index(0)); }
  /// False if a loop is empty. The others may then be of any length.
  Value hasIterations() const;

  /// Whether the serial loops all work on one element of `dest`, which can then
  /// stay in a register.
  bool isCarried(OpOperand &dest) const;
  /// The values of the body that depend on a carried destination.
  SetVector<Value> findCarriedValues() const;
  /// Whether those are plain arithmetic, on which no load, guard or branch
  /// depends. The body may then run on outdated values.
  bool canRunAhead() const;
  /// Whether, moreover, every destination is carried and keeps its value in
  /// most steps: it is a selection, an extreme or a logical combination.
  bool isSelection() const;
  /// Whether an iteration may have changed a carried destination. `translate`
  /// gives the scalar or vector that was emitted for a value of the body.
  Value mayChange(function_ref<Value(Value)> translate) const;
  bool hasGuards() const;

  /// Runs one iteration on scalars. `carried` has the values of the carried
  /// destinations, whose next values it returns. It stores the others. It does
  /// not load the elements that `copies` has.
  SmallVector<Value> emitScalarStep(const Point &point, ValueRange carried,
                                    IRMapping copies = {}) const;
  SmallVector<Value> loadCarried(const Point &point) const;
  void storeCarried(ValueRange values, const Point &point) const;

  /// Runs the serial loops on scalars, for the result at `start`.
  void emitResult(const Point &start) const;

  using Step = function_ref<SmallVector<Value>(const Point &, ValueRange)>;
  /// Runs `step` for each iteration of `loops` from `start` on, in order. Up to
  /// `mostCopies` iterations of the inner ones are unrolled.
  SmallVector<Value> emitLoops(ArrayRef<unsigned> loops, const Point &start,
                               ValueRange carried, Step step,
                               int64_t mostCopies = 1) const;

  Emitter &e;
  mutable linalg::LinalgOp op;
  SmallVector<Index> sizes;
  /// Iterations that differ in a parallel loop write different elements.
  SmallVector<unsigned> parallel, serial;
  SmallVector<OpOperand *> carriedDests;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_LOCKSTEP_LINALGLOOPS_H
