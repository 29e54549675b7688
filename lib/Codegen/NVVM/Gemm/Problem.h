// A contraction's dimensions, with its operands as GPU threads read them.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_PROBLEM_H
#define MP_LIB_CODEGEN_NVVM_GEMM_PROBLEM_H

#include "../Utils/GlobalAccess.h"
#include "mp/Codegen/Utils/Contraction/Prologue.h"
#include "mp/Codegen/Utils/Contraction/Taps.h"

namespace mlir::mp::nvvm {

/// The type of an operand's values, once they are unpacked and scaled.
Type getOperandType(ContractOp op, ContractOp::InputPosition side);

/// The left or the right operand.
struct GemmOperand {
  GemmOperand(const GemmDims &dims, ContractOp::InputPosition side);

  /// The values of consecutive k that share an element in memory.
  int64_t getValuesPerElement() const {
    return packedBits ? 32 / packedBits : 1;
  }
  Value isAligned(Emitter &e, unsigned loop, int64_t width) const;

  struct Elements {
    Value data, scales;
  };
  /// The value at `point`, as a vector of one `type`. For an image, the taps of
  /// `point` must be set.
  Value loadOne(Emitter &e, const Point &point, Type type) const;
  /// Runs any prologue on `elements`, whose lanes start at a multiple of their
  /// width. Those beyond the count get any value.
  Value compute(Emitter &e, Value elements, const Point &point,
                const Lanes &lanes) const;
  /// Of an image: whether `point` lies inside it, and not in its padding.
  Value isInside(Emitter &e, const Point &point) const;
  /// The values at `place` in each element, as a `type` that holds them.
  Value unpack(Emitter &e, Elements elements, Index place, Type type) const;
  /// Extends values, such as those that `unpack` gave.
  Value widen(Emitter &e, Value values, Type type) const;

  GlobalAccess access;
  std::optional<GlobalAccess> scales;
  Prologue prologue;
  /// If it is the image of a convolution.
  std::optional<Taps> taps;
  /// The K loop.
  unsigned k;
  /// The rows of the left operand, or the columns of the right.
  LoopGroup free;
  /// The bits of each value if memory holds packed i32, and otherwise 0.
  int64_t packedBits;
  bool isUnsigned;
  /// Whether the epilogue needs this operand's sums over k.
  bool isSummed;
};

struct Problem : GemmDims {
  Problem(Emitter &e, ContractOp op);

  /// Whether `finish` may take `width` columns at once.
  Value isResultAligned(int64_t width) const;
  /// Runs the epilogue on vectors of columns from `point` on, and stores the
  /// result. An operand's sums are null unless it `isSummed`.
  void finish(const Point &point, Value accs, Value lhsSums,
              Value rhsSums) const;

  Type accType;
  GemmOperand lhs, rhs;
  GlobalAccess dest;
  SmallVector<GlobalAccess> extras;
};

/// `acc + a * b` on vectors, fused for f32 and f64.
Value multiplyAdd(Emitter &e, Value a, Value b, Value acc);
Value buildZeros(Emitter &e, int64_t width, Type type);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_PROBLEM_H
