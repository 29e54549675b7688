// Python numbers as the rank-0 arrays that the kernel ABI passes scalars in.

#ifndef MP_PYTHON_SCALAR_H
#define MP_PYTHON_SCALAR_H

#include "Array.h"

namespace mp::python {

/// Rounds a float once. Raises OverflowError for a value outside the type.
Array importScalar(nb::handle number, MpDataType dtype, const char *name,
                   Arena &arena);

nb::object exportScalar(const Array &array);

} // namespace mp::python

#endif // MP_PYTHON_SCALAR_H
