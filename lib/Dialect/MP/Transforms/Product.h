// Recognises a linalg contraction, and arranges its operands as matrices.

#ifndef MP_LIB_DIALECT_MP_TRANSFORMS_PRODUCT_H
#define MP_LIB_DIALECT_MP_TRANSFORMS_PRODUCT_H

#include "Pointwise.h"
#include "mp/Analysis/Sums/SumOfProducts.h"

namespace mlir::mp {

/// `convert(element) - zeroPoint`, where only the rounding may lose anything.
struct Multiplicand : IndexedTensor {
  bool isUnsigned = false;
  /// The float type that the elements are rounded to first, or null.
  Type rounding = nullptr;
  /// A scalar from outside the op, or null.
  Value zeroPoint = nullptr;
  /// Whether that is extended to the accumulator with zeros.
  bool isZeroPointUnsigned = false;
};

/// `init += lhs * rhs`. The loops are the dimensions of `init`, and then K.
struct Product {
  /// The error says why no mp op computes `op`.
  static llvm::Expected<Product> match(linalg::LinalgOp op);

  RankedTensorType getType() const {
    return cast<RankedTensorType>(init.getType());
  }
  Type getAcc() const { return getType().getElementType(); }
  /// Also the number of the loop over K.
  int64_t getRank() const { return getType().getRank(); }

  Multiplicand lhs, rhs;
  Value init;
  bool reassociate = false;
};

/// The operands of a product, in the shapes that `mp.matmul` takes.
class Matrices {
public:
  Matrices(Emitter &e, const Product &product);

  RankedTensorType getResultType(Type element) const;
  /// Whether the columns are the last dimension of the product.
  bool endsWithColumns() const;
  /// Gives a result of `getResultType` the shape of the product.
  Value restore(Value result) const;

  Value lhs, rhs;
  bool transposeA = false, transposeB = false;

private:
  Value arrange(const Multiplicand &operand, int64_t free, bool isLhs);

  Emitter &e;
  RankedTensorType type;
  /// The loops of the batch, and of each dimension of the result. `kUnit`
  /// stands for a dimension of size 1 that the product lacks.
  SmallVector<int64_t> batch, resultLoops;
};

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_TRANSFORMS_PRODUCT_H
