#include "Scalar.h"

#include "NumPy.h"
#include "mp/Formats/SmallFloats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

namespace mp::python {

static_assert(std::endian::native == std::endian::little,
              "a scalar is the low bytes of a 64-bit word");

/// Rounds to `digits` significant bits, in a type whose normal values start at
/// `2^minExponent`. Rounding to a wider type first would round twice.
static double roundToDigits(double value, int digits, int minExponent) {
  int exponent = 0;
  std::frexp(value, &exponent);
  int unit = std::max(exponent, minExponent + 1) - digits;
  return std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
}

static double decodeHalf(uint64_t bits) {
  return PyFloat_Unpack2(reinterpret_cast<const char *>(&bits), /*le=*/1);
}

static std::optional<uint64_t> encodeSmall(double value,
                                           const runtime::SmallFloat &type) {
  double rounded =
      roundToDigits(value, type.mantissaBits + 1, type.getMinExponent());
  if (std::isinf(rounded) != std::isinf(value))
    return std::nullopt;
  std::optional<uint64_t> found;
  for (uint64_t code = 0; code < 1U << type.bits; ++code) {
    double own = type.decode(code);
    // Of two zeros, the one of the right sign; of several NaNs, the last
    // positive one, which is quiet.
    if (std::isnan(value) ? std::isnan(own) && (!found || code < 0x80)
                          : own == rounded && (!found || std::signbit(value)))
      found = code;
  }
  return found;
}

static bool isComplexOrText(nb::handle number) {
  nb::object dtype = nb::getattr(number, "dtype", nb::none());
  nb::str kind(nb::getattr(dtype, "kind", nb::str("")));
  return std::strpbrk(kind.c_str(), "cSUO");
}

/// The two encoders return nothing on failure, perhaps with an error pending.
static std::optional<uint64_t> encodeFloat(nb::handle number,
                                           MpDataType dtype) {
  // NumPy would drop an imaginary part, and parse text.
  if (!PyFloat_Check(number.ptr()) && isComplexOrText(number)) {
    PyErr_SetNone(PyExc_TypeError);
    return std::nullopt;
  }
  double value = PyFloat_AsDouble(number.ptr());
  if (PyErr_Occurred())
    return std::nullopt;
  if (dtype.bits == 64)
    return std::bit_cast<uint64_t>(value);
  if (const auto *small = runtime::SmallFloat::find(dtype))
    return encodeSmall(value, *small);

  uint64_t bits = 0;
  auto *bytes = reinterpret_cast<char *>(&bits);
  bool isBFloat = dtype.code == MP_TYPE_BFLOAT;
  if (isBFloat && std::isfinite(value))
    value = std::clamp(roundToDigits(value, 8, -126), -0x1p128, 0x1p128);
  int status = dtype.bits == 32 || isBFloat
                   ? PyFloat_Pack4(value, bytes, /*le=*/1)
                   : PyFloat_Pack2(value, bytes, /*le=*/1);
  if (status != 0)
    return std::nullopt;
  return isBFloat ? bits >> 16 : bits;
}

static std::optional<uint64_t> encodeInteger(nb::handle number,
                                             MpDataType dtype) {
  // NumPy's booleans have no __index__.
  if (dtype.code == MP_TYPE_BOOL &&
      nb::isinstance(number, nb::module_::import_("numpy").attr("bool_")))
    return PyObject_IsTrue(number.ptr());
  // Nor have the integers of ml_dtypes.
  const char *extension = numpy::getExtensionName(dtype);
  bool isExtension =
      extension &&
      nb::isinstance(number, nb::module_::import_("ml_dtypes").attr(extension));
  nb::object integer = nb::steal(isExtension ? PyNumber_Long(number.ptr())
                                             : PyNumber_Index(number.ptr()));
  if (!integer.is_valid())
    return std::nullopt;

  if (dtype.code == MP_TYPE_INT) {
    int64_t value = PyLong_AsLongLong(integer.ptr());
    int64_t sign = value >> (dtype.bits - 1);
    if (PyErr_Occurred() || (sign != 0 && sign != -1))
      return std::nullopt;
    return value;
  }
  uint64_t value = PyLong_AsUnsignedLongLong(integer.ptr());
  uint64_t width = dtype.code == MP_TYPE_BOOL ? 1 : dtype.bits;
  if (PyErr_Occurred() || std::bit_width(value) > width)
    return std::nullopt;
  return value;
}

Array importScalar(nb::handle number, MpDataType dtype, const char *name,
                   Arena &arena) {
  std::optional<uint64_t> bits = isFloat(dtype) ? encodeFloat(number, dtype)
                                                : encodeInteger(number, dtype);
  if (!bits) {
    bool isNumber =
        !PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_OverflowError);
    PyErr_Clear();
    if (isNumber)
      raise(PyExc_OverflowError, name, " must fit ", formatType(dtype),
            ", but is ", nb::str(number).c_str());
    raise(PyExc_TypeError, name, " must be ",
          isFloat(dtype) ? "a number" : "an integer", " (", formatType(dtype),
          "), but is ", getTypeName(number));
  }

  uint64_t *word = arena.allocate<uint64_t>(1).data();
  *word = *bits;
  Array array;
  array.data = reinterpret_cast<std::byte *>(word);
  array.dtype = dtype;
  return array;
}

nb::object exportScalar(const Array &array) {
  uint64_t bits = 0;
  std::memcpy(&bits, array.data, array.getItemSize());
  int unused = 64 - array.dtype.bits;
  switch (array.dtype.code) {
  case MP_TYPE_INT:
    return nb::int_(static_cast<int64_t>(bits << unused) >> unused);
  case MP_TYPE_UINT:
    return nb::int_(bits);
  case MP_TYPE_BOOL:
    return nb::bool_((bits & 1) != 0);
  case MP_TYPE_BFLOAT:
    return nb::float_(std::bit_cast<float>(static_cast<uint32_t>(bits << 16)));
  default:
    if (const auto *small = runtime::SmallFloat::find(array.dtype))
      return nb::float_(small->decode(bits));
    if (array.dtype.bits == 16)
      return nb::float_(decodeHalf(bits));
    if (array.dtype.bits == 32)
      return nb::float_(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    return nb::float_(std::bit_cast<double>(bits));
  }
}

} // namespace mp::python
