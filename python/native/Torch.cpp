#include "Torch.h"

#include "DLPack.h"
#include "NumPy.h"

namespace mp::python {

namespace {
/// What we use of PyTorch. The references are never dropped.
struct Torch {
  nb::handle module, tensorType, isNeg, incrementVersion;
  /// Null in older releases.
  const dlpack::ExchangeApi *exchange = nullptr;
};
} // namespace

static Torch loaded;

/// Looks for a PyTorch that someone else has imported.
static bool findTorch() {
  nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  // Another thread may still be importing it.
  if (!module.is_valid() || !nb::hasattr(module, "autograd"))
    return false;
  nb::object type = module.attr("Tensor");
  auto keep = [](nb::object object) { return object.release(); };
  loaded = {
      .module = keep(nb::borrow(module)),
      .tensorType = keep(type),
      .isNeg = keep(type.attr("is_neg")),
      .incrementVersion =
          keep(module.attr("autograd").attr("graph").attr("increment_version")),
      .exchange = dlpack::findExchangeApi(type)};
  return true;
}

bool torch::isTensor(nb::handle object) {
  return (loaded.module.is_valid() || findTorch()) &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(
                                              loaded.tensorType.ptr()));
}

/// Whether the tensor is fake, a wrapper subclass or one whose storage was
/// freed. PyTorch then exports a null pointer plus the storage offset.
static bool lacksStorage(nb::handle tensor, const Array &array) {
  // Asking is slow, and no offset reaches a terabyte.
  auto address = reinterpret_cast<intptr_t>(array.data);
  return address < (intptr_t{1} << 40) && !array.isEmpty() &&
         (address == 0 ||
          address == nb::cast<int64_t>(tensor.attr("storage_offset")()) *
                         array.getItemSize());
}

Array torch::importArray(nb::handle tensor, const char *name, Access access,
                         Arena &arena) {
  if (access == Access::Write && nb::cast<bool>(tensor.attr("requires_grad")) &&
      nb::cast<bool>(loaded.module.attr("is_grad_enabled")()))
    raise(PyExc_ValueError, name, " requires grad, but autograd cannot record ",
          "this call: pass ", name, ".detach()");

  // DLPack would export the memory without the pending negation.
  nb::object source = nb::borrow(tensor);
  if (loaded.isNeg(tensor).is(Py_True)) {
    if (access == Access::Write)
      raise(PyExc_ValueError, name, " must be a plain tensor, but has its ",
            "negative bit set");
    source = tensor.attr("resolve_neg")();
  }

  Array array = loaded.exchange
                    ? dlpack::importArray(*loaded.exchange, source, name, arena)
                    : dlpack::importArray(source.attr("detach")(), name, arena);
  if (lacksStorage(source, array))
    raise(PyExc_TypeError, name,
          " must be a dense array in CPU or CUDA memory, but this ",
          getTypeName(tensor), " has no storage");
  array.library = Library::Torch;
  array.readOnly = false;
  return array;
}

void torch::markWritten(nb::handle tensor) { loaded.incrementVersion(tensor); }

nb::object torch::exportArray(Array array) {
  // Weights from a file may get here before any tensor has been seen.
  if (!loaded.module.is_valid() && !findTorch())
    raise(PyExc_ImportError, "torch must be imported to make a tensor");
  if (loaded.exchange)
    return dlpack::exportArray(*loaded.exchange, std::move(array));

  // from_numpy lacks the types of ml_dtypes, so their bits travel as integers.
  const char *extension = numpy::getExtensionName(array.dtype);
  if (extension)
    array.dtype.code = MP_TYPE_INT;
  nb::object tensor =
      loaded.module.attr("from_numpy")(numpy::exportArray(std::move(array)));
  return extension ? tensor.attr("view")(loaded.module.attr(extension))
                   : tensor;
}

} // namespace mp::python
