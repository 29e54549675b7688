// NumPy arrays, through NumPy's C API: the floats of ml_dtypes export neither a
// buffer format nor DLPack.

#ifndef MP_PYTHON_NUMPY_H
#define MP_PYTHON_NUMPY_H

#include "Array.h"

namespace mp::python::numpy {

/// Loads the C API. Precedes every other function here.
void initialize();

/// The name that ml_dtypes and PyTorch share for a float type that NumPy lacks,
/// and null for any other type.
const char *getExtensionName(MpDataType dtype);

bool isArray(nb::handle object);

Array importArray(nb::handle object, const char *name, Arena &arena);

/// Imports an object of the buffer protocol, whose format NumPy parses.
Array importBuffer(nb::handle object, const char *name, Arena &arena);

/// Hands an array from `Array::allocate` over to NumPy.
nb::object exportArray(Array array);

} // namespace mp::python::numpy

#endif // MP_PYTHON_NUMPY_H
