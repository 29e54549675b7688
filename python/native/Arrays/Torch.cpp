#include "Torch.h"

#include "DLPack.h"
#include "NumPy.h"
#include "Support/Gil.h"

namespace mp::python {

namespace {
/// What we use of PyTorch. The references are never dropped.
struct Torch {
  nb::handle module, tensorType, isNeg, incrementVersion, isGradEnabled,
      forwardAd, getTracingState, countDispatchModes;
  /// Names of attributes.
  nb::handle requiresGrad, currentLevel;
  /// Null in older releases.
  const dlpack::ExchangeApi *exchange = nullptr;
};
} // namespace

static Torch loaded;

static nb::handle intern(const char *text) {
  return stealOrThrow(PyUnicode_InternFromString(text)).release();
}

/// Looks for a PyTorch that someone else has imported.
static bool findTorch() {
  static nb::handle name = intern("torch");
  nb::handle module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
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
      .isGradEnabled = keep(module.attr("is_grad_enabled")),
      .forwardAd = keep(module.attr("autograd").attr("forward_ad")),
      .getTracingState = keep(module.attr("_C").attr("_get_tracing_state")),
      .countDispatchModes =
          keep(module.attr("_C").attr("_len_torch_dispatch_stack")),
      .requiresGrad = intern("requires_grad"),
      .currentLevel = intern("_current_level"),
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

/// True inside `__torch_dispatch__`, where autograd has recorded the outer op.
static bool isBelowAutograd() {
  nb::object core = loaded.module.attr("_C");
  return nb::cast<bool>(core.attr("_dispatch_tls_is_dispatch_key_excluded")(
      core.attr("DispatchKey").attr("AutogradFunctionality")));
}

/// Whether it is a dual tensor of forward mode.
static bool hasTangent(nb::handle tensor) {
  PyObject *level = PyDict_GetItemWithError(
      PyModule_GetDict(loaded.forwardAd.ptr()), loaded.currentLevel.ptr());
  return level && PyLong_AsLong(level) >= 0 && !isBelowAutograd() &&
         !loaded.forwardAd.attr("unpack_dual")(tensor)
              .attr("tangent")
              .is_none();
}

bool torch::needsGradient(nb::handle tensor) {
  bool isRecorded = nb::getattr(tensor, loaded.requiresGrad).is(Py_True) &&
                    loaded.isGradEnabled().is(Py_True);
  return isRecorded ? !isBelowAutograd() : hasTangent(tensor);
}

Array torch::importArray(nb::handle tensor, const char *name, Access access,
                         Arena &arena) {
  bool isDifferentiated = needsGradient(tensor);
  if (access == Access::Write && isDifferentiated)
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
  array.needsGradient = isDifferentiated;
  return array;
}

void torch::refuseGradient(const char *function, const char *name) {
  raise(PyExc_ValueError, name, " requires grad, but autograd cannot record ",
        function, ", so the gradient would be lost: to train, use the modules ",
        "of mp_mlir.torch or torch.compile(backend=\"mp\"); otherwise pass ",
        name, ".detach(), or call under torch.no_grad()");
}

void torch::refuseTracers(const char *function) {
  auto getCore = [] { return loaded.module.attr("_C"); };
  // torch.jit.trace records an autograd function as a whole. Only in there is
  // forward mode off.
  bool isTraced = !loaded.getTracingState().is_none() &&
                  getCore().attr("_is_fwd_grad_enabled")().is(Py_True);
  if (!isTraced && nb::cast<int64_t>(loaded.countDispatchModes()) > 0)
    isTraced = !getCore()
                    .attr("_get_dispatch_mode")(
                        getCore().attr("_TorchDispatchModeKey").attr("PROXY"))
                    .is_none();
  if (isTraced)
    raise(PyExc_RuntimeError, "a tracer cannot record ", function,
          ", and would take its result for a constant: use ",
          "torch.compile(backend=\"mp\"), or call it in a "
          "torch.library.custom_op");
}

void torch::adoptThreadCount() {
  static thread_local bool hasAdopted = false;
  if (hasAdopted || !(loaded.module.is_valid() || findTorch()))
    return;
  hasAdopted = true;
  loaded.module.attr("get_num_threads")();
}

void torch::markWritten(nb::handle tensor) {
  callPython(loaded.incrementVersion, tensor);
}

nb::object torch::exportArray(Array array) {
  // Weights from a file may get here before any tensor has been seen.
  if (!loaded.module.is_valid() && !findTorch())
    raise(PyExc_ImportError, "torch must be imported to make a tensor");
  const char *extension = numpy::getExtensionName(array.dtype);
  if (extension &&
      (array.dtype.bits < 8 || !nb::hasattr(loaded.module, extension)))
    raise(PyExc_TypeError, "a result of ", extension,
          " cannot be a PyTorch tensor: pass NumPy arrays");
  if (loaded.exchange)
    return dlpack::exportArray(*loaded.exchange, std::move(array));

  // from_numpy lacks the types of ml_dtypes, so their bits travel as integers.
  if (extension)
    array.dtype.code = MP_TYPE_INT;
  nb::object tensor =
      loaded.module.attr("from_numpy")(numpy::exportArray(std::move(array)));
  return extension ? tensor.attr("view")(loaded.module.attr(extension))
                   : tensor;
}

} // namespace mp::python
