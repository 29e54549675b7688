// Gathers the elementwise ops that compute an operand into a prologue.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_PROLOGUES_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_PROLOGUES_H

#include "Inputs.h"

namespace mlir::mp {

/// A region of `mpk.contract` while it is being built.
struct Draft {
  /// Returns the argument that takes the elements of `input`.
  Value addInput(const Input &input, Location loc);

  std::unique_ptr<Block> body = std::make_unique<Block>();
  /// One for each of the last arguments of `body`.
  SmallVector<Input, 3> inputs;
};

/// How many bytes a prologue may read for each that it yields.
enum class Reads : uint8_t { Fewer, AsMany, Any };

/// Returns a prologue for `operand`, which `sum` reads, if that is cheaper than
/// materializing it; otherwise a remark may say why not. Its first input is the
/// operand's own.
std::optional<Draft> formPrologue(InputReader &reader, const Input &operand,
                                  Operation *sum, Reads limit);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_OPERANDS_PROLOGUES_H
