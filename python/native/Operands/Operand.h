// Turns the objects that a caller passes into what a kernel can take.

#ifndef MP_PYTHON_OPERAND_H
#define MP_PYTHON_OPERAND_H

#include "Arrays/Array.h"
#include "PackedWeights.h"

#include <algorithm>
#include <variant>
#include <vector>

namespace mp::python {

/// What an argument or a result is in Python.
enum class Kind {
  Array,
  /// An array, or None for an op without that operand.
  OptionalArray,
  /// An array that the op can also take with its last two dimensions swapped.
  Matrices,
  Packed,
  Scalar,
  /// An array that the kernel updates in place.
  State,
  /// None, a number or an array, which a dispatcher takes as one of those.
  Parameter
};

/// An imported argument. A scalar stays an object until its type is known.
using Operand = std::variant<Array, const PackedWeights *, nb::handle>;
using Operands = std::pmr::vector<Operand>;

template <typename Predicate>
bool anyArray(const Operands &operands, Predicate predicate) {
  return std::ranges::any_of(operands, [&](const Operand &operand) {
    const auto *array = std::get_if<Array>(&operand);
    return array && predicate(*array);
  });
}

/// Views any kind of array without a copy, in the CPU's memory or on a CUDA
/// device. Errors call it `name`.
Array importFromAnywhere(nb::handle object, const char *name, Access access,
                         Arena &arena);

Operand importOperand(nb::handle object, Kind kind, const char *name,
                      Arena &arena);

/// Hands an array from `Array::allocate` over to `library`. One on a device is
/// its library's already.
nb::object exportArray(Array array, Library library);

} // namespace mp::python

#endif // MP_PYTHON_OPERAND_H
