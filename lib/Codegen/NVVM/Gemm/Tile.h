// How the warps of a block multiply what is in shared memory. Each `TileKind`
// is one implementation.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_TILE_H
#define MP_LIB_CODEGEN_NVVM_GEMM_TILE_H

#include "Staging.h"

namespace mlir::mp::nvvm {

/// Where a block's finished accumulators lie in shared memory. The sums of each
/// operand follow them.
class SharedAccs {
public:
  SharedAccs(Type accType, int64_t rows, int64_t columns)
      : bytes(getByteSize(accType)), rows(rows), pitch(columns + kPadding) {}

  Index locate(Index row, Index column) const {
    return (row * pitch + column) * bytes;
  }
  Index locateRhs(Index column) const {
    return (column + rows * pitch) * bytes;
  }
  Index locateLhs(Index row) const { return locateRhs(row + pitch); }
  int64_t getBytes() const { return ((rows + 1) * pitch + rows) * bytes; }

private:
  /// Spreads the rows that a warp stores at once over the banks.
  static constexpr int64_t kPadding = 8;
  int64_t bytes, rows, pitch;
};

/// One warp's part of a block.
struct WarpPart {
  Emitter &e;
  const Problem &problem;
  const Schedule &schedule;
  const StagedOperand &lhs, &rhs;
  /// Its first row and column in the block.
  Index row, column;
  Index lane;
};

class Tile {
public:
  virtual ~Tile() = default;

  /// A thread's accumulators at the start.
  virtual SmallVector<Value> getZeros() const = 0;
  /// Adds to `accs` the products of stage number `stage`.
  virtual SmallVector<Value> multiply(Index stage, ValueRange accs) const = 0;
  virtual void store(ValueRange accs, const SharedAccs &to) const = 0;
};

std::unique_ptr<Tile> createMmaTile(const WarpPart &part);
std::unique_ptr<Tile> createFmaTile(const WarpPart &part);

/// What the rest of the kernel needs to know of a `TileKind`.
struct TileTraits {
  /// The kernel's name in profiles.
  StringRef name;
  std::unique_ptr<Tile> (*create)(const WarpPart &part);
  /// Tensor cores take both operands in one type, and sum in their own order.
  bool usesTensorCores;
  /// Whether it reads shared memory with `ldmatrix`.
  bool loadsMatrices;
  /// The least width of a warp's part.
  int64_t leastWarpN;
};

TileTraits getTraits(TileKind tile);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_TILE_H
