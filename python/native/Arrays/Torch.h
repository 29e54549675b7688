// PyTorch tensors: DLPack, and what DLPack does not say of them. Nothing here
// links or imports PyTorch.

#ifndef MP_PYTHON_TORCH_H
#define MP_PYTHON_TORCH_H

#include "Array.h"

namespace mp::python::torch {

/// OpenMP keeps a thread count for each thread, and PyTorch applies that of
/// `torch.set_num_threads` only when the thread first uses it. This is such a
/// use, if PyTorch has been imported.
void adoptThreadCount();

/// The functions below may be used once this has said yes.
bool isTensor(nb::handle object);

Array importArray(nb::handle tensor, const char *name, Access access,
                  Arena &arena);

/// Whether autograd is recording what is computed from it.
bool needsGradient(nb::handle tensor);
/// Raises the error for the argument `name`, which needs a gradient.
[[noreturn]] void refuseGradient(const char *function, const char *name);

/// Raises an error under `torch.jit.trace` or `make_fx`.
void refuseTracers(const char *function);

/// Tells autograd that the tensor's values have changed.
void markWritten(nb::handle tensor);

/// Hands an array from `Array::allocate` over to PyTorch.
nb::object exportArray(Array array);

} // namespace mp::python::torch

#endif // MP_PYTHON_TORCH_H
