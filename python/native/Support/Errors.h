// Raising Python's exceptions and warnings.

#ifndef MP_PYTHON_ERRORS_H
#define MP_PYTHON_ERRORS_H

#include <nanobind/nanobind.h>

#include "mp-c/Kernel.h"

#include <sstream>
#include <string>
#include <string_view>

namespace mp::python {

namespace nb = nanobind;

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

[[noreturn]] void raiseMessage(nb::handle type, std::string_view message);

template <typename... Parts>
[[noreturn]] void raise(nb::handle type, const Parts &...parts) {
  raiseMessage(type, concat(parts...));
}

/// Raises the exception that stands for a failed status.
[[noreturn]] void raiseStatus(MpStatus status, std::string_view message);

/// The same for a function that reads or writes `path`, and has set `errno`.
[[noreturn]] void raiseFileStatus(MpStatus status, const char *message,
                                  const char *path);

/// Issues a RuntimeWarning, which the user's filters may turn into an error.
void warn(const std::string &message, int stackLevel);

/// All that `MP_MAX_WARNINGS` counts warn of, or nothing.
std::string describeWarnings(const int64_t *counts);

/// Takes a new reference from Python's C API, or throws the pending error.
inline nb::object stealOrThrow(PyObject *object) {
  if (!object)
    throw nb::python_error();
  return nb::steal(object);
}

inline const char *getTypeName(nb::handle object) {
  return object.is_none() ? "None" : Py_TYPE(object.ptr())->tp_name;
}

/// The class `mp_mlir.CompileError`.
nb::handle getCompileError();

} // namespace mp::python

#endif // MP_PYTHON_ERRORS_H
