#include "Operand.h"

#include "Arrays/DLPack.h"
#include "Arrays/NumPy.h"
#include "Arrays/Torch.h"

namespace mp::python {

static Array viewArray(nb::handle object, const char *name, Access access,
                       Arena &arena) {
  if (numpy::isArray(object))
    return numpy::importArray(object, name, arena);
  if (torch::isTensor(object))
    return torch::importArray(object, name, access, arena);
  if (nb::hasattr(object.type(), "__dlpack__"))
    return dlpack::importArray(object, name, arena);
  if (PyObject_CheckBuffer(object.ptr()))
    return numpy::importBuffer(object, name, arena);
  raise(PyExc_TypeError, name, " must be an array (NumPy, PyTorch, DLPack or ",
        "the buffer protocol), but is ", getTypeName(object));
}

Array importFromAnywhere(nb::handle object, const char *name, Access access,
                         Arena &arena) {
  Array array = viewArray(object, name, access, arena);
  if (array.isOnDevice())
    array.source = nb::borrow(object);
  return array;
}

/// A copy would lose the update, so what a kernel cannot take is refused.
static Array importState(nb::handle object, const char *name, Arena &arena) {
  Array state = importFromAnywhere(object, name, Access::Write, arena);
  if (state.readOnly)
    raise(PyExc_ValueError, name, " is updated in place, so it must be ",
          "writable, but is read-only");
  if (!state.isKernelReadable())
    raise(PyExc_ValueError, name, " is updated in place, so it must be ",
          "aligned, in native byte order, and have innermost stride 1 and no ",
          "negative stride");
  state.source = nb::borrow(object);
  state.isState = true;
  return state;
}

Operand importOperand(nb::handle object, Kind kind, const char *name,
                      Arena &arena) {
  if (kind == Kind::Scalar)
    return object;
  if (kind == Kind::State)
    return importState(object, name, arena);
  if (kind != Kind::Packed)
    return importFromAnywhere(object, name, Access::Read, arena);
  const PackedWeights *packed = nullptr;
  if (!nb::try_cast(object, packed) || !packed)
    raise(PyExc_TypeError, name, " must be the PackedWeights that ",
          "pack_weights returns, but is ", getTypeName(object));
  return packed;
}

nb::object exportArray(Array array, Library library) {
  if (array.isOnDevice())
    return array.source;
  return library == Library::Torch ? torch::exportArray(std::move(array))
                                   : numpy::exportArray(std::move(array));
}

} // namespace mp::python
