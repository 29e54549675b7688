// The tensors that an scf.for or an scf.while passes from one iteration on.

#ifndef MP_LIB_CODEGEN_BUFFERIZE_CARRIEDTENSORS_H
#define MP_LIB_CODEGEN_BUFFERIZE_CARRIEDTENSORS_H

#include "mlir/IR/Block.h"

namespace mlir::mp {

struct CarriedTensor {
  /// An operand of the terminator.
  OpOperand *next;
  /// The block's argument in the same place, if that is a tensor.
  Value old;

  /// Whether both have one ranked type.
  bool keepsType() const;
  /// Fails the call unless both have one shape.
  void guardShape() const;
};

/// None, unless `body` belongs to such a loop.
SmallVector<CarriedTensor> getCarriedTensors(Block &body);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_BUFFERIZE_CARRIEDTENSORS_H
