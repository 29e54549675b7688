// What the quantized ops ask of their parameters. The verifiers check it where
// it is known at compile time, and mp-to-linalg guards the rest.

#ifndef MP_DIALECT_MP_IR_QUANTIZATION_H
#define MP_DIALECT_MP_IR_QUANTIZATION_H

#include "mlir/IR/Value.h"

#include <optional>

namespace mlir::mp {

enum class Activation : uint32_t;
enum class IntegerRounding : uint32_t;

/// The integers from `min` to `max`, both included.
struct IntegerRange {
  int64_t min = 0, max = 0;

  /// The values of an integer type, or of the elements of a tensor.
  static IntegerRange of(Type type, bool isUnsigned = false);

  bool contains(IntegerRange other) const {
    return min <= other.min && other.max <= max;
  }
  /// The zero point that makes `getReach` least.
  int64_t getMiddle() const { return (min + max + 1) / 2; }
  /// The largest `|x - z|`, for x in this range and z among `zeroPoints`.
  int64_t getReach(IntegerRange zeroPoints) const {
    return std::max(max - zeroPoints.min, zeroPoints.max - min);
  }
};

/// A zero point, a scale or the like: one value, or a tensor of them.
struct QuantParameter {
  StringRef name;
  /// Null if the op lacks it.
  Value value;

  /// A tensor of rank r has the sizes of `leader` in the last r of `dims`.
  Value leader = nullptr;
  StringRef leaderName = {};
  SmallVector<int64_t> dims = {};

  /// For an integer: the values that it may have, and how its bits are read.
  IntegerRange allowed = {};
  bool isUnsigned = false;

  /// For a scale: the type that it is converted to, and whether it divides.
  Type real = nullptr;
  bool divides = false;

  /// 0 for a scalar.
  int64_t getRank() const;
  /// The range of a constant integer, or nothing if it is not constant or has
  /// no elements. An absent parameter is the constant 0.
  std::optional<IntegerRange> getConstantRange() const;
  /// The constant range if there is one, or else the range of its type.
  IntegerRange getStaticRange() const;
  /// What a scale must be, for a message.
  std::string describeScales() const;
  /// Checks the values of a constant.
  LogicalResult verifyValues(Operation *op) const;
};

/// What `mp.quantized_matmul` and an `mp.conv` of integers ask of their sum.
/// The input of a convolution is `a`, and a filter is a column of `b`.
struct ProductParameters {
  QuantParameter aZeroPoint, bZeroPoint, scale, multiplier, shift, rowScale,
      outZeroPoint;
  /// Not in `getPresent`: its shape and its range are constraints of their own.
  QuantParameter bias;

  /// `result` is the type of an element.
  Type acc = nullptr, result = nullptr;
  bool isUnsignedA = false, isUnsignedB = false;
  std::optional<IntegerRounding> rounding = std::nullopt;
  std::optional<Activation> activation = std::nullopt;

  SmallVector<QuantParameter> getPresent() const;

  /// The largest K at which no sum overflows, for zero points and a bias in
  /// these ranges, which must be allowed.
  int64_t getSafeK(IntegerRange aZeroPoints, IntegerRange bZeroPoints,
                   IntegerRange biases) const;
  /// Whether this K, which may be dynamic, is safe whatever a call brings.
  bool alwaysFits(int64_t sizeK) const;
  /// What to do about a sum that may overflow, for a message.
  StringRef getCure() const;
};

/// Those of `mp.quantize` and `mp.dequantize`.
struct AffineParameters {
  QuantParameter scale, zeroPoint;

  SmallVector<QuantParameter> getPresent() const;
};

/// The least and the greatest magnitude from which packing makes a scale, by
/// dividing by `largest`, the largest stored integer. They keep every scale
/// normal, and every stored value finite.
std::pair<APFloat, APFloat> getMagnitudeLimits(int64_t largest);

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_QUANTIZATION_H
