// The values that the reference interpreter computes with.

#ifndef MP_REFERENCE_TENSOR_H
#define MP_REFERENCE_TENSOR_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Error.h"

#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <vector>

namespace mlir::mp::reference {

/// The type of error bounds. Its range holds any product of two f64 values.
using Real = long double;

/// The allowance of an element that may have any value, NaN included.
inline constexpr Real kUnbounded = std::numeric_limits<Real>::infinity();

/// One number, of a type that its user knows. The low half of a complex number
/// is its real part.
struct Scalar {
  APInt bits;
  /// How far a correct kernel's value can be from this one. Zero means the same
  /// bits, or any NaN for a NaN. That of an integer is zero or unbounded.
  Real allowance = 0;

  static Scalar ofIndex(int64_t index) {
    return {APInt(64, index, /*isSigned=*/true)};
  }

  bool isInDoubt() const { return allowance != 0; }
};

/// The width of `Scalar::bits` for a type that `Tensor` supports.
unsigned getBitWidth(Type type);

/// A row-major array of scalars in host byte order, each with its allowance. A
/// scalar argument has rank 0, packed weights are their `[N, K]` matrix, and an
/// element takes whole bytes.
class Tensor {
public:
  /// Whether a tensor can have elements of `type`.
  static bool supports(Type type);

  /// The bytes that the elements take, unless a size is negative or the count
  /// overflows.
  static std::optional<int64_t> getByteSize(Type elementType,
                                            ArrayRef<int64_t> shape);

  /// Makes a tensor of zeros that starts on a cache line, so that it can time a
  /// kernel too. Fails if it does not fit in memory.
  static llvm::Expected<Tensor> create(Type elementType,
                                       ArrayRef<int64_t> shape);

  /// A copy of the bits and allowances, as a `type` of the same width.
  llvm::Expected<Tensor> copyAs(Type type) const;

  Type getElementType() const { return elementType; }
  ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getRank() const { return std::ssize(shape); }
  int64_t getNumElements() const { return numElements; }
  int64_t getElementBytes() const { return elementBytes; }

  bool isFloat() const { return semantics != nullptr; }
  const llvm::fltSemantics &getSemantics() const { return *semantics; }

  ArrayRef<char> getBytes() const {
    return {data, static_cast<size_t>(numElements * elementBytes)};
  }
  MutableArrayRef<char> getBytes() {
    return {data, static_cast<size_t>(numElements * elementBytes)};
  }

  /// Elements are addressed by their position in row-major order.
  APInt getBits(int64_t position) const;
  void setBits(int64_t position, const APInt &bits);

  Scalar load(int64_t position) const {
    return {getBits(position), getAllowance(position)};
  }
  void store(int64_t position, const Scalar &scalar) {
    setBits(position, scalar.bits);
    setAllowance(position, scalar.allowance);
  }

  APFloat getFloat(int64_t position) const {
    return APFloat(*semantics, getBits(position));
  }
  void setFloat(int64_t position, const APFloat &value) {
    assert(&value.getSemantics() == semantics && "round the value first");
    setBits(position, value.bitcastToAPInt());
  }

  /// Copies an element, with its allowance, from a tensor of the same type.
  void copyElement(int64_t position, const Tensor &source,
                   int64_t sourcePosition);

  /// Fills the tensor from memory in which the elements lie `strides` apart.
  void gather(const char *source, ArrayRef<int64_t> strides);

  /// If false, every allowance is zero.
  bool hasAllowances() const { return !allowances.empty(); }
  Real getAllowance(int64_t position) const {
    return hasAllowances() ? allowances[position] : 0;
  }
  void setAllowance(int64_t position, Real allowance);
  /// Lets several threads set the allowances of different elements.
  void reserveAllowances() { allowances.resize(numElements); }
  /// Lets every element have any value.
  void doubtAll() { allowances.assign(numElements, kUnbounded); }
  /// Whether some allowance is not zero.
  bool isInDoubt() const;
  /// Frees the allowances if all are zero.
  void trimAllowances();

  /// Spells an element with enough digits to tell it from its neighbors.
  std::string formatElement(int64_t position) const;
  /// Spells a position as an index: `[2, 0]`.
  std::string formatIndex(int64_t position) const;

private:
  Tensor() = default;

  struct Free {
    void operator()(char *memory) const { std::free(memory); }
  };

  Type elementType;
  const llvm::fltSemantics *semantics = nullptr;
  SmallVector<int64_t> shape;
  int64_t numElements = 0;
  int64_t elementBytes = 0;
  unsigned elementBits = 0;
  std::unique_ptr<char, Free> storage;
  char *data = nullptr;
  std::vector<Real> allowances;
};

/// A tensor that any number of SSA values can share. Only that of a memref
/// changes while it is shared.
using SharedTensor = std::shared_ptr<const Tensor>;

inline SharedTensor share(Tensor tensor) {
  return std::make_shared<const Tensor>(std::move(tensor));
}

/// What the type of an argument or a result asks of its tensor.
struct TensorPattern {
  Type elementType;
  /// May have dynamic sizes.
  SmallVector<int64_t> shape;

  /// Fails unless `type` is a ranked tensor or memref, packed weights or a
  /// scalar, with elements that a descriptor can have.
  static std::optional<TensorPattern> get(Type type);

  bool admits(ArrayRef<int64_t> sizes) const;
};

} // namespace mlir::mp::reference

#endif // MP_REFERENCE_TENSOR_H
