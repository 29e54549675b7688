// A square of an operand, transposed in registers and kept on the stack.

#ifndef MP_LIB_CODEGEN_X86_GENERIC_TILE_H
#define MP_LIB_CODEGEN_X86_GENERIC_TILE_H

#include "mp/Codegen/Utils/Access.h"

namespace mlir::mp {

/// Transposes each square that the 128-bit parts of `vectors` form, with one
/// `punpckl` and one `punpckh` per pair and round.
void transposeParts(Emitter &e, MutableArrayRef<Value> vectors);

/// The operand is contiguous `down` the tile, and its rows are vectors
/// `across`. Both have the same width.
class TransposedTile {
public:
  TransposedTile(Emitter &e, Access access, Point corner, const Lanes &down,
                 const Lanes &across);

  /// Copies from the operand, or to it.
  void fill() const;
  void drain() const;

  Value loadRow(Index row) const;
  void storeRow(Value vector, Index row) const;

private:
  Emitter &e;
  Access access;
  Point corner;
  Lanes down, across;
  Value buffer;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GENERIC_TILE_H
