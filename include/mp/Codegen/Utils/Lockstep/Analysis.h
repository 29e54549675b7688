// How the values in a linalg op on memrefs change along one of its loops.

#ifndef MP_CODEGEN_UTILS_LOCKSTEP_ANALYSIS_H
#define MP_CODEGEN_UTILS_LOCKSTEP_ANALYSIS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/Support/Error.h"

namespace mlir::mp {

/// How a value changes from one iteration to the next.
struct Variation {
  enum Kind : uint8_t {
    Uniform,
    /// It grows by `stride`, and wraps as 64 bits do.
    Linear,
    /// Half the position, rounded down, plus something uniform.
    Halved,
    /// The position's lowest bit.
    Parity,
    Arbitrary,
  };
  Variation(Kind kind = Uniform) : kind(kind) {}
  static Variation growing(int64_t stride);
  bool operator==(const Variation &) const = default;

  Kind kind;
  int64_t stride = 0;
};

/// A linalg op in which consecutive iterations of one loop can run in lockstep,
/// as the lanes of a vector. Its body may hold arithmetic, loads, guards and
/// branches, and loops that all lanes take alike.
class LockstepAnalysis {
public:
  /// The error completes "as". With `scans`, each lane has a value of its own
  /// for a destination that `loop` does not index.
  static llvm::Expected<LockstepAnalysis>
  get(linalg::LinalgOp op, unsigned loop, bool scans = false);
  /// Fails unless `op` is a row op, which the lanes of a warp can share too. It
  /// has one loop and no guard, reads neighbouring elements, branches alike in
  /// all lanes, and either is pointwise or has a combiner of a row program.
  static std::optional<LockstepAnalysis> getRowOp(linalg::LinalgOp op);

  unsigned getLoop() const { return loop; }
  Variation getVariation(Value value) const { return variations.lookup(value); }
  bool areUniform(ValueRange values) const;
  /// Whether only the last of `indices` varies, and reaches neighbours.
  bool isRowAccess(ValueRange indices) const;
  /// Whether iterations must be taken in pairs, as two share a byte.
  bool takesPairs() const;

private:
  LogicalResult analyze(Block &block);
  LogicalResult analyze(Operation &op);
  Variation classify(Operation &op) const;

  unsigned loop = 0;
  DenseMap<Value, Variation> variations;
  /// Whether a row op may hold all that has been analyzed.
  bool suitsRows = true;
  Operation *obstacle = nullptr;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_LOCKSTEP_ANALYSIS_H
