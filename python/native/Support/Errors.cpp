#include "Errors.h"

#include "Gil.h"

namespace mp::python {

nb::handle getCompileError() {
  static nb::handle type =
      stealOrThrow(PyErr_NewExceptionWithDoc(
                       "mp_mlir.CompileError",
                       "The IR was refused, or this machine cannot run it.",
                       PyExc_RuntimeError, nullptr))
          .release();
  return type;
}

void raiseMessage(nb::handle type, std::string_view message) {
  // A diagnostic quotes its source, which need not be UTF-8.
  nb::object text = stealOrThrow(
      PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  PyErr_SetObject(type.ptr(), text.ptr());
  throw nb::python_error();
}

static nb::handle getExceptionType(MpStatus status) {
  switch (status) {
  case MP_ERROR_TYPE:
    return PyExc_TypeError;
  case MP_ERROR_VALUE:
    return PyExc_ValueError;
  case MP_ERROR_INDEX:
    return PyExc_IndexError;
  case MP_ERROR_OVERFLOW:
    return PyExc_OverflowError;
  case MP_ERROR_MEMORY:
    return PyExc_MemoryError;
  case MP_ERROR_DEVICE:
    return PyExc_RuntimeError;
  default:
    return getCompileError();
  }
}

void raiseStatus(MpStatus status, std::string_view message) {
  raiseMessage(getExceptionType(status), message);
}

void raiseFileStatus(MpStatus status, const char *message, const char *path) {
  if (status != MP_ERROR_FILE)
    raiseStatus(status == MP_ERROR_UNSUPPORTED ? MP_ERROR_VALUE : status,
                message);
  PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
  throw nb::python_error();
}

std::string describeWarnings(const int64_t *counts) {
  std::string text;
  auto add = [&](int kind, const char *verb, const char *one, const char *many,
                 const char *rest) {
    if (int64_t count = counts[kind])
      text += concat(text.empty() ? "" : ", and ", verb, count,
                     count == 1 ? one : many, rest);
  };
  add(MP_WARNING_CLAMPED, "clamped ", " weight", " weights",
      " to the largest finite value of the storage type");
  add(MP_WARNING_OFFSET, "repaired ", " offset", " offsets", "");
  add(MP_WARNING_INDEX, "took row 0 for ", " index", " indices",
      " outside the table");
  return text;
}

void warn(const std::string &message, int stackLevel) {
  ParkAtExit park;
  if (PyErr_WarnFormat(PyExc_RuntimeWarning, stackLevel, "%s",
                       message.c_str()) != 0)
    throw nb::python_error();
}

} // namespace mp::python
