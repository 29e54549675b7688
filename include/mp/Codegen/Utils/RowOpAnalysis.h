// How the values in a linalg op on one row of memrefs depend on the column.

#ifndef MP_CODEGEN_UTILS_ROWOPANALYSIS_H
#define MP_CODEGEN_UTILS_ROWOPANALYSIS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {

/// How a value changes from one column to the next.
enum class Variation : uint8_t {
  Uniform,
  /// The column, plus something uniform.
  Consecutive,
  /// Half the column, rounded down, plus something uniform.
  Halved,
  /// The column's lowest bit.
  Parity,
  Arbitrary,
};

/// A linalg op whose columns can run in lockstep, as the lanes of a vector or a
/// warp. Its body may hold loops and branches that all columns take alike, and
/// loads and prefetches of neighbouring elements.
class RowOpAnalysis {
public:
  /// Fails for any other op.
  static std::optional<RowOpAnalysis> get(linalg::LinalgOp op);

  Variation getVariation(Value value) const { return variations.lookup(value); }
  /// Whether the columns must be taken in pairs, as two share a byte.
  bool takesPairs() const;

  /// For a reduction: how it combines, and what it adds in each column.
  arith::AtomicRMWKind kind = arith::AtomicRMWKind::assign;
  Operation *combiner = nullptr;
  Value term;

private:
  bool analyze(Block &block);
  bool analyze(Operation &op);
  bool isRowAccess(ValueRange indices) const;
  Variation classify(Operation &op) const;
  bool areUniform(ValueRange values) const;

  DenseMap<Value, Variation> variations;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_ROWOPANALYSIS_H
