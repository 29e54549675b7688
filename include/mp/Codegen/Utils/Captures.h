// Gives an outlined region its own copies of the values from outside.

#ifndef MP_CODEGEN_UTILS_CAPTURES_H
#define MP_CODEGEN_UTILS_CAPTURES_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::mp {

class Captures {
public:
  explicit Captures(Region &region) : region(region) {
    getUsedValuesDefinedAbove(region, used);
  }

  /// The values that must be handed to the region: all but the constants.
  SmallVector<Value> getPassed() const {
    return llvm::filter_to_vector(used, std::not_fn(isConstant));
  }

  /// Clones the constants with `builder`, and replaces each passed value by
  /// `receive(position, type)`.
  void replace(OpBuilder &builder, function_ref<Value(int64_t, Type)> receive) {
    IRMapping copies;
    int64_t position = 0;
    for (Value value : used) {
      if (isConstant(value))
        builder.clone(*value.getDefiningOp(), copies);
      else
        copies.map(value, receive(position++, value.getType()));
    }
    // Following the uses of each value would be quadratic, as a constant has
    // some in every other region.
    region.walk([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands())
        if (Value copy = copies.lookupOrNull(operand.get()))
          operand.set(copy);
    });
  }

private:
  static bool isConstant(Value value) {
    return matchPattern(value, m_Constant());
  }

  Region &region;
  SetVector<Value> used;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_CAPTURES_H
