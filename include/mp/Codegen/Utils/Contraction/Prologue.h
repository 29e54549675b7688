// Computes an operand of a contraction from what memory holds, on vectors.

#ifndef MP_CODEGEN_UTILS_CONTRACTION_PROLOGUE_H
#define MP_CODEGEN_UTILS_CONTRACTION_PROLOGUE_H

#include "mp/Codegen/Utils/Access.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::mp {

/// How an access follows a loop that it uses in one dimension alone, as
/// `loop floordiv repeats` or as `loop mod period`. Quantized weights have the
/// first in their scales and packed codes, and the second in their shifts.
struct Repetition {
  static std::optional<Repetition> match(AffineMap map, unsigned loop);

  unsigned dim;
  int64_t repeats = 1;
  /// 0 if there is none.
  int64_t period = 0;
};

/// Whether `count` iterations of `loop`, from a multiple of `count` on, read
/// one element.
bool isUniform(const Access &access, unsigned loop, int64_t count);

/// Like `Access::load`, for lanes that start at a multiple of their width. It
/// loads each element of a `Repetition` only once.
Value loadAligned(Emitter &e, const Access &access, const Point &point,
                  const Lanes &lanes);

struct Prologue {
  Prologue() = default;
  Prologue(ContractOp op, ContractOp::InputPosition side);

  explicit operator bool() const { return body != nullptr; }

  /// The operand's values, from a vector of its `elements` and the vector that
  /// `load` gives for each side input.
  Value apply(Emitter &e, Value elements,
              function_ref<Value(const Access &)> load) const;

  Block *body = nullptr;
  SmallVector<Access, 2> sideInputs;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_CONTRACTION_PROLOGUE_H
